import json
import os
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.harness import ROOT
from tuner.errors import BadInput
from tuner.spec import reference
from tuner.spec.bundled import bundled
from tuner.spec.document import parse
from tuner.spec.load import load
from tuner.spec.space import Range

HEAD = "trainer: gan\nconfig: {data: digits, architecture: dcgan, features: pixels}\nsteps: 200\ntrials: 4\n"
CLEAN = HEAD + "search:\n  lr: {low: 0.0001, high: 0.002, log: true}\n"


@pytest.fixture
def read(tmp_path):
    def read(text, *overrides, **options):
        (tmp_path / "a.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load(str(tmp_path / "a.yaml"), overrides, **options)

    return read


@pytest.mark.parametrize(
    "typed",
    [
        CLEAN.replace("0.0001", "1e-4").replace("0.002", "2E-3"),
        CLEAN.replace("0.0001", '"1e-4"').replace("0.002", ".002"),
        CLEAN.replace("true", "yes").replace("200", "2e2"),
        CLEAN.replace("gan\n", "GAN\n").replace("digits", "Digits").replace("dcgan", "DCGAN") + "sampler: CURVES\n",
        ("# λd\n" + CLEAN).replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        "---\n" + CLEAN + "confirm:\nresources:\n---\n",
        CLEAN + "asha: on\nconfirm: false\n",
        CLEAN.replace("{low: 0.0001,", "{<<: {low: 0.0001},"),
    ],
)
def test_a_spec_as_people_save_it_reads_like_a_clean_one(read, typed):
    assert read(typed).resolved() == read(CLEAN).resolved()
    assert read(typed).spec.search == {"lr": Range(low=0.0001, high=0.002, log=True)}


@pytest.mark.parametrize(
    ("tail", "message"),
    [
        ("search: {lamda_d: [1]}", "search.lamda_d: the gan trainer has no such setting. Did you mean lambda_d?"),
        ("search: {λg: [1]}", "Did you mean lambda_g?"),
        ("search: {lambda_g: {low: 0, high: 1, log: true}}", "search.lambda_g: a log range cannot start at 0"),
        ("search:\n  lr: [1]\n  lr: [2]", "search.lr: is given twice, on lines 6 and 7"),
        ("search: {lr: [1]}\nsteps: 9", "steps: is given twice"),
        ("search: {beta2: {low: 0.9, high: 1.5}}", "search.beta2: must stay below 1, not 1.5"),
        ("search: {beta2: [0.9, 1]}", "search.beta2: must stay below 1, not 1"),
        ("search: {lr: [1]}\nasha: {grace_steps: 500}", "asha.grace_steps: 500 exceeds steps (200)"),
        ("search: {lr: {low: 2, high: 1}}", "search.lr: low (2) must be below high (1)"),
        ("search: {lr: {low: 0,5, high: 1}}", "decimal point"),
        ("search: {lr: {min: 1, high: 2}}", "Did you mean low?"),
        ("search: {lr: {low:1, high: 2}}", "a space after the colon"),
        ("search: {lr: {low: 1, high: .inf}}", "search.lr.high"),
        ("search: {lr: 0.1}", "search.lr: must be a range"),
        ("search: {lr: {low: 1, high: 9, step: 2, log: true}}", "search.lr: a log range cannot have a step"),
        ("search: {lr: {low: 1, high: 2, step: 3}}", "search.lr: step (3) must be above 0, and at most high - low"),
        ("search: {lr: {low: 1, high: 2, step: 0}}", "search.lr: step (0) must be above 0"),
        ("search: {batch_size: {low: 8, high: 64, step: 2.5}}", "search.batch_size.step: must be a whole number"),
        ("search: {lr: {choices: [1, 2]}}", "search.lr.choices: no such key. Did you mean values?"),
        ("search: {lr: {values: [1], low: 1}}", "search.lr.low: no such key"),
        ("search: {lr: {values: []}}", "search.lr.values: must not be empty"),
        ("search: {lr: {values: [1], when: ms}}", "search.lr.when: must hold `key: value` pairs"),
        ("search: {lr: {values: [1], when: {tsak: ms}}}", "search.lr.when.tsak: the gan trainer has no such setting"),
        ("search: {lr: {values: [1], when: {task: mss}}}", "search.lr.when.task: must be"),
        ("search: {task: [ms], lr: {values: [1], when: {task: none}}}", "when.task: is never 'none' in this search"),
        ("search: {ema: {low: 0, high: 1}, lr: {values: [1], when: {ema: 0}}}", "when.ema: is a continuous range"),
        ("search: {ema: {values: [0], when: {lr: 1}}, lr: {values: [1], when: {ema: 0}}}", "depends on itself"),
        ("search: {lr: [1]}\nsampler: grid\nlearn_from: a", "learn_from: has no effect on a grid"),
        ("search: {lr: [1]}\nmax_hours: 8h", "max_hours: must be a number"),
        ("search: {lr: []}", "search.lr: must not be empty"),
        ("search: {lr: [true]}", "search.lr: must be a number"),
        ("search: {lambda_d: [0,5, 0,9]}", "lists 0.0 twice"),
        ("search: {task: {low: 0, high: 1}}", "search.task: is not a number"),
        ("search: {method: [disgan]}", "Did you mean distgan?"),
        ("search: {batch_size: {low: 2.5, high: 9}}", "search.batch_size: must be a whole number"),
        ("search: {fake_samples: [9, 99]}", "search.fake_samples: changes how the objective is measured"),
        ("search: {steps: [9, 99]}", "search.steps: changes how"),
        ("search: {lr: [1]}\nseed: [1, 2]", "only a grid can list seeds"),
        ("include: [{features: inception}]", "include.0.features: changes how"),
        ("search: {lr: {low: 1, high: 2}}\nsampler: grid", "search.lr: a grid takes lists only"),
        ("search: {lr: [1]}\nconfirm: {also: {lr: 1}}", "confirm.also.lr: is not a setting of the measurement"),
        ("search: {lr: [1]}\nconfirm: {seeds: 1}", "confirm.seeds: must be at least 2"),
        ("search: {lr: [1]}\nresources: {gpus: 2}", "resources.gpus: the gan trainer trains on one GPU"),
        ("search: {lr: [1]}\nresources: {processes: 2}", "resources.processes: the gan trainer trains in one process"),
        ("search: {lr: [1]}\nresources: {gpus: 1.5}", "resources.gpus: must be a whole number, or below 1"),
        ("search: {lr: [1]}\nresources: {gpu: 1}", "resources.gpu: no such key. Did you mean gpus?"),
        ("search: {lr: [1]}\nevaluate_every: 1,000", "without thousands separators"),
        ("search:\nlr: [1]", "lr: is a setting of the trainer. Indent it"),
        ("search:\n\tlr: [1]", "Indent with spaces"),
        ("search:\n\u00a0\u00a0lr: [1]", "no-break space"),
        ("seed:\u00a01\nsearch: {lr: [1]}", "no-break space"),
        ("search: {lr: [1]}\n---\nsteps: 1", "several YAML documents"),
        ("search: !!python/object/apply:os.getpid []", "not valid YAML"),
        ("", "search: is missing"),
    ],
)
def test_a_wrong_spec_is_refused_with_its_file_key_and_cause(read, tail, message):
    with pytest.raises(BadInput) as refusal:
        read(HEAD + tail)
    assert message in str(refusal.value)
    assert all("a.yaml: " in problem for problem in refusal.value.problems)


def test_steps_conditions_and_values_are_read_as_typed_and_survive_a_round_trip(read):
    plan = read(
        HEAD.replace("trials: 4", "total_steps: 3e6")
        + "search:\n  task: [none, ms]\n  batch_size: {low: 32, high: 250, step: 32}\n  beta2: {values: [0.9]}\n"
        + "  lambda_d: {low: 0, high: 0.7, step: 0.1, when: {task: MS}}\n  lambda_g: [1, 2]\n",
        "search.lambda_g.when.task=[ms]",
        "search.batch_size.step=64",
    )
    assert (plan.spec.trials, plan.spec.total_steps) == (None, 3_000_000)
    assert plan.spec.to_data()["search"] == {
        "task": ["none", "ms"],
        "batch_size": {"low": 32, "high": 224, "log": False, "step": 64},
        "beta2": [0.9],
        "lambda_d": {"low": 0, "high": 0.7, "log": False, "step": 0.1, "when": {"task": ["ms"]}},
        "lambda_g": {"values": [1, 2], "when": {"task": ["ms"]}},
    }
    assert read(json.dumps(plan.resolved().to_data())).resolved() == plan.resolved()


def test_a_setting_is_inactive_when_the_one_that_it_depends_on_is(read):
    chain = "{task: [ss, ms], beta2: {values: [0.9, 0.5], when: {task: ms}}, lr: {values: [1], when: {beta2: 0.5}}}"
    plan, point = read(f"{HEAD}search: {chain}"), {"beta2": 0.5, "lr": 1}
    assert plan.applicable(point | {"task": "ms"}) == point | {"task": "ms"}
    assert plan.applicable(point | {"task": "ss"}) == {"task": "ss"}


def test_all_errors_come_at_once(read):
    with pytest.raises(BadInput) as refusal:
        read("stepz: 1\nsampler: tpee\ntrials: 0\nconfig: {width: -1, tsak: ms}\nsearch: {beta1: [2], lr: 3, lr: 4}")
    keys = {problem.split(": ")[1] for problem in refusal.value.problems}
    assert keys == {"stepz", "sampler", "trials", "config.width", "config.tsak", "search.beta1", "search.lr"}


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 10))
MERGES = "a0: &a0 {x: 1}\n" + "".join(f"a{n}: &a{n} {{<<: [{f'*a{n - 1}, ' * 9}]}}\n" for n in range(1, 10))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#" * 70_000, "limit of 64 KiB"),
        ("a: " + "[" * 5000, "limit of 16 levels"),
        ("a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 30)), "limit of 16 levels"),
        (LAUGHS, "limit of 10,000 values"),
        (MERGES, "limit of 10,000 values"),
        ("a: &a [*a]", "refers to itself"),
        ("# café".encode("cp1252") + b" \n", "Save it as UTF-8"),
        ("", "is empty"),
        ("- a", "must hold `key: value` pairs"),
    ],
    ids=range(9),
)
def test_a_file_beyond_the_limits_is_refused(read, text, message):
    with pytest.raises(BadInput, match=message):
        read(text)


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-3, 300) | st.floats() | st.sampled_from(["", "ms", "grid", "a:b"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["low", "high", "lr", "data", "seed", "also", "gpus", "a.b"]), inner, max_size=3
        )
    ),
    max_leaves=6,
)
KEYS = ["name", "trainer", "config", "search", "include", "trials", "steps", "sampler", "seed", "asha", "confirm"]


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.dictionaries(st.sampled_from([*KEYS, "trainer_path", "config.lr", "search.lr"]), VALUES, max_size=3))
def test_any_values_give_a_plan_or_a_refusal_that_names_the_file(changes):
    try:
        plan = load("quickstart", [f"{key}={json.dumps(value)}" for key, value in changes.items()])
    except BadInput as refusal:
        assert all(problem.startswith("quickstart: ") for problem in refusal.problems)
    else:
        assert plan.config({}).steps == plan.spec.steps


