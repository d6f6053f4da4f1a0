"""Trains by sleeping, saves its step to a file and resumes from it. It may be killed meanwhile."""

import argparse
import os
import signal
import time
from pathlib import Path

import jobmeter

parser = argparse.ArgumentParser()
parser.add_argument("--steps", type=int, default=100)
parser.add_argument("--step", type=float, default=0.02, help="seconds")
parser.add_argument("--first-load", type=float, default=0)
parser.add_argument("--load", type=float, default=0)
parser.add_argument("--every", type=int, default=0, help="steps between saves")
parser.add_argument("--save", type=float, default=0)
parser.add_argument("--life", type=float, default=1e9, help="seconds until it is killed")
parser.add_argument("--file", type=Path, default=Path("checkpoint"))
args = parser.parse_args()

death = time.monotonic() + args.life
for step in range(int(args.file.read_text()) if args.file.exists() else 0, args.steps):
    with jobmeter.step(step):
        with jobmeter.phase("data_loading"):
            time.sleep(args.load if step else args.first_load)
        time.sleep(args.step)
    if time.monotonic() > death:
        os.kill(os.getpid(), signal.SIGKILL)
    if args.every and (step + 1) % args.every == 0:
        with jobmeter.phase("checkpoint_save"):
            time.sleep(args.save)
            args.file.write_text(str(step + 1))
args.file.unlink(missing_ok=True)
