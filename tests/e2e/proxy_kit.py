"""What the tests of the Metric Proxy's stand-ins share."""

import json

from harness import BUILD

PROXY_RUN = BUILD / "proxy_run"
START_MS = 1_700_000_000_250


def build_client(program, with_jobmeter=False):
    flags = ["-lproxyclient", *(["-DWITH_JOBMETER"] if with_jobmeter else [])]
    return program("proxy_client.c", *flags, client=True)


def counter(name, value, ts=0):
    return {"name": name, "doc": "Counted", "ctype": {"Counter": {"ts": ts, "value": value}}}


def gauge(name, low, high, hits, total):
    value = {"min": low, "max": high, "hits": hits, "total": total}
    return {"name": name, "doc": "", "ctype": {"Gauge": value}}


def stored(jobid, counters=(), **desc):
    """A profile as the proxy stores it."""
    usual = {
        "jobid": jobid,
        "command": "./solver --n 5",
        "size": 4,
        "nodelist": "n[01-03],gpu7",
        "partition": "batch",
        "cluster": "tier2",
        "run_dir": "/scratch/run",
        "start_time": START_MS,
        "end_time": START_MS + 12_500,
    }
    return {"desc": usual | desc, "counters": list(counters)}


def store(jm, *profiles):
    """Writes them under a prefix of the proxy's, and returns that."""
    folder = jm.folder / "prefix" / "profiles"
    folder.mkdir(parents=True, exist_ok=True)
    for profile in profiles:
        (folder / f"{len(list(folder.iterdir()))}.profile").write_text(json.dumps(profile))
    return folder.parent
