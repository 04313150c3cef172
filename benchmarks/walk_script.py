"""The trainer of `benchmarks.walk` as a script. It also starts a daemon, which the search must end."""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.walk import WalkConfig

# The time that a small model takes to save. Without it, a step could be saved although its line was lost with a dying
# worker.
_SAVING_SECONDS = 0.05


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, kind in {"steps": int, "seed": int, "x": float, "y": float, "sleep": float, "out": Path}.items():
        parser.add_argument(f"--{name}", type=kind, required=True)
    parser.add_argument("--resumes", action="store_true", help="print each value's step, and continue from --out")
    settings = vars(parser.parse_args())
    out, resumes = settings.pop("out"), settings.pop("resumes")
    subprocess.Popen([sys.executable, "-IS", "-c", "import time; time.sleep(600)", out], start_new_session=True)
    config = WalkConfig(**settings)
    config.prepare()
    walk, done, latest = config.build("cpu"), 0, out / "latest.json"
    if resumes and latest.exists():
        done = json.loads(latest.read_text())["step"]
        walk.load(out / str(done))
    elif not resumes and any(out.iterdir()):
        raise SystemExit("the output folder is not empty")
    for step in range(done + 1, config.steps + 1):
        metrics = walk.train(1) | walk.evaluate()
        print(json.dumps(metrics | ({"step": step} if resumes else {})))
        time.sleep(_SAVING_SECONDS)
        (out / str(step)).mkdir(exist_ok=True)
        walk.save(out / str(step))
        (out / "draft").write_text(json.dumps({"step": step}))
        (out / "draft").replace(latest)


if __name__ == "__main__":
    main()
