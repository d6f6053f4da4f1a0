"""Installs a build's package and command into this Python's environment, by reference.

Unlike `pip install .`, this compiles nothing, and follows later builds. pip can still list and
remove what it installs, though pip 23.0 leaves the command's link behind.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path


def main(build: Path) -> None:
    site = Path(sysconfig.get_path("platlib")).resolve()
    command = Path(sysconfig.get_path("scripts")).resolve() / "jobmeter"
    if (site / "jobmeter").exists():
        # A copy from `pip install .` would hide this build.
        subprocess.run([sys.executable, "-m", "pip", "uninstall", "-qy", "jobmeter"], check=True)
    for old in site.glob("jobmeter-*.dist-info"):
        shutil.rmtree(old)

    version = subprocess.check_output([build / "jobmeter", "--version"], text=True).split()[-1]
    info = site / f"jobmeter-{version}.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: jobmeter\nVersion: {version}\n")
    # Relative, and so free of characters that Python might read in another locale's encoding.
    (site / "jobmeter.pth").write_text(os.path.relpath(build / "python", site) + "\n")
    command.unlink(missing_ok=True)
    command.symlink_to(build / "jobmeter")
    files = [info / "METADATA", info / "RECORD", site / "jobmeter.pth", command]
    (info / "RECORD").write_text("".join(f"{os.path.relpath(f, site)},,\n" for f in files))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
