"""The names that users' programs rely on, against the lists in tests/interface.

A new name is added to its list. None that has been released is ever taken out.
"""

import ast
import re

import pytest
from harness import BUILD, ROOT, need

pytestmark = pytest.mark.uninstrumented


def assert_listed(name, found):
    listed = set((ROOT / "tests/interface" / name).read_text().splitlines())
    assert sorted(listed - set(found)) == [], "gone, which breaks users' programs"
    assert sorted(set(found) - listed) == [], f"new: add them to tests/interface/{name}"


def c_symbols(jm):
    for library in ("libjobmeter.so", "libproxyclient.so"):
        table = jm.execute(need("nm"), "-D", "--defined-only", BUILD / library).stdout
        yield from (f"{library} {line.split()[-1]}" for line in table.splitlines())
    header = (ROOT / "include/jobmeter.h").read_text()
    phases = re.search(r"enum[^{]*\{(.*?)\}", re.sub(r"/\*.*?\*/", "", header, flags=re.S), re.S)
    for number, phase in enumerate(filter(str.strip, phases[1].split(","))):
        yield f"jobmeter.h {number}: {phase.strip()}"


def python_members(owner, body):
    for node in body:
        if isinstance(node, ast.Assign) and isinstance(target := node.targets[0], ast.Name):
            if target.id == "__all__":
                yield from (f"{owner}.{name}" for name in ast.literal_eval(node.value))
            elif not target.id.startswith("_") and target.id != "TYPE_CHECKING":
                yield f"{owner}.{target.id}"
        elif not isinstance(node, (ast.ClassDef, ast.FunctionDef)) or re.match("_[^_]", node.name):
            continue
        elif isinstance(node, ast.ClassDef):
            yield f"{owner}.{node.name}"
            yield from python_members(f"{owner}.{node.name}", node.body)
        else:
            takes = [*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs]
            yield f"{owner}.{node.name}"
            yield from (f"{owner}.{node.name}({a.arg})" for a in takes if a.arg != "self")


def python_names(_jm):
    """Those of the public modules, and what they hand out of the private ones."""
    handed_out = {"counter", "gauge", "histogram", "phase", "step", "total_steps"}
    handed_out |= {"Counter", "Gauge", "Histogram", "Phase", "GoodputRecorder", "GoodputCalculator"}
    package = ROOT / "python/jobmeter"
    for path in (*package.rglob("*.py"), *package.rglob("*.pyi")):
        body = ast.parse(path.read_text()).body
        module = ".".join(path.relative_to(package.parent).with_suffix("").parts)
        if re.match("_[^_]", path.stem):
            body = [node for node in body if getattr(node, "name", "") in handed_out]
            module = module.rpartition(".")[0]
        yield from python_members(module.removesuffix(".__init__"), body)


def flags(jm):
    for command in re.findall(r"^  ([a-z]+) ", jm("--help").stdout, re.M):
        yield command
        for pair in re.findall(r"^  (?:(-.), )?(--[\w-]+)", jm(command, "--help").stdout, re.M):
            yield from (f"{command} {flag}" for flag in pair if flag)


def routes(daemon):
    for path, methods in daemon.get("/api/v1/openapi.json").json()["paths"].items():
        methods.pop("parameters", None)
        for method, route in methods.items():
            yield f"{path} {method.upper()}"
            queries = (p["name"] for p in route.get("parameters", []) if p["in"] == "query")
            yield from (f"{path} {method.upper()} ?{name}" for name in queries)


@pytest.mark.parametrize("find", [c_symbols, python_names, flags])
def test_names_are_those_of_their_list(jm, find):
    assert_listed(f"{find.__name__.replace('_', '-')}.txt", list(find(jm)))


def test_routes_are_those_of_their_list(serve):
    assert_listed("routes.txt", list(routes(serve())))
