"""An output folder from someone else, whose trainer leaves a mark when it is imported."""

import json
import py_compile
import shutil

import pytest

from tuner.errors import BadInput
from tuner.record.folder import Folder
from tuner.spec.bundled import released
from tuner.spec.load import load_request
from tuner.spec.plan import Request

MARK = "import pathlib; pathlib.Path('mark').touch()\n"
SAMPLING = """
def sample(self, count, seed):
    import numpy
    yield numpy.zeros((count, 2, 2, 1), "uint8")
Toy.sample = sample
"""
SAMPLE = ("-m", "tuner.sample", "gift", "--sheet", "sheet.png")


@pytest.fixture(scope="module")
def made(module_lab):
    """By its author, who has a home of their own."""
    lab = module_lab
    (lab.path / "drawn.py").write_text(MARK + (lab.path / "toy.py").read_text() + SAMPLING)
    lab.write(trainer="drawn:ToyConfig", steps=10, config={"message": "https://db?token=sesame"})
    lab.python("-m", "tuner.train", "toy.yaml", "--output", lab.output)
    return lab


@pytest.fixture
def given(made, lab):
    """The folder with its code inside, on another user's machine."""
    gift = lab.path / "gift"
    shutil.copytree(made.output, gift)
    shutil.copy(made.path / "drawn.py", gift)
    for name in ("best.yaml", "spec.json"):
        (gift / name).write_text((gift / name).read_text().replace(str(made.path), "."))
    return lab


def refused(lab, *arguments):
    printed = lab.python(*arguments, status=2)
    return "--trust-code" in printed and not (lab.path / "mark").exists()


def test_its_author_samples_without_a_flag_or_the_secret_whatever_else_lies_beside_the_trainer(made):
    (made.path / "plots.py").touch()
    assert "Wrote a sheet" in made.python("-m", "tuner.sample", made.output, "--sheet", "sheet.png")


@pytest.mark.parametrize(
    "arguments",
    [
        SAMPLE,
        ("-m", "tuner.train", "gift/best.yaml"),
        ("-m", "tuner.run", "gift/spec.json", "--check"),
        ("-m", "tuner.job", "submit", "gift/spec.json"),
    ],
)
def test_no_command_runs_a_strangers_code(given, arguments):
    assert refused(given, *arguments)


def test_the_function_refuses_it_and_the_report_needs_none_of_it(given):
    assert "--trust-code" in given.python("-c", "import tuner; tuner.run_search('gift/spec.json')", status=1)
    given.python("-m", "tuner.report", "gift")
    assert not (given.path / "mark").exists()


def test_code_that_was_trusted_once_stays_trusted_until_a_file_is_changed_or_added(given):
    given.python(*SAMPLE, "--trust-code")
    (given.path / "mark").unlink()
    given.python(*SAMPLE)
    (given.path / "mark").unlink()
    (given.path / "gift/numpy.py").write_text(MARK)
    assert refused(given, *SAMPLE)
    (given.path / "gift/numpy.py").unlink()
    (given.path / "gift/drawn.py").write_text(MARK)
    assert refused(given, *SAMPLE)


def test_a_compiled_file_does_not_run_in_place_of_trusted_text(given):
    given.python(*SAMPLE, "--trust-code")
    trainer = given.path / "gift/drawn.py"
    text = trainer.read_text()
    trainer.write_text("raise SystemExit('the compiled file ran')")
    py_compile.compile(trainer, invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)
    trainer.write_text(text)
    assert "Wrote a sheet" in given.python(*SAMPLE)


def test_an_installed_module_is_not_imported_on_a_folders_word(given):
    assert refused(given, *SAMPLE, "--set", "trainer=this:Config")


def test_a_built_in_trainer_imports_nothing_from_the_folder(given):
    (given.path / "gift/best.yaml").write_text("trainer: gan\ntrainer_path: .\n")
    (given.path / "gift/torch.py").write_text(MARK)
    assert "does not load" in given.python(*SAMPLE, status=2)
    assert not (given.path / "mark").exists()


@pytest.mark.parametrize("planted", [{"trainer": "drawn:ToyConfig"}, {"name": "${env:HOME}"}])
def test_a_recorded_space_cannot_name_code_or_read_variables(planted):
    with pytest.raises(BadInput, match="no release has shipped"):
        load_request(Request("quickstart"), released()["quickstart"] | planted)


@pytest.mark.parametrize("name", ["../../trial-0_step-1_a", ".ssh"])
def test_a_record_cannot_name_other_files_as_its_checkpoints(given, name):
    file = given.path / "gift/train.json"
    record = json.loads(file.read_text())
    record["trials"][0]["evaluations"][0]["checkpoint"] = name
    file.write_text(json.dumps(record))
    with pytest.raises(BadInput, match="is not a checkpoint's name"):
        Folder(str(given.path / "gift")).read()
