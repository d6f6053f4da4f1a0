"""As much of torch.cuda as the meter may use, for a device that runs when the test says so.

`cuda_stand_in.py CASE` drives a meter with it. There is no way to synchronise.
"""

import sys

from jobmeter.torch._meter import MAX_EVENTS, CudaClock, Meter


class Cuda:
    def __init__(self):
        self.queued_ms = 0  # When the device will have done all that it has been given.
        self.done_ms = -1
        self.capturing = False
        self.events = 0

    def current_stream(self, device):
        return "stream"

    def is_current_stream_capturing(self):
        return self.capturing

    def Event(self, enable_timing):
        assert enable_timing
        self.events += 1
        return Event(self)


class Event:
    def __init__(self, cuda):
        self.cuda = cuda

    def record(self, stream):
        assert not self.cuda.capturing
        self.at_ms = self.cuda.queued_ms

    def query(self):
        assert not self.cuda.capturing
        return self.at_ms <= self.cuda.done_ms

    def elapsed_time(self, other):
        assert self.query() and other.query()
        return other.at_ms - self.at_ms


def main(case):
    cuda = Cuda()
    meter = Meter(CudaClock(cuda, "cuda:0"))
    meter.wait_is_known = case != "unknown_wait"
    for step in range(MAX_EVENTS if case == "stalled" else 100):
        cuda.capturing = case == "capture" and step == 50
        for kind, milliseconds in (("data", 1000), ("compute", 4000), ("wait", 2000)):
            meter.turn(kind)
            cuda.queued_ms += milliseconds
        meter.lap()
        if case != "stalled":
            cuda.done_ms = cuda.queued_ms - 10_000
    if case != "unfinished":
        cuda.done_ms = cuda.queued_ms
    meter.read()
    print(cuda.events)


if __name__ == "__main__":
    main(sys.argv[1])
