"""replay_nvml.py CALLS PERIOD makes, through nvidia-ml-py, the calls that jobmeter made: a sample's
worth each period. CALLS is a JSON list of samples, each a list of [GPU's index, function]. It
prints the CPU seconds of a sample. It only makes the calls, and does nothing with what they give.
"""

import contextlib
import functools
import importlib
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

nv: Any = importlib.import_module("pynvml")

ARGUMENTS = {
    "DeviceGetClockInfo": [nv.NVML_CLOCK_SM],
    "DeviceGetMaxClockInfo": [nv.NVML_CLOCK_SM],
    "DeviceGetTemperature": [nv.NVML_TEMPERATURE_GPU],
    "DeviceGetTotalEccErrors": [0, nv.NVML_VOLATILE_ECC],
    "DeviceGetPcieThroughput": [0],
    "DeviceGetFieldValues": [[82, (138, 0xFFFFFFFF), (139, 0xFFFFFFFF)]],
    "DeviceGetProcessUtilization": [0],
}


class Gpu:
    def __init__(self, index: int) -> None:
        self.handle = nv.nvmlDeviceGetHandleByIndex(index)
        self.samples = [nv.nvmlGpmSampleAlloc(), nv.nvmlGpmSampleAlloc()]
        self.query = nv.c_nvmlGpmMetricsGet_t(nv.NVML_GPM_METRICS_GET_VERSION, 6)
        for i, metric in enumerate((1, 2, 5, 10, 20, 21)):
            self.query.metrics[i].metricId = metric
        self.take_sample()

    def take_sample(self) -> None:
        self.samples.reverse()
        nv.nvmlGpmSampleGet(self.handle, self.samples[1])

    def get_metrics(self) -> None:
        self.query.sample1, self.query.sample2 = self.samples
        nv.nvmlGpmMetricsGet(self.query)

    def bind(self, name: str) -> Callable[[], object]:
        if name.startswith("Gpm"):
            return {"GpmSampleGet": self.take_sample, "GpmMetricsGet": self.get_metrics}[name]
        if name == "DeviceGetMemoryInfo_v2":
            return functools.partial(nv.nvmlDeviceGetMemoryInfo, self.handle, nv.nvmlMemory_v2)
        return functools.partial(getattr(nv, "nvml" + name), self.handle, *ARGUMENTS.get(name, []))


def main(path: str, period: str) -> None:
    nv.nvmlInit()
    gpus = [Gpu(index) for index in range(nv.nvmlDeviceGetCount())]
    events = nv.nvmlEventSetCreate()

    def wait() -> None:
        with contextlib.suppress(nv.NVMLError_Timeout):
            nv.nvmlEventSetWait_v2(events, 0)

    samples = [
        [wait if index is None else gpus[index].bind(name) for index, name in sample]
        for sample in json.loads(Path(path).read_text())
    ]
    start = 0.0
    for number, sample in enumerate(samples + samples[:1]):
        time.sleep(float(period))
        for call in sample:
            call()
        if number == 0:  # Symbols are looked up on first use.
            start = time.process_time()
    print((time.process_time() - start) / len(samples))


if __name__ == "__main__":
    main(*sys.argv[1:])
