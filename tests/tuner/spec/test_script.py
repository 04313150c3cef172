"""Specs with `trainer: script`, as people type them."""

import json

import jsonschema
import pytest

from tuner.engine.script.travel import pack_script
from tuner.errors import BadInput
from tuner.spec.document import parse
from tuner.spec.load import load
from tuner.spec.reference import schema
from tuner.spec.script_files import read_script


@pytest.fixture
def plan(tmp_path):
    (tmp_path / "train.py").touch()

    def read(config, rest="search: {args.lr: [1]}", *overrides):
        (tmp_path / "s.yaml").write_text(f"trainer: script\ntrials: 2\nconfig:\n  {config}\n{rest}\n")
        return load(str(tmp_path / "s.yaml"), overrides)

    return read


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("command: run --n {steps} '{output}/a b' --seed={seed}", ["--n", "7", "/o/a b", "--seed=0"]),
        ("command: [run, --n, {steps}, 3, {output}]", ["--n", "7", "3", "/o"]),
        ("command: run\n  args: {lr: 2e-4, amp: true, ema: false, off: null}", ["--lr", "0.0002", "--amp"]),
        ("command: run\n  args: {note: 'a b; $(rm) *', empty: ''}", ["--note", "a b; $(rm) *", "--empty", ""]),
        ("command: run\n  args: {shift: -1e-5, -j: 4, out: {output}}", ["--shift=-1e-05", "-j", "4", "--out", "/o"]),
        ("command: run opt.lr={args.opt.lr} {args.f}\n  args: {opt: {lr: 1}, f: a b}", ["opt.lr=1", "a b"]),
        ("command: run amp={args.amp}\n  args.amp: false\n  args.sizes: [1, 2]", ["amp=false", "--sizes", "[1,2]"]),
        ("command: run ${env:SPACED}\n  args:", ["a b"]),
    ],
)
def test_a_value_is_always_one_argument(plan, config, words, monkeypatch):
    monkeypatch.setenv("SPACED", "a b")
    assert plan(config, "steps: 7\nsearch: {args.z: [1]}").config({}).words("/o") == ["run", *words]


def test_set_changes_one_argument_and_keeps_its_neighbours(plan):
    found = plan("command: run\n  args: {opt: {lr: 1, beta: 2}}", "search: {args.z: [1]}", "config.args.opt.lr=3")
    assert found.config({}).words("") == ["run", "--opt.lr", "3", "--opt.beta", "2"]


def test_types_come_from_args_and_the_ranges(plan):
    search = "search: {args: {n: {low: 1, high: 9}, w: {low: 0, high: 9}, b: {low: 0, high: 0.9}}}"
    space = plan("command: run\n  args: {n: 4, w: 1.0, b: 0}", search).spec.space
    assert [type(dimension.high) for dimension in space.values()] == [int, float, float]


@pytest.mark.parametrize(
    ("config", "rest", "message"),
    [
        ("command: run --out {output}", "confirm: true", "confirm: needs {seed}"),
        ("command: run", "sampler: grid\nseed: [0, 1]", "seed: a list needs {seed}"),
        ("command: run {steps}", "", "steps: is missing"),
        ("command: run", "max_hours: 1", "steps: is missing"),
        ("command: run", "steps: 9\nevaluate_every: 3", "evaluate_every: has no effect"),
        ("command: python trian.py", "", "config.command: trian.py is not in"),
        ("command: run | tee log", "", "| needs a shell"),
        ("command: A=1 run", "", "Put `env` before it"),
        ("command: run $DATA", "", "Write ${env:DATA}"),
        ("command: run 'a", "", "quote that is not closed"),
        ("command: run {epochs}", "", "{epochs} is not {steps}"),
        ("command: run {args.b}", "", "config.args.b: is missing"),
        (
            "command: run\n  lr: 1",
            "",
            "config.lr: the script trainer has no such setting. The script's own argument is",
        ),
        ("command: run\n  args: {lr: 0,5}", "", "Decimals need a point"),
        ("command: run\n  args: --lr 1", "", "must hold `name: value` pairs"),
        ("command: run\n  metric: val_acc", "", "config.mode: is missing"),
        ("command: run\n  pattern: 'fid \\d+'", "", "needs brackets"),
        ("command: run\n  files: conf", "", "config.files: conf is not in"),
        ("command: [run, --to={output}/a]", "", "or the like in quotes"),
        ("metric: fid", "", "config.command: is missing"),
    ],
)
def test_refusals(plan, config, rest, message):
    with pytest.raises(BadInput) as refusal:
        plan(config, f"search: {{args.lr: [1]}}\n{rest}")
    assert message in str(refusal.value)


def test_zero_to_one_is_not_guessed_to_be_two_values(plan):
    with pytest.raises(BadInput, match=r"search\.args\.p: may be whole numbers or not"):
        plan("command: run", "search: {args.p: {low: 0, high: 1}}")


def test_secrets_are_masked_wherever_they_stand_on_the_command_line(plan):
    found = plan(
        "command: env HF_TOKEN=sesame1 run --api-key sesame2 --monkey fine --cls-token 1\n  args: {password: sesame3}"
    )
    shown = json.dumps(found.resolved().to_data())
    assert "sesame" not in shown and '"fine", "--cls-token", "1"' in shown
    assert {"sesame1", "sesame2", "sesame3"} <= found.hidden.keys()
    assert "sesame2" in found.config({}).words("")


def test_the_schema_takes_a_scripts_arguments():
    text = "{trainer: script, config: {command: run, args: {lr: 1}, args.b: 2}, search: {args.lr: [1, 2]}}"
    jsonschema.validate(parse(text)[0], schema())
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(parse(text.replace("args.lr", "lr"))[0], schema())


def test_what_belongs_to_a_script_and_what_travels(plan, tmp_path):
    files = {
        "run.sh": "python src/main.py --config=a.yaml; python -m tools.score",
        "src/main.py": "import os, nets\nfrom shared import thing",
        **dict.fromkeys(["src/nets.py", "shared.py", "tools/score.py", "a.yaml", "conf/b.yaml"], ""),
        **dict.fromkeys(["src/unused.py", "log.json", "photos/1.png"], ""),
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    config = plan("command: sh run.sh --log log.json photos\n  files: conf").config({})
    assert read_script(config, tmp_path).digests.keys() == set(list(files)[:7])
    (copy := tmp_path / "copy").mkdir()
    assert pack_script(config, tmp_path, copy) == ["photos"]
    assert all((copy / name).exists() for name in [*list(files)[:7], "log.json"])
