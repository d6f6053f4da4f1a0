"""What the scripts in the tests of Google's API import."""

import datetime
import enum
import json
import struct
from pathlib import Path

from jobmeter.compat import goodput_elastic, goodput_utils

EPOCH = 1_600_000_000
METHODS = {"training_prep": "training_preparation"}


def at(seconds):
    return datetime.datetime.fromtimestamp(EPOCH + seconds, datetime.timezone.utc)


def show(value):
    """Prints JSON, with enums by name."""

    def plain(item):
        if isinstance(item, dict):
            return {k.name if isinstance(k, enum.Enum) else k: plain(v) for k, v in item.items()}
        return [plain(v) for v in item] if isinstance(item, (list, tuple)) else item

    print(json.dumps(plain(value)), flush=True)


class MemoryLogger:
    """Filters by the entries' own times, as in-memory stand-ins for Cloud Logging do."""

    def __init__(self):
        self.entries = []
        self.handed_out = 0

    def write_cloud_logging_entry(self, entry):
        self.entries.append(entry)

    def read_cloud_logging_entries(self, start_time=None, end_time=None, last_entry_info=None):
        timed = [(goodput_utils.get_timestamp_from_log_entry(e), e) for e in self.entries]
        new = [entry for time, entry in timed if start_time is None or time > start_time]
        self.handed_out += len(new)
        return new, (timed[-1][0], "id") if timed else (None, None)


def recorder(name="j", cloud_logger=None):
    return goodput_elastic.ElasticGoodputRecorder(name, "log", True, cloud_logger)


def play(to, story):
    """Records a story like "J@0 s0@0 eval@1-9 E@10", in seconds from EPOCH."""
    for word in story.split():
        what, _, when = word.partition("@")
        start, *end = (at(float(seconds)) for seconds in when.split("-"))
        if what == "J":
            to.record_job_start_time(start)
        elif what == "E":
            to.record_job_end_time(start)
        elif not end:
            to.record_step_start_time(int(what[1:]), start)
        elif what in ("slice_down", "scale_up"):
            to.record_elastic_wait_start_time(what, start)
            to.record_elastic_wait_end_time(what, end[0])
        elif hasattr(to, f"record_{what}_start_time"):
            getattr(to, f"record_{what}_start_time")(start)
            getattr(to, f"record_{what}_end_time")(end[0])
        else:
            to.record_custom_badput_event_start_time(start, what)
            to.record_custom_badput_event_end_time(end[0], what)


def replay(to, entry):
    """Makes the call that writes one of Google's entries."""
    if "event_type" in entry:
        return to.log_entry(entry)
    key = next(key for key in entry if "_time" in key)
    time = goodput_utils.get_timestamp_from_log_entry(entry)
    if "total_slices" in entry:
        counts = (entry[f"{kind}_slices"] for kind in ("active", "total", "available"))
        return to.record_elastic_slice_counts(*counts, time)
    what, edge, _ = key.rsplit("_", 2)
    before = [entry[k] for k in ("step_count", "elastic_wait_event_type") if k in entry]
    after = [entry[k] for k in ("custom_badput_event_type",) if k in entry]
    return getattr(to, f"record_{METHODS.get(what, what)}_{edge}_time")(*before, time, *after)


def scalars(logdir):
    """{tag: [(step, value, wall time)]}, for tags and steps short enough for one-byte numbers."""
    found = {}
    for path in sorted(Path(logdir).glob("goodput/*tfevents*")):
        data = path.read_bytes()
        while len(data) >= 12:
            (size,) = struct.unpack_from("<Q", data)
            event, data = data[12 : 12 + size], data[16 + size :]
            if len(event) == size and event[9] == 0x10:
                (wall,) = struct.unpack_from("<d", event, 1)
                (value,) = struct.unpack("<f", event[-4:])
                found.setdefault(event[17:-5].decode(), []).append((event[10], value, wall))
    return found
