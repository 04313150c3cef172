import json
import os
import re
import subprocess

import pytest
from pydantic import Field, SecretStr
from toy import SecretConfig, Toy

import tuner
from tuner.errors import BadInput
from tuner.record.folder import Folder
from tuner.record.store import open_store
from tuner.spec.load import load, load_request
from tuner.spec.plan import Request
from tuner.support import redact
from tuner.views.outputs import write_report

GIVEN = {
    "api_key": "sesame-1",
    "login": "sesame-2",
    "url": "https://me:sesame-3@db/x?a=1&access_token=sesame-4",
    "service": {"accessToken": "sesame-5"},
    "headers": {"X-API-Key": "sesame-6", "Accept": "text"},
}
SHOWN = {
    "api_key": "***",
    "login": "***",
    "url": "https://me:***@db/x?a=1&access_token=***",
    "service": {"accessToken": "***"},
    "headers": {"X-API-Key": "***", "Accept": "text"},
    "monkey": "baboon",
    "class_token": "learned",
}


@pytest.fixture
def secret(lab, monkeypatch):
    monkeypatch.setattr(redact, "_hidden", {})

    def write(config=GIVEN, **keys):
        lab.write(trainer="toy:SecretConfig", config=config, trials=2, steps=20, **keys)
        return lab

    return write


def files_with(folder, text):
    return [file.name for file in folder.rglob("*") if file.is_file() and text.encode() in file.read_bytes()]


def best_config(lab, *overrides):
    return load(str(lab.output / "best.yaml"), overrides, baseline_only=True).config({})


def test_secrets_are_masked_and_other_text_is_not(secret):
    shown = secret().plan().resolved().config
    assert {key: shown[key] for key in SHOWN} == SHOWN


def test_the_trainer_gets_its_secrets_and_no_file_does_even_if_it_repeats_them(secret, monkeypatch):
    def train(self, steps):
        config = self.config
        if config.x != 0.9:
            raise RuntimeError(f"401: {config.api_key} {config.login.get_secret_value()} {config.url[-8:]} {config}")
        self.step += steps
        return {}

    monkeypatch.setattr(Toy, "train", train)
    lab = secret()
    write_report(Folder(str(lab.output)), lab.drive(), open_store(str(lab.output)))
    assert lab.result()["trials"][1]["reason"].startswith("RuntimeError: 401: *** *** ***")
    assert files_with(lab.output, "sesame") == []
    assert "sesame" not in " ".join(lab.said)


def test_a_search_continues_with_new_secrets_but_not_with_another_url(secret):
    secret().drive(intervals=1)
    rotated = json.loads(json.dumps(GIVEN).replace("sesame", "tahini"))
    assert secret(rotated).drive().baseline.state == "completed"
    with pytest.raises(BadInput, match=r"config\.url: was 'https://me:\*\*\*@db/x.* now 'https://me:\*\*\*@db/y"):
        secret(rotated | {"url": rotated["url"].replace("/x", "/y")}).drive()


def test_best_yaml_is_refused_until_each_masked_value_is_given(secret):
    lab = secret()
    lab.drive()
    with pytest.raises(BadInput) as refusal:
        best_config(lab)
    keys = re.findall(r"config\.([\w.]+): is masked", str(refusal.value))
    assert sorted(keys) == ["api_key", "headers", "login", "service.accessToken", "url"]
    config = best_config(lab, *(f"config.{key}={json.dumps(value)}" for key, value in GIVEN.items()))
    assert (config.api_key, config.label_key) == ("sesame-1", "labels")


def test_the_stars_of_a_secret_str_from_the_first_release_are_refused_too(secret):
    with pytest.raises(BadInput, match=r"config\.login: is masked"):
        secret({"login": "**********"}).plan()
    assert secret({"monkey": "***"}).plan().config({}).monkey == "***"


@pytest.mark.parametrize(
    "keys",
    [
        {"search": {"api_key": ["sesame-1", "sesame-2"]}},
        {"search": {"login": ["sesame-1"]}},
        {"include": [{"url": "https://db?token=sesame-1"}]},
        {"config": {"api_key": ["sesame-1"]}},
        {"config": {"apikey": "sesame-1"}},
    ],
)
def test_a_secret_in_a_wrong_place_is_refused_and_not_repeated(secret, keys):
    with pytest.raises(BadInput) as refusal:
        secret(**keys).plan()
    assert "sesame" not in str(refusal.value)


def test_a_baselines_secret_stays_out_of_the_params_of_a_searched_setting(secret):
    lab = secret({"url": "https://db?token=sesame-1"}, search={"url": ["https://other"], "class_token": ["none"]})
    lab.drive(intervals=2)
    assert files_with(lab.output, "sesame") == []


WRITTEN = {
    "api_key": "${env:KEY}",
    "url": "https://${env:WHO}:${env:KEY}@db?token=${env:KEY}",
    "monkey": "${env:PET}",
    "y": "${env:Y}",
    "data": "${env:DATA}",
}


@pytest.fixture
def from_variables(secret, monkeypatch):
    lab = secret(WRITTEN)
    (lab.path / "sesame.txt").touch()
    monkeypatch.chdir(lab.path)
    for name, value in {"KEY": "sesame-1", "WHO": "me", "PET": "sesame-2", "Y": "2.5e-1", "DATA": "sesame.txt"}.items():
        monkeypatch.setenv(name, value)
    return lab


def test_a_variable_reaches_the_trainer_and_is_stored_as_written(from_variables):
    lab = from_variables
    lab.drive()
    stored = json.loads((lab.output / "spec.json").read_text())["config"]
    assert {key: stored[key] for key in WRITTEN} == WRITTEN
    assert files_with(lab.output, "sesame") == []
    config = best_config(lab)
    assert (config.api_key, config.monkey, config.data) == ("sesame-1", "sesame-2", lab.path / "sesame.txt")
    assert config.url == "https://me:sesame-1@db?token=sesame-1"
    assert lab.plan().config({}).y == lab.result()["trials"][0]["params"]["y"] == 0.25


