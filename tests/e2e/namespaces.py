"""Folders that are small, full or hung, seen only by a test's own processes."""

import subprocess

from harness import JOBMETER, need, wait_for


class Mounts:
    """A private mount namespace, held by a process of its own, with its own /dev/shm."""

    def __init__(self, jm):
        self.jm = jm
        script = "mount -t tmpfs shm /dev/shm && echo && exec cat"
        self.holder = jm.spawn(need("unshare"), "-m", "sh", "-c", script, stdin=subprocess.PIPE)
        assert self.holder.stdout.readline() == "\n"
        self.enter = [need("nsenter"), "-t", self.holder.pid, "-m", f"--wdns={jm.folder}"]
        self.servers = []

    def execute(self, *argv, **options):
        return self.jm.execute(*self.enter, *argv, **options)

    def run(self, *job):
        return self.execute(JOBMETER, "run", "--report", "report.json", *job, status=None)

    def full(self, path):
        script = 'mkdir -p "$0" && mount -t tmpfs -o size=64k full "$0"; cat /dev/zero >"$0/fill"'
        self.execute("sh", "-c", script, path, status=1)

    def fuse(self, path):
        """Returns the server, which hangs the folder when it is stopped."""
        path.mkdir()
        backing = path.with_suffix(".backing")
        backing.mkdir()
        server = self.jm.spawn(*self.enter, need("bindfs"), "-f", backing, path)
        self.servers.append(server)
        wait_for(lambda: str(path) in self.execute("cat", "/proc/mounts").stdout)
        return server

    def close(self):
        for process in [*self.servers, self.holder]:
            process.kill()
            process.communicate()