def test_the_type_of_a_setting_decides_between_whole_numbers_and_others(read):
    search = read(
        HEAD + "search: {beta1: [0, 0.5], lambda_d: {low: 1, high: 4}, d_steps: {low: 1.0, high: 5}}"
    ).spec.search
    assert [type(value) for value in (search["beta1"][0], search["lambda_d"].low, search["d_steps"].low)] == [
        float,
        float,
        int,
    ]


def test_dependent_defaults_follow_each_trial(read):
    plan = read(HEAD + "search: {method: [distgan, SSGAN]}")
    assert [plan.config({"method": method}).d_steps for method in plan.spec.search["method"]] == [1, 10]


def test_a_path_is_relative_to_the_spec_there_and_to_the_working_folder_on_the_command_line(
    read, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path.parent)
    text = CLEAN.replace("digits", "2026-01-31")
    assert read(text).spec.config["data"] == str(tmp_path / "2026-01-31")
    assert read(text, "config.data=faces").spec.config["data"] == str(tmp_path.parent / "faces")
    assert read(text, "config.data=~/faces").spec.config["data"] == str(Path.home() / "faces")


def test_a_path_in_a_bundled_space_is_relative_to_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert Path(load("gan_mae_quickstart_finetune").spec.config["pretrained"]).parent == tmp_path / "runs"


