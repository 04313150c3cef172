"""Reads the manual's pages, and follows their examples at a small size."""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt
from PIL import Image
from ruamel.yaml import YAML

import tuner
from tests.support.harness import ROOT, InThisProcess
from tuner.engine.slot import Slot
from tuner.spec.load import load, load_request
from tuner.spec.plan import Request
from tuner.support.command import add_spec_arguments

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
# Their lines are only checked by `bash -n`.
OTHER_PROGRAMS = ("source", "ssh", "docker", "(umask", "echo", "done")
# They serve until they are stopped, or need a cluster. Here only their arguments are checked; other tests run them.
SERVING = ("tuner.ui", "tuner.job", "tuner.node")

_TINY_TRAINERS = {
    "gan": {
        "config.width": 1 / 32,
        "config.batch_size": 4,
        "config.features": "pixels",
        "config.feature_size": None,
        "config.real_samples": 16,
        "config.fake_samples": 16,
    },
    "gan_mae": {"config.model": "tiny", "config.image_size": 8, "config.batch_size": 4, "config.workers": 0},
}
_TINY_PYTHON = {'"inception"': '"pixels"', "5000": "16"}


def tokens(page, kind):
    """The page's Markdown tokens of this kind, in order."""
    found = []
    for token in MarkdownIt("js-default").parse(page.read_text()):
        found += [token, *(token.children or [])]
    return [token for token in found if token.type == kind]


