"""`format_1/` is an output folder as that format stored it, with its study as SQL. It is never regenerated."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

STORED = Path(__file__).parent / "format_1"


def test_a_folder_in_format_1_opens_whole_and_continues(lab):
    shutil.copytree(STORED, lab.output, ignore=shutil.ignore_patterns("result.json"))
    with closing(sqlite3.connect(lab.output / "study.db")) as database:
        database.executescript((STORED / "study.sql").read_text())
    stored = json.loads((STORED / "result.json").read_text())
    lab.write(trials=3, steps=20, confirm={"finalists": 1, "seeds": 2})
    lab.drive()
    assert lab.result()["best"] == stored["best"]
    assert lab.result()["confirmation"]["candidates"] == stored["confirmation"]["candidates"]
    assert json.loads((lab.output / "best/state.json").read_text())["x"] == stored["best"]["params"]["x"]
    assert len(lab.drive("trials=4").trials) == 4
    assert lab.result()["trials"][:3] == stored["trials"]
