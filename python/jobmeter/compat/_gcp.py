"""What `GCPOptions` and the environment say of Google Cloud Monitoring."""

from __future__ import annotations

import os
from typing import Optional

from ._support import warn_once
from .goodput_utils import GCPOptions

# The fields of struct jm_gcp_options.
_Text = Optional[bytes]
Settings = tuple[_Text, _Text, _Text, _Text, _Text, _Text, _Text, _Text, bool, bool]


def _variable(name: str) -> str | None:
    return os.environ.get(f"JOBMETER_GOOGLE_{name}") or None


def _text(value: object) -> _Text:
    if value is None or value == "":
        return None
    return str(value).encode(errors="replace").replace(b"\0", b"")


def _path(value: str | None) -> _Text:
    return os.fsencode(os.path.abspath(value)) if value else None


def settings(options: GCPOptions, given: bool, with_deviation: bool) -> Settings | None:
    """None if nothing is to be sent. `given` is whether the script passed the options itself."""
    goodput = bool(options.enable_gcp_goodput_metrics)
    deviation = bool(options.enable_gcp_step_deviation_metrics and (goodput or with_deviation))
    if not goodput and not deviation:
        return None
    project = options.project_id or _variable("PROJECT")
    key_file = _variable("KEY_FILE")
    token_file = None if key_file else _variable("TOKEN_FILE")
    if not key_file and not token_file:
        key_file = os.environ.get("GOOGLE_APPLICATION_CREDENTIALS")

    missing = []
    if not project:
        missing.append("set GCPOptions.project_id or JOBMETER_GOOGLE_PROJECT")
    if not key_file and not token_file:
        missing.append(
            "name a service account's key in GOOGLE_APPLICATION_CREDENTIALS, or a file with an "
            "access token in JOBMETER_GOOGLE_TOKEN_FILE"
        )
    if missing:
        if given or project:
            advice = ", and ".join(missing)
            warn_once("gcp", f"GCPOptions sends nothing to Google Cloud until you {advice}.")
        return None
    return (
        _text(project),
        _text(options.location or _variable("LOCATION")),
        _path(key_file),
        _path(token_file),
        _text(_variable("ENDPOINT")),
        _text(options.replica_id) or b"0",
        _text(options.acc_type),
        _text(options.cluster_name),
        goodput,
        deviation,
    )
