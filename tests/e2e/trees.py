"""A tree of real daemons on loopback."""

import contextlib

from daemons import Daemon, free_port
from harness import wait_for
from observing import FAST, sums


class Node(Daemon):
    """A daemon with a runtime folder of its own, as on another machine."""

    def __init__(self, jm, name, *flags, shared=False, env=None, **options):
        self.name, self.runtime = name, jm.folder / f"runtime-{name}"
        self.state = jm.state if shared else jm.folder / f"state-{name}"
        self.env = {
            "JOBMETER_NODE": name,
            "JOBMETER_STATE_DIR": str(self.state),
            "JOBMETER_RUNTIME_DIR": str(self.runtime),
        }
        super().__init__(jm, *FAST, *flags, env=self.env | (env or {}), **options)
        self.port = free_port()

    def add(self, amount, job="a"):
        body = f"# TYPE n_total counter\nn_total {amount}\n"
        self.request("POST", f"/aggregate/job/{job}", body, status=200)


class Tree:
    """Every look at the root's counter checks that it has not fallen, or passed what was added."""

    def __init__(self, jm):
        self.jm, self.started = jm, contextlib.ExitStack()
        self.root, self.members, self.added, self.shown = None, {}, 0, 0

    def start(self, name, *flags, **options):
        node = Node(self.jm, name, *flags, **options)
        return self.started.enter_context(contextlib.closing(node)).start()

    def join(self, name, *flags, url=None, **options):
        node = self.start(name, "--join", url or self.root.url, *flags, **options)
        self.members[name] = node
        wait_for(lambda: "in the tree of" in node.log)
        return node

    def grow(self, count, *flags, **options):
        """With a fan-out of 2, so that n1 has n3 and n4, and n2 has n5 and n6."""
        self.root = self.start("root", "--fan-out", "2", *flags, **options)
        for number in range(1, count + 1):
            self.join(f"n{number}", *flags, **options)
        return self.root

    def nodes(self):
        return {node["name"]: node for node in self.root.get("/api/v1/nodes").json()["nodes"]}

    def parents(self):
        return {name: node["parent"] for name, node in self.nodes().items() if node["up"]}

    def add(self, *names, amount=1):
        for name in names or self.members:
            self.added += amount
            self.members[name].add(amount)

    def look(self):
        shown = sums(self.root, "main").get("n_total", 0)
        assert self.shown <= shown <= self.added
        self.shown = shown
        return shown

    def await_exact(self):
        wait_for(lambda: self.look() == self.added)

    def close(self):
        self.started.close()
