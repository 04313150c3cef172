"""Output as real scripts print it."""

import io
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tqdm import tqdm

from trainables.script.readings import Readings


def read(text, metric="fid", pattern=None, cut=None):
    readings = Readings(metric, pattern)
    chunks = [text[start : start + cut] for start in range(0, len(text), cut)] if cut else [text]
    return [item for chunk in chunks for item in readings.feed(1, chunk)[1]] + readings.flush(1)[1]


def values(*arguments, **options):
    return [item.value for item in read(*arguments, **options)]


@pytest.mark.parametrize(
    "line",
    [
        "fid: 12.5",
        "FID=12.5",
        "Fid : 1.25e1",
        "[Epoch 3/200] [D loss: 0.1] [FID: 12.500000]",
        "2027-01-04 10:11:12 INFO fid: 12.5, kid: 0.3",
        "fid: 12.5.",
        "\x1b[32mfid\x1b[0m: \x1b[1m12.5\x1b[0m",
        '{"step": 3, "FID": 12.5}',
        "{'fid': np.float64(12.5), 'is': 3}",
        "fid: tensor(12.5000, device='cuda:0')",
        "fid: [12.5]",
        "best fid: 3.0, fid: 12.5",
        "best_fid: 3.0 sfid: 4 clip-fid: 5 fid_std: 6 fid=12.5",
        "fid: 12.5\r",
    ],
)
def test_one_value_in_many_forms(line):
    assert values(f"starting\n{line}\ndone\n") == [12.5]


@pytest.mark.parametrize(
    "line", ["computing fid: 45%|████ | 45/100", "fid: 3/10", "fid: 50k samples", "fid: 10:11:12", "fid: None", "fid 3"]
)
def test_what_only_looks_like_a_value(line):
    assert values(line) == []


def test_signs_thousands_and_what_is_not_finite():
    *finite, last = values("fid: -.5\nfid: 1,234.5\nfid: inf\nfid: NaN")
    assert finite == [-0.5, 1234.5, math.inf] and math.isnan(last)


def test_a_pattern_reads_the_whole_number():
    text = "Frechet distance is 12.3.\nFrechet distance is 1e-05\nfid: 7\n"
    assert values(text, pattern=r"Frechet distance is ([\d.]+)") == [12.3, 1e-05]


def test_other_pairs_on_the_line():
    (reading,) = read("[Epoch 3/9] [D loss: 0.5] [G loss: 1.5] lr=2e-4 D(x): 0.9 fid: 12 note: good")
    assert reading.others == {"D loss": 0.5, "G loss": 1.5, "lr": 2e-4, "D(x)": 0.9}


@pytest.mark.parametrize("prints_too", [False, True])
def test_a_progress_bar_repeats_no_value(prints_too):
    screen = io.StringIO()
    with tqdm(total=9, file=screen, mininterval=0) as bar:
        for value in (30.25, 20.25, 10.25):
            if prints_too:
                print(f"fid: {value}", file=screen)
            bar.set_postfix(fid=value)
            for _ in range(3):
                bar.update()
    assert values(screen.getvalue()) == pytest.approx([30.25, 20.25, 10.25], rel=0.005)


def test_an_equal_value_is_new_unless_a_logger_has_doubled_the_line():
    assert values("fid: 5\nfid: 5\n") == values("epoch 1 fid: 5\nepoch 2 fid: 5\n") == [5, 5]
    assert values("epoch 1 fid: 5\nINFO:root:epoch 1 fid: 5\nNew best fid: 5\n") == [5]


def test_positions_rise_with_the_epoch_and_end_where_it_starts_again():
    found = read("epoch 1 fid: 5\nepoch 1 fid: 4\nEpoch [2/9] fid: 3\nepoch 0 fid: 2\nepoch 7 fid: 1\n")
    assert [item.position for item in found] == [(1, 0), (1, 1), (2, 0), (), ()]


@settings(derandomize=True, max_examples=60)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=5), st.integers(1, 20))
def test_where_the_pipe_cuts_the_text_does_not_matter(numbers, cut):
    text = "".join(f"\r 10%|█ | 1/9\r\x1b[1mfid\x1b[0m: {number}\r\n" for number in numbers)
    assert values(text, cut=cut) == numbers