def test_a_trainers_own_refusal_names_its_key():
    with pytest.raises(BadInput, match=r"^gan_mae_quickstart: config\.patch_size: "):
        load("gan_mae_quickstart", ["config.patch_size=3"])


def test_set_reaches_into_a_range_and_removes_one(read):
    spec = read(
        CLEAN + "  beta1: [0]\nasha: false", "search.lr.high=1e-2", "search.beta1=null", "asha.grace_steps=7"
    ).spec
    assert (spec.search, spec.asha.grace_steps) == ({"lr": Range(low=0.0001, high=0.01, log=True)}, 7)


def test_a_grid_derives_its_trials_and_has_no_asha(read):
    spec = read(HEAD + "sampler: grid\nseed: [3, 4]\nsearch: {lambda_d: [1, 2, 4]}\ninclude: [{task: none}]").spec
    assert (spec.trials, spec.seed, spec.asha) == (8, 3, None)  # the baseline is the grid's own λd = 1


def test_a_dotted_key_keeps_the_other_values_of_a_nested_default(lab):
    lab.write(search={"optimiser.rate": [2, 3]})
    assert lab.plan().config({"optimiser.rate": 3}).optimiser.model_dump() == {"rate": 3, "warmup": 7}
    with pytest.raises(BadInput, match=r"config\.optimiser\.rat: .* Did you mean optimiser\.rate"):
        lab.plan("config.optimiser.rat=1")


