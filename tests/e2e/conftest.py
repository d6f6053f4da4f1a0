import contextlib
import signal
import subprocess

import pytest
from clouds import Dynatrace, Google, GoogleTokens, openssl
from daemons import Daemon, Peer
from exporters import Exporter
from gpu_captures import CAPTURES
from gpus import Nvml, build_library
from harness import BUILD, PROGRAMS, ROOT, Jobmeter, Mpi, missing, need, need_root
from namespaces import Mounts
from trees import Tree


def pytest_configure():
    # What nohup or a background shell ignores would stay ignored in every job that a test starts.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGTSTP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture
def jm(tmp_path, tmp_path_factory):
    jobmeter = Jobmeter(tmp_path)
    # The recorder has no standard error, so what a sanitizer finds there would go unseen.
    logs = tmp_path_factory.mktemp("sanitizers")
    if BUILD.name in ("asan", "tsan"):
        jobmeter.env |= {
            f"{name}_OPTIONS": f"log_path={logs}/log" for name in ("ASAN", "UBSAN", "TSAN")
        }
    yield jobmeter
    assert [log.read_text() for log in logs.iterdir() if log.stat().st_size] == []


def _starter(kind, jm):
    with contextlib.ExitStack() as started:
        yield lambda *args, **options: started.enter_context(
            contextlib.closing(kind(jm, *args, **options))
        ).start()


@pytest.fixture
def serve(jm):
    """serve(*flags) starts a daemon on the test's folders."""
    yield from _starter(Daemon, jm)


@pytest.fixture
def peer(jm):
    """peer(program, *args) starts another maker's server."""
    yield from _starter(Peer, jm)


@pytest.fixture
def tree(jm):
    with contextlib.closing(Tree(jm)) as made:
        yield made


@pytest.fixture
def mounts(jm):
    need_root()
    namespace = Mounts(jm)
    yield namespace
    namespace.close()


@pytest.fixture
def exporter():
    """exporter(body) starts one."""
    with contextlib.ExitStack() as started:
        yield lambda *args: started.enter_context(contextlib.closing(Exporter(*args)))


@pytest.fixture(scope="session")
def rsa_key(tmp_path_factory):
    path = tmp_path_factory.mktemp("rsa") / "key.pem"
    openssl("genpkey", "-algorithm", "RSA", "-out", path).check_returncode()
    return path


@pytest.fixture
def google(jm, rsa_key):
    """A stand-in for Cloud Monitoring, whose `tokens` is one for the token service."""
    with (
        contextlib.closing(GoogleTokens(jm.folder, rsa_key)) as tokens,
        contextlib.closing(Google(tokens)) as monitoring,
    ):
        yield monitoring


@pytest.fixture
def dynatrace():
    """dynatrace() starts a stand-in for a OneAgent, and dynatrace(token) one for the API."""
    with contextlib.ExitStack() as started:
        yield lambda *args: started.enter_context(contextlib.closing(Dynatrace(*args)))


@pytest.fixture(scope="session")
def nvml_library(tmp_path_factory):
    return build_library(tmp_path_factory.mktemp("nvml"))


@pytest.fixture
def nvml(jm, nvml_library):
    """A stand-in for NVIDIA's library, which all that the test starts will load."""
    if not CAPTURES.exists():
        missing(CAPTURES)
    stand_in = Nvml(jm.folder / "nvml", nvml_library)
    jm.env |= stand_in.env
    return stand_in


@pytest.fixture(params=["openmpi", "mpich"])
def mpi(request):
    return Mpi(request.param)


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    """Compiles a file of tests/programs, once for each compiler and set of flags."""
    built = {}

    def build(source, *flags, compiler="cc", client=False):
        key = (source, flags, compiler, client)
        if key not in built:
            folder = tmp_path_factory.mktemp("program")
            path = folder / (PROGRAMS / source).stem
            link = [f"-I{ROOT}/include", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-ljobmeter"]
            command = [need(compiler), "-O2", "-g", "-D_GNU_SOURCE", "-pthread", "-o", path]
            command += [PROGRAMS / source, *flags, *(link if client else [])]
            subprocess.run(command, check=True, cwd=folder)
            built[key] = path
        return built[key]

    return build
