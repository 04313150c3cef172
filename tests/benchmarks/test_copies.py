from benchmarks import copies


def test_copies_score_high_and_unseen_digits_low(capsys):
    copies.main(["digits"])
    heading, *rows = capsys.readouterr().out.splitlines()
    unseen, *copied = (float(row.split()[-1]) for row in rows)
    assert heading == "1,541 training images"
    assert unseen < 0.05 and len(copied) == 3 and min(copied) > 0.9
