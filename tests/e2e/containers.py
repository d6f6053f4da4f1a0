"""Real Apptainer, and an image for it."""

import shutil

from harness import ROOT, missing


def apptainer():
    path = ROOT / ".venv-apptainer" / "bin" / "apptainer"
    return str(path) if path.exists() else shutil.which("apptainer") or missing("apptainer")


def make_image(folder, environment=None):
    """A sandbox that takes its programs from the host, with -B /usr. One with an `environment` is
    laid out as `apptainer build` does it."""
    image = folder / "image"
    for name in ["usr", "etc", "tmp", "proc", "sys", "dev", "root", "var/tmp"]:
        (image / name).mkdir(parents=True)
    for name in ["bin", "lib", "lib64", "sbin"]:
        (image / name).symlink_to(f"usr/{name}")
    for name in ["passwd", "group", "ld.so.cache"]:
        shutil.copy(f"/etc/{name}", image / "etc")
    if environment is not None:
        scripts = image / ".singularity.d"
        (scripts / "env").mkdir(parents=True)
        (scripts / "env" / "90-environment.sh").write_text(environment + "\n")
        (scripts / "env" / "99-base.sh").touch()
        (scripts / "runscript").write_text('#!/bin/sh\nexec "$@"\n')
        (scripts / "runscript").chmod(0o755)
    return image
