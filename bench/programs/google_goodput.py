"""Gives a log to Google's calculator from memory, and prints the CPU seconds of its one query."""

import importlib
import json
import sys
import time
from typing import Any
from unittest import mock

# Every way that the library has to a network. It reaches the metadata server through requests.
STUBBED = (
    *("google", "google.api_core", "google.cloud", "google.cloud.logging"),
    *("requests", "urllib3", "urllib3.util", "tensorboardX"),
)


class MemoryLogger:
    def __init__(self, path: str) -> None:
        # One copy of each key, as in entries that a recorder made.
        with open(path) as lines:
            self.entries = [
                {sys.intern(key): value for key, value in json.loads(line).items()}
                for line in lines
            ]

    def read_cloud_logging_entries(self, **_: Any) -> tuple[list[Any], tuple[None, None]]:
        return self.entries, (None, None)


def main(path: str, cache_dir: str) -> None:
    sys.modules.update({name: mock.MagicMock() for name in STUBBED})
    goodput = importlib.import_module("ml_goodput_measurement.src.goodput")
    logger = MemoryLogger(path)
    calculator = goodput.GoodputCalculator("sim", "sim", cloud_logger=logger, cache_dir=cache_dir)
    start = time.process_time()
    percent, _, step = calculator.get_job_goodput(include_badput_breakdown=True)
    seconds = time.process_time() - start
    print(json.dumps({"cpu_seconds": seconds, "goodput_percent": percent, "step": step}))


if __name__ == "__main__":
    main(*sys.argv[1:])