def anchors(page):
    """As GitHub makes them from the headings."""
    parsed = MarkdownIt("js-default").parse(page.read_text())
    headings = [parsed[index + 1].content for index, token in enumerate(parsed) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def commands(block):
    """The words of each command, with `~` expanded as a shell would."""
    for line in block.replace("\\\n", " ").splitlines():
        words = [os.path.expanduser(word) for word in shlex.split(line, comments=True)]  # noqa: PTH111
        if words:
            yield words[1:] if words[0] == "exec" else words


class _Parsed(Exception):
    pass


def check_arguments(words):
    """Lets `make ...` or `python -m MODULE ...` read its arguments, and do nothing else."""
    if words[0] == "make":
        subprocess.run(["make", "--dry-run", *words[1:]], cwd=ROOT, check=True, capture_output=True)
        return
    module, *arguments = words[words.index("-m") + 1 :]
    program = import_module(module)
    if "parser" not in Path(program.__file__).read_text():
        return  # it takes no options
    with pytest.MonkeyPatch.context() as patch, pytest.raises(_Parsed):
        method = "parse_known_args" if module == "tuner.node" else "parse_args"
        parse = getattr(argparse.ArgumentParser, method)

        def parse_and_stop(*given):
            parse(*given)
            raise _Parsed

        patch.setattr(argparse.ArgumentParser, method, parse_and_stop)
        patch.setattr("sys.argv", [module, *arguments])
        program.main()


def _write_images(folder, seed):
    for index, pixels in enumerate(np.random.default_rng(seed).integers(256, size=(30, 8, 8, 3), dtype=np.uint8)):
        (folder / str(index % 2)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / str(index % 2) / f"{index}.png")


def _tiny(spec):
    """Overrides that cut a search down to seconds, with no GPU and no download."""
    steps = 1 if spec.is_script else 2
    overrides = {"steps": steps, "evaluate_every": 1, "resources": {}, "include": []}
    if spec.sampler != "grid":
        overrides["trials"] = 1 if spec.is_script else 2  # each run of a script imports torch
    if spec.asha:
        overrides["asha"] = False
    if spec.confirm:
        overrides["confirm"] = not spec.is_script and {"seeds": 2}
    if str(spec.config.get("data")).startswith("cifar"):
        overrides["config.data"] = "real"
    return overrides | _TINY_TRAINERS.get(spec.trainer, {})


def _spec_as_written(module, arguments):
    parser = argparse.ArgumentParser()
    add_spec_arguments(parser, "")
    given, _ = parser.parse_known_args(arguments)
    if module == "tuner.run":
        return load(given.spec, given.set).spec
    # The best.yaml of a tiny search evaluates after every step, which is too often for the page's length.
    return load_request(Request(given.spec, (*given.set, "evaluate_every=null"), baseline_only=True)).spec


def _as_options(overrides):
    return [f"--set={key}={json.dumps(value)}" for key, value in overrides.items()]


class Reader:
    """Follows a page in a folder that has what the pages expect: some images, a script, and `examples/`.

    `tuner.run` and `tuner.train` work in this process, as Ray and torch take long to start. `tuner.run_search` uses the
    real Ray and MLflow.
    """

    def __init__(self, lab, command, monkeypatch):
        self.lab, self.command, self.monkeypatch = lab, command, monkeypatch
        self.saved_specs = []
        folders = ("home/photos", "home/cats", "home/imagenet", "faces", "real", "generated")
        for seed, folder in enumerate(folders):
            _write_images(lab.path / folder, seed)
        shutil.copytree(ROOT / "examples", lab.path / "examples")
        (lab.path / "train.py").touch()
        lab.environment["TUNER_CACHE"] = str(lab.path / "cache")
        for name, value in lab.environment.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr("tuner.engine.driver.run_on_ray", self._search_without_ray)
        monkeypatch.setattr("tuner.engine.local.WorkerProcess", InThisProcess)
        monkeypatch.setattr("tuner.engine.estimate.Slot", partial(Slot, InThisProcess))
        monkeypatch.setattr(tuner, "run_search", self._small(tuner.run_search))

    def follow(self, page):
        for block in tokens(page, "fence"):
            named = re.match(r"# (\S+\.(?:py|yaml))\n", block.content)
            if named:
                self._save(named[1], block.content)
            elif block.info == "bash":
                self._bash(block.content)
            elif block.info == "python":
                self._python(block.content)
            elif block.info == "yaml":
                self._yaml(block.content)
            else:
                assert block.info in ("", "diff"), f"nothing runs a block of {block.info}"
        for name in self.saved_specs:
            self.command("run", name, "--check")

    def _save(self, name, text):
        (self.lab.path / name).write_text(text)
        if name.endswith(".yaml"):
            self.saved_specs.append(name)

    def _yaml(self, text):
        """A whole spec from `examples/`, or some keys to add to a spec."""
        keys = YAML(typ="safe").load(text)
        base = {"search": {"lr": [0.001, 0.002]}, "trials": 2}
        self._save(f"examples/shown{len(self.saved_specs)}.yaml", json.dumps(base | keys))

    def _python(self, code):
        for large, small in _TINY_PYTHON.items():
            code = code.replace(large, small)
        exec(code, {"__name__": "example"})

    def _bash(self, block):
        subprocess.run(["bash", "-n"], input=block, text=True, check=True)
        for words in commands(block):
            if words[0] == "export":
                self.monkeypatch.setenv(*words[1].split("=", 1))
            elif words[0] in ("make", "torchrun"):
                check_arguments(words)
            elif words[0] not in OTHER_PROGRAMS:
                self._module(words)

    def _module(self, words):
        assert words[:2] == ["python", "-m"], f"nothing runs {words[0]}"
        module, *arguments = words[2:]
        if module in SERVING or module.startswith("benchmarks.") or "--address" in arguments:
            check_arguments(words)
            return
        if module in ("tuner.run", "tuner.train") and "--check" not in arguments:
            arguments += _as_options(_tiny(_spec_as_written(module, arguments)))
        if module == "tuner.fid":
            arguments += ["--features", "pixels"]
        self.command(module.removeprefix("tuner."), *arguments)

    def _search_without_ray(self, plan, folder, options, address, dashboard):
        self.lab.plan, self.lab.output = lambda: plan, folder.path
        self.lab.drive(with_report=True, retry_failed=options.retry_failed)
        assert self.lab.result()["best"] and all(trial["state"] != "failed" for trial in self.lab.result()["trials"])

    @staticmethod
    def _small(run_search):
        return lambda spec: run_search(spec, overrides=_tiny(load(spec, ()).spec))
