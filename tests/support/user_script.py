"""A training script whose curve has a closed form, and which misbehaves on request. It knows nothing of the tuner."""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path


def expected(x, epoch, seed=0):
    return (x - 0.2) ** 2 + 1 / epoch + random.Random(f"{seed} {x}").gauss(0, 0.001)


def misbehave(fault):
    if fault == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    if fault == "raise":
        raise RuntimeError("boom")
    if fault == "hang":
        time.sleep(600)


def main():
    parser = argparse.ArgumentParser()
    for name, default in {"epochs": 6, "seed": 0, "x": 0.9, "pause": 0.0, "at": 0, "out": "", "fault": ""}.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    for flag in ("counts", "resumes", "once", "images", "daemon", "always", "fresh"):
        parser.add_argument(f"--{flag}", action="store_true")
    args, _ = parser.parse_known_args()
    state = Path(args.out, "state.json")
    daemon = subprocess.Popen(["sleep", "600"], start_new_session=True).pid if args.daemon else None
    found = sorted(file.name for file in Path(args.out).iterdir()) if args.out else None
    with Path(os.environ.get("STARTS", "starts.jsonl")).open("a") as starts:
        where = {"cwd": str(Path.cwd()), "environment": dict(os.environ), "pids": [os.getpid(), daemon]}
        print(json.dumps({"words": sys.argv[1:], "x": args.x, "found": found, **where}), file=starts)
    if args.fresh and found:
        sys.exit("the folder is in use")
    done = json.loads(state.read_text())["epoch"] if args.resumes and state.exists() else 0
    for epoch in range(done + 1, args.epochs + 1):
        time.sleep(args.pause)
        if epoch == args.at and (args.always or not Path("struck").exists()):
            Path("struck").touch()
            misbehave(args.fault)
        if args.images:
            from PIL import Image

            Image.new("L", (4, 4), epoch).save(Path(args.out, f"samples_{epoch}.png"))
        value = "nan" if args.fault == "nan" else expected(args.x, epoch, args.seed)
        if not args.once or epoch == args.epochs:
            print(f"epoch {epoch}" if args.counts else "", f"loss: {1 / epoch}  FID={value}")
        time.sleep(args.pause)
        if args.out:
            state.with_suffix(".draft").write_text(json.dumps({"epoch": epoch, "x": args.x, "seed": args.seed}))
            state.with_suffix(".draft").replace(state)


if __name__ == "__main__":
    main()
