"""The part of the package that reads the archive."""

def report_json(job: str | None, /) -> bytes:
    """What `jobmeter report --json` prints. Works outside the GIL, and raises OSError."""
