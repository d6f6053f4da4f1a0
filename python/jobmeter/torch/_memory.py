"""Remembers at which step each of a job's checkpoints was written, in the job's archive folder."""

from __future__ import annotations

import glob
import hashlib
import json
import os
import re
import stat
import threading
import time
from collections.abc import Callable
from typing import Any

FORMAT = "jobmeter_checkpoints"
VERSION = 1
FOLDER = "folder:"  # Starts a key that names a place, not its content.
SAMPLE_BYTES = 16384
FOLDER_NAME_MAX = 128
PATIENCE_SECONDS = 2.0


def fingerprint(path: str) -> str | None:
    """Names a file by its ends, which a rename or a copy keeps. None unless it is a plain file."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            return None
        with open(path, "rb", buffering=0) as file:
            head = file.read(SAMPLE_BYTES)
            file.seek(max(0, status.st_size - SAMPLE_BYTES))
            tail = file.read(SAMPLE_BYTES)
    except (OSError, ValueError):
        return None
    # torch.save writes a zip file, which ends in checksums of its content. The ends of another
    # kind may stay the same from one checkpoint to the next.
    written = 0 if head.startswith(b"PK\3\4") else status.st_mtime_ns
    return _digest(b"%d %d " % (status.st_size, written) + head + tail)


def folder_key(path: str) -> str:
    return FOLDER + _digest(os.fsencode(os.path.realpath(path)))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


def _job_folder() -> str | None:
    """As docs/archive.md describes it."""
    job = os.environb.get(b"JOBMETER_JOB")
    base = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    jobs = os.path.join(os.environ.get("JOBMETER_STATE_DIR") or f"{base}/jobmeter", "jobs")
    if not job:
        return None
    name = re.sub(rb"^[.-]|[^A-Za-z0-9._-]", lambda byte: b"%%%02X" % byte[0][0], job).decode()
    if len(name) <= FOLDER_NAME_MAX:
        return os.path.join(jobs, name)
    cut = glob.glob(glob.escape(f"{jobs}/{name[:96]}") + "*+*")
    return cut[0] if len(cut) == 1 else None


class Memory:
    """One JSON line for each note. Each process appends to a file of its own."""

    def __init__(self) -> None:
        self.steps: dict[str, int | None] = {}  # None: the same content at several steps.
        self.fresh_loads: int | None = None  # See note_start(). None: the job has not trained.
        self._name = f"{time.time_ns():020d}.{os.urandom(4).hex()}.checkpoints"
        self._was_read = False
        self._worker: threading.Thread | None = None

    def read(self) -> None:
        if not self._was_read:
            self._was_read = True
            notes: list[Any] = []
            if self._patiently(lambda: notes.extend(_read_notes())):
                for note in notes:
                    self._take(note)

    def note_start(self, loads: int) -> None:
        """The job's first step came after so many calls of Module.load_state_dict."""
        self._note({"loads": loads})

    def note_step(self, key: str, step: int | None) -> None:
        self._note({"file": key, "step": step})

    def _take(self, note: Any) -> None:
        if not isinstance(note, dict):
            return
        if type(note.get("loads")) is int and self.fresh_loads is None:
            self.fresh_loads = note["loads"]
        key, step = note.get("file"), note.get("step")
        if isinstance(key, str):
            self.steps[key] = step if type(step) is int and step >= 0 else None

    def _note(self, note: dict[str, Any]) -> None:
        self.read()
        self._take(note)
        self._patiently(lambda: _append(self._name, note))

    def _patiently(self, work: Callable[[], object]) -> bool:
        """The state folder may hang, and must not take the job with it."""

        def attempt() -> None:
            try:
                work()
            except OSError:
                return  # `run` has warned of a state folder that is unusable.

        if self._worker and self._worker.is_alive():
            return False
        self._worker = threading.Thread(target=attempt, name="jobmeter", daemon=True)
        try:
            self._worker.start()
        except RuntimeError:  # A save in an exit handler, or no thread to be had.
            return False
        self._worker.join(PATIENCE_SECONDS)
        return not self._worker.is_alive()


def _append(name: str, note: dict[str, Any]) -> None:
    if folder := _job_folder():
        os.makedirs(os.path.dirname(os.path.dirname(folder)), mode=0o700, exist_ok=True)
        os.makedirs(folder, exist_ok=True)
        with open(os.path.join(folder, name), "a", encoding="ascii") as file:
            lines = [note] if file.tell() else [{FORMAT: VERSION}, note]
            file.write("".join(json.dumps(line) + "\n" for line in lines))


def _read_notes() -> list[Any]:
    folder = _job_folder()
    notes: list[Any] = []
    for path in sorted(glob.glob(glob.escape(folder) + "/*.checkpoints") if folder else []):
        with open(path, "rb") as file:
            header = _parse(file.readline())
            version = header.get(FORMAT) if isinstance(header, dict) else None
            if version == VERSION:
                notes += map(_parse, file)
            elif type(version) is int:
                text = f"jobmeter: {path} has version {version}, which needs a newer jobmeter\n"
                os.write(2, os.fsencode(text))
    return notes


def _parse(line: bytes) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None
