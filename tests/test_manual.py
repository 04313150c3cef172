"""The manual's examples run, and what it points to exists."""

import os
import re
import shlex
import signal
from subprocess import CalledProcessError
from unittest.mock import patch

import mlflow
import pytest

from tests.support.harness import ROOT
from tests.support.manual import PAGES, Reader, anchors, check_arguments, tokens
from tuner.errors import BadInput


@pytest.fixture(autouse=True)
def _undo_the_examples():
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    with patch.dict(os.environ):
        yield
        mlflow.set_tracking_uri(None)
    for number, handler in handlers.items():
        signal.signal(number, handler)


def _name(page):
    return str(page.relative_to(ROOT))


def _links(page):
    """The file and the anchor of each link and picture."""
    targets = [token.attrs["href"] for token in tokens(page, "link_open")]
    targets += [token.attrs["src"] for token in tokens(page, "image")]
    for target in targets:
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", [page for page in PAGES if any(b.info for b in tokens(page, "fence"))], ids=_name)
def test_a_pages_examples_run_in_their_order(page, lab, command, monkeypatch):
    Reader(lab, command, monkeypatch).follow(page)


@pytest.mark.parametrize(
    "block",
    [
        "```bash\npython -m tuner.run quickstart --set config.lamda_d=1\n```",
        "```bash\npython -m tuner.sample runs/nothing --sheet sheet.png\n```",
        "```bash\npython -m tuner.job submit quickstart --no-such-option\n```",
        "```bash\nmake nothing\n```",
        "```yaml\nconfirm: {seed: 3}\n```",
        "```python\nfrom trainables import Nothing\n```",
    ],
)
def test_a_wrong_example_is_noticed(block, lab, command, monkeypatch):
    page = lab.path / "page.md"
    page.write_text(block)
    with pytest.raises((BadInput, SystemExit, CalledProcessError, ImportError)):
        Reader(lab, command, monkeypatch).follow(page)


def test_the_commands_and_source_files_named_in_the_text_exist():
    for page in PAGES:
        for code in (token.content for token in tokens(page, "code_inline")):
            if re.match(r"(python -m|make) [\w.-]+( |$)", code):
                check_arguments(shlex.split(code))
            if re.match(r"(tuner|trainables|benchmarks|tests|examples|search_spaces)/", code):
                assert (ROOT / code).exists(), f"{_name(page)}: {code}"


def test_every_link_leads_to_its_file_and_heading():
    for page in PAGES:
        for file, anchor in _links(page):
            assert file.exists(), f"{_name(page)}: {file}"
            assert not anchor or anchor in anchors(file), f"{_name(page)}: {file.name}#{anchor}"


def test_the_readme_leads_to_every_page_and_every_picture_is_shown():
    assert {file for file, _ in _links(PAGES[0])} >= set(PAGES[1:])
    assert {file for page in PAGES for file, _ in _links(page)} >= set((ROOT / "docs/images").iterdir())
