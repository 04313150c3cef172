"""A user's script for torchrun. Its score is the sum of `--x` over its processes, divided by the epoch."""

import argparse
import json
import os
from pathlib import Path

import torch

parser = argparse.ArgumentParser()
parser.add_argument("--epochs", type=int)
parser.add_argument("--x", type=float)
parser.add_argument("--out", type=Path)
arguments = parser.parse_args()
torch.distributed.init_process_group("gloo")
rank = torch.distributed.get_rank()
names = {"cards": "CUDA_VISIBLE_DEVICES", "address": "MASTER_ADDR", "threads": "OMP_NUM_THREADS"}
(arguments.out / f"{rank}.json").write_text(json.dumps({key: os.environ[name] for key, name in names.items()}))
for epoch in range(1, arguments.epochs + 1):
    total = torch.tensor(arguments.x)
    torch.distributed.all_reduce(total)
    if rank == 0:
        print("score:", float(total) / epoch)
torch.distributed.destroy_process_group()