@pytest.mark.parametrize(
    ("trainer", "message"),
    [
        ("gann", "Did you mean gan"),
        ("absent:Config", "cannot import absent"),
        ("toy.py:ToyConfig", "without .py"),
        ("toy:ToyConfg", "Did you mean ToyConfig"),
        ("toy:Toy", "must be a subclass"),
        ("trainables:TrainerConfig", "must define build and objective"),
    ],
)
def test_a_wrong_trainer_is_named(lab, trainer, message):
    with pytest.raises(BadInput, match=message):
        lab.plan(f"trainer={trainer}")


@pytest.fixture(scope="module")
def validator():
    schema = reference.schema()
    return jsonschema.validators.validator_for(schema)(schema)


@pytest.mark.parametrize("name", bundled())
def test_a_bundled_space_loads_fits_the_schema_and_reads_back_from_check(name, read, validator):
    resolved = load(name).resolved()
    validator.validate(parse(bundled()[name].read_bytes())[0])
    assert read(json.dumps(resolved.to_data())).resolved().config == resolved.config


def test_the_schema_refuses_a_misspelt_setting():
    with pytest.raises(jsonschema.ValidationError, match="lamda_d"):
        jsonschema.validate({"search": {"lamda_d": [1]}}, reference.schema())


def test_the_generated_docs_are_current():
    for file, text in reference.generated().items():
        assert (ROOT / "docs" / file).read_text(encoding="utf-8") == text, "run `make reference`"


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["quickstart", "--check"], 0),
        (["gan_mae_quickstart", "--check"], 0),
        (["--help"], 0),
        (["quickstart", "--set=steps=x"], 2),
    ],
)
def test_checking_imports_no_heavy_library_and_makes_no_folder(tmp_path, arguments, status):
    command = [sys.executable, "-X", "importtime", "-m", "tuner.run", *arguments]
    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(ROOT)}, capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, list(tmp_path.iterdir())) == (status, [])
    assert "pydantic" in imported
    assert not imported & {"torch", "ray", "mlflow", "optuna", "numpy"}
    assert "Traceback" not in done.stderr