def test_a_secret_variable_may_change_between_runs_and_another_may_not(from_variables, monkeypatch):
    from_variables.drive(intervals=1)
    monkeypatch.setenv("KEY", "tahini-1")
    from_variables.drive(intervals=1)
    monkeypatch.setenv("Y", "0.5")
    with pytest.raises(BadInput, match=r"config\.y: has another value than its environment variable had"):
        from_variables.drive()
    assert from_variables.drive("config.y=0.25").baseline.state == "completed"


def test_a_typed_value_can_move_into_a_variable(from_variables):
    from_variables.drive("config.api_key=other-1", "config.monkey=sesame-2", intervals=1)
    from_variables.drive()
    assert "${env:PET}" in (from_variables.output / "best.yaml").read_text()


def test_a_variable_may_also_shape_the_search(lab, monkeypatch):
    monkeypatch.setenv("N", "5")
    spec = lab.plan("trials=${env:N}", "name=run-${env:N}", "search.x.high=${env:N}").spec
    assert (spec.trials, spec.name, spec.search["x"].high) == (5, "run-5", 5)


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("${env:ABSENT}", "config.y: the environment variable ABSENT is not set"),
        ("${env:EMPTY}", "EMPTY is empty"),
        ("${env: Y}", r"write a variable as \$\{env:NAME\}"),
        ("${env:WORD}", "config.y: must be a number"),
    ],
)
def test_a_variable_that_cannot_be_read_is_named(lab, monkeypatch, written, cause):
    monkeypatch.setenv("EMPTY", "")
    monkeypatch.setenv("WORD", "word")
    lab.write(config={"y": written})
    with pytest.raises(BadInput, match=cause):
        lab.plan()


def test_a_variable_within_braces_asks_for_quotes(lab):
    lab.spec.write_text("config: {y: ${env:Y}}")
    with pytest.raises(BadInput, match="put a variable in quotes"):
        lab.plan()


def test_a_jobs_own_variables_come_first_and_leave_the_environment_alone(secret):
    request = Request(str(secret({"monkey": "${env:HOME}"}).spec), variables={"HOME": "/laptop"})
    assert load_request(request).config({}).monkey == "/laptop" != os.environ["HOME"]


def test_the_function_puts_no_override_on_a_command_line(secret, monkeypatch):
    started = []

    def start(command, **options):
        started.append(command)
        raise InterruptedError

    monkeypatch.setattr(subprocess, "Popen", start)
    lab = secret({})
    with pytest.raises(InterruptedError):
        tuner.run_search(lab.spec, lab.output, {"config.api_key": "sesame-1"})
    assert "sesame" not in " ".join(started[0])


class Keyed(SecretConfig):
    split_key: str | None = None
    pad_token: str = "<pad>"
    wandb_key: str = ""
    hf_token: str = ""
    db_password: str = ""
    hidden_key: SecretStr | None = None
    options: list[str] = Field(default=[])


@pytest.fixture
def keyed(secret, monkeypatch):
    monkeypatch.setattr("toy.SecretConfig", Keyed)
    return secret


@pytest.mark.parametrize(
    ("before", "after", "place"),
    [
        ({"split_key": "train"}, {"split_key": "val"}, "split_key"),
        ({"split_key": "train"}, {"split_key": "val2017"}, "split_key"),
        ({}, {"split_key": "val"}, "split_key"),
        ({}, {"pad_token": "[PAD]"}, "pad_token"),
        ({"headers": {"sort_key": "name"}}, {"headers": {"sort_key": "age"}}, "headers.sort_key"),
        ({"options": ["--split-key", "train"]}, {"options": ["--split-key", "val"]}, "options --split-key"),
    ],
)
def test_a_masked_plain_word_must_not_change(keyed, before, after, place):
    keyed(before).drive(intervals=1)
    with pytest.raises(BadInput, match=rf"config\.{place}: has changed"):
        keyed(after).drive()
    assert keyed(before).drive().baseline.settings["pad_token"] == "***"


def test_a_plain_word_from_a_variable_must_not_change_either(keyed, monkeypatch):
    lab = keyed({"split_key": "${env:SPLIT}"})
    monkeypatch.setenv("SPLIT", "train")
    lab.drive(intervals=1)
    monkeypatch.setenv("SPLIT", "val")
    with pytest.raises(BadInput, match=r"config\.split_key: has changed"):
        lab.drive()


def test_credentials_rotate_and_leave_no_digest(keyed, monkeypatch):
    def drive(word):
        monkeypatch.setenv("LAB_TOKEN", word)
        by_name = dict.fromkeys(["api_key", "hf_token", "db_password", "hidden_key"], word)
        by_value = {"wandb_key": f"{word}-1", "pad_token": word * 4, "url": f"https://db?sort_key={word}"}
        nested = {"service": {"accessToken": word}, "options": ["--token", word], "split_key": "${env:LAB_TOKEN}"}
        return keyed(by_name | by_value | nested).drive(intervals=1).header

    first, second = drive("sesame"), drive("tahini")
    assert first == second
    assert [place for place, digest in second.word_fingerprints.items() if digest] == ["label_key"]


def test_a_secret_that_looked_like_a_word_rotates_through_a_variable(keyed, monkeypatch):
    keyed({"wandb_key": "changeme"}).drive(intervals=1)
    monkeypatch.setenv("WANDB_KEY", "sesame-1")
    assert keyed({"wandb_key": "${env:WANDB_KEY}"}).drive().baseline.state == "completed"
