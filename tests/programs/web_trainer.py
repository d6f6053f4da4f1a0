"""Trains with a slow loader, saves now and then, and may die. Usage: FIRST_STEP [CRASH_STEP]"""

import math
import os
import random
import signal
import sys
import time

import jobmeter

STEPS, SAVE_EVERY = 120, 30
# For a longer job, as in the README's picture.
TICK = float(os.environ.get("TRAINER_TICK", 0.01))

first, crash = int(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else None
noise = random.Random(first)
jobmeter.total_steps(STEPS)
with jobmeter.phase("training_prep"):
    weights = bytearray(os.urandom(4 << 20))
    time.sleep(10 * TICK)
if first:
    with jobmeter.phase("checkpoint_restore"):
        time.sleep(8 * TICK)
for step in range(first, STEPS):
    if step % 5 == 0:
        with jobmeter.phase("data_loading"):
            time.sleep(noise.uniform(5, 9) * TICK)
    with jobmeter.step(step):
        if step == crash:
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(noise.gauss(3, 0.1) * TICK)
    jobmeter.counter("tokens_total").add(4096)
    jobmeter.gauge("loss").set(2 + 8 * math.exp(-step / 30) + noise.gauss(0, 0.1))
    if step % SAVE_EVERY == SAVE_EVERY - 1:
        with jobmeter.phase("checkpoint_save"), open("checkpoint", "wb") as file:
            file.write(weights)
            time.sleep(10 * TICK)
