"""Bare Debian root file systems, made by debootstrap and entered in a mount namespace."""

import itertools
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, need, need_root

# How this machine reaches its package mirrors.
NETWORK_FILES = (
    "etc/resolv.conf",
    "etc/hosts",
    "etc/apt/apt.conf.d",
    "etc/pip.conf",
    "usr/local/share/ca-certificates",
)
NETWORK_VARIABLES = ("_proxy", "_CA_CERTS")
# Not chroot, out of which nsenter leads, and in which no user namespace can be made.
ENTER = """set -e
mount --bind "$0" "$0"
mount -t proc proc "$0/proc"; mount --rbind /sys "$0/sys"; mount --rbind /dev "$0/dev"
mount -t tmpfs tmpfs "$0/dev/shm"
cd "$0"; pivot_root . mnt; umount -l /mnt
exec "$@"
"""


def debootstrap(folder, *flags):
    need_root()
    if not (folder / "made").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.parent.mkdir(exist_ok=True)
        argv = [need("debootstrap"), "--variant=minbase", *flags, "bookworm", folder]
        subprocess.run(argv, check=True, stdout=subprocess.DEVNULL)
        (folder / "made").touch()
    return folder


class Debian:
    def __init__(self, root):
        self.root = root
        for name in filter(lambda name: Path("/", name).exists(), NETWORK_FILES):
            subprocess.run(["cp", "-rLT", f"/{name}", root / name], check=True)
        (root / "etc/dpkg/dpkg.cfg.d/quick").write_text("force-unsafe-io\n")
        self.sh("useradd -m user")

    def put(self, *paths):
        for path in paths:
            shutil.copy(path, self.root / "tmp")

    def sh(self, script, user="root", online=False):
        """Offline it has only loopback. Whatever the script leaves running ends with it."""
        apart = ["--mount", "--pid", "--fork", "--kill-child"]
        env = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "DEBIAN_FRONTEND": "noninteractive"}
        env |= {
            name: value for name, value in os.environ.items() if name.endswith(NETWORK_VARIABLES)
        }
        shell = ["runuser", "-u", user, "--", "bash", "-ec", f"cd; {script}"]
        argv = [need("unshare"), *apart, "sh", "-c", ENTER, self.root, *shell]
        if not online:
            argv.insert(0, Path(__file__).parents[1] / "isolate")
        done = subprocess.run(argv, env=env, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout

    def install(self, *packages):
        self.sh(f"apt-get install -y --no-install-recommends {' '.join(packages)}", online=True)


@pytest.fixture(scope="session")
def bare():
    """bare() gives a fresh one."""
    pristine = debootstrap(BUILD / "roots/pristine")
    made, numbers = [], itertools.count()

    def copy():
        made.append(BUILD / f"roots/copy-{next(numbers)}")
        shutil.rmtree(made[-1], ignore_errors=True)
        subprocess.run(["cp", "-a", pristine, made[-1]], check=True)
        return Debian(made[-1])

    yield copy
    for root in made:
        shutil.rmtree(root)


@pytest.fixture(scope="session")
def arm_root():
    """The libraries that jobmeter builds against, unpacked but not set up."""
    libraries = [
        "json-c",
        "zlib",
        "pcre2",
        "event",
        "microhttpd",
        "ssl",
        "sqlite3",
        "yaml",
        "snappy",
        "kissfft",
        "c6",
    ]
    packages = ["zlib1g-dev" if name == "zlib" else f"lib{name}-dev" for name in libraries]
    flags = ("--arch=arm64", "--foreign", f"--include={','.join(packages)}")
    root = debootstrap(BUILD / "roots/arm64", *flags)
    for package in (root / "var/cache/apt/archives").glob("*.deb"):
        unpack = 'dpkg-deb --fsys-tarfile "$0" | tar -x --keep-directory-symlink -C "$1"'
        subprocess.run(["sh", "-c", unpack, package, root], check=True)
    for link in (root / "usr/lib/aarch64-linux-gnu").glob("*.so"):
        if link.is_symlink() and (target := link.readlink()).is_absolute():
            link.unlink()
            link.symlink_to(os.path.relpath(root / target.relative_to("/"), link.parent))
    return root
