"""Each package, used on a bare Debian that has MPI and Python but no compiler."""

import json
import re
import subprocess
import tarfile
import zipfile

import pytest
from harness import BUILD, PROGRAMS, missing, need

pytestmark = pytest.mark.timeout(900)

MPIRUN = "mpirun --oversubscribe --mca btl self,vader --mca oob_tcp_if_include lo -np 2"
SERVE = """
echo 'period: 0.2' >serve.yaml
jobmeter serve --config serve.yaml 2>serve.log &
until grep -q listening serve.log; do kill -0 $!; sleep 0.1; done
python3 -c '
from urllib.request import urlopen
for path in ("", "api/v1/jobs", "api/v1/problems"):
    print(urlopen("http://127.0.0.1:1337/" + path).read().decode())'
cat serve.log
"""
COUNT = "import jobmeter; jobmeter.counter('n_total').add(2)"
READ = "import jobmeter; print(jobmeter.report()['counters']['n_total'])"


def package(pattern):
    return next((BUILD / "dist").glob(pattern), None) or missing(f"build/dist/{pattern}")


@pytest.fixture(scope="module")
def debian(bare, tmp_path_factory):
    job = tmp_path_factory.mktemp("job") / "ranks"
    source = PROGRAMS.parents[1] / "bench/programs/ranks.c"
    subprocess.run([need("mpicc.openmpi"), "-D_GNU_SOURCE", "-o", job, source], check=True)
    debian = bare()
    debian.install("openmpi-bin", "python3-venv")
    debian.put(job)
    return debian


def use(debian, settings=":"):
    """As an ordinary user, whose shell has these settings."""

    def sh(script):
        return debian.sh(f"{settings}; {script}", user="user")

    sh("rm -rf .local/state")
    sh(f"jobmeter run -j first -e io -- {MPIRUN} /tmp/ranks steps=10")
    report = json.loads(sh("jobmeter report --json"))
    assert report["counters"]['jobmeter_mpi_calls_total{function="MPI_Init"}'] == 2
    assert "jobmeter_io_" in str(report["counters"])

    served = sh(SERVE)
    assert "<script" in served and '"first"' in served and "install it" not in served
    sh("seq 200 | awk '{ print $1 \",\" ($1 % 10 == 0) }' >beat.csv")
    assert json.loads(sh("jobmeter period beat.csv --json"))["period_seconds"] == pytest.approx(10)
    sh("seq 9 | awk '{ print \"n=\" $1, 1700000000 + $1 }' >log")
    found = sh(r"jobmeter goodput log --json --pattern 'n=(\d+) (?<time>\S+)'")
    assert json.loads(found)["ideal_step_seconds"] == 1
    sh(f'jobmeter run -e goodput -- python3 -c "{COUNT}"')
    assert sh(f'python3 -c "{READ}"') == "2\n"


def test_the_tarball_works_wherever_it_is_moved(debian):
    debian.put(tarball := package("*.tar.gz"))
    debian.sh(f"tar xf /tmp/{tarball.name}; mv jobmeter-* moved", user="user")
    use(debian, "export PATH=~/moved/bin:$PATH PYTHONPATH=~/moved/lib/jobmeter/python")


def test_the_wheel_needs_no_compiler(debian):
    debian.put(wheel := package("*.whl"))
    debian.sh("! command -v cc node cmake")
    debian.sh(f"python3 -m venv env; env/bin/pip install --no-index /tmp/{wheel.name}", user="user")
    use(debian, ". env/bin/activate")


def test_the_deb_brings_all_that_it_needs_and_leaves_nothing(debian):
    debian.put(deb := package("*.deb"))
    debian.install(f"/tmp/{deb.name}", "man-db", "fish", "zsh")
    use(debian)
    assert "ExecStart=jobmeter serve" in debian.sh("cat /lib/systemd/system/jobmeter.service")
    page = debian.sh("MANWIDTH=200 man --warnings jobmeter-run 2>&1")
    assert re.search(r"--hang-after DURATION\s+call it a hang", page) and "warning" not in page
    bash = ". /usr/share/bash-completion/completions/jobmeter; COMP_WORDS=(jobmeter run --on-)"
    assert debian.sh(f"{bash}; COMP_CWORD=2; _jobmeter; echo $COMPREPLY") == "--on-hang\n"
    assert debian.sh("fish -c 'complete -C \"jobmeter run --on-\"'") == "--on-hang\n"
    assert debian.sh("fish -c 'complete -C \"jobmeter dia\"'").startswith("diagnose\tName the")
    zsh = "compadd() { print -l -- $@; }; words=(jobmeter run --on-) CURRENT=3 PREFIX=--on-"
    zsh += "; . /usr/share/zsh/vendor-completions/_jobmeter"
    assert "--on-hang" in debian.sh(f"zsh -c '{zsh}'").split()

    debian.sh("python3 -c 'import jobmeter'; dpkg --purge jobmeter")
    assert debian.sh("find /usr /etc -iname '*jobmeter*'") == ""


def contents(path):
    if path.suffix == ".whl":
        with zipfile.ZipFile(path) as wheel:
            return {name: wheel.read(name) for name in wheel.namelist()}
    with tarfile.open(path) as tar:
        return {each.name: tar.extractfile(each).read() for each in tar if each.isfile()}


@pytest.mark.parametrize("pattern", ["*.whl", "*.tar.gz"])
def test_nothing_needs_more_than_glibc_2_28(pattern, tmp_path):
    programs = {k: v for k, v in contents(package(pattern)).items() if v.startswith(b"\x7fELF")}
    assert any(name.endswith("libjobmeter-mpi.so") for name in programs)
    for name, program in programs.items():
        (tmp_path / "elf").write_bytes(program)
        headers = subprocess.check_output([need("objdump"), "-p", tmp_path / "elf"], text=True)
        needs = re.findall(r"\bGLIBC_(\S+)", headers.partition("Version References")[2])
        assert [v for v in needs if not re.fullmatch(r"2\.(1?\d|2[0-8])(\.\d+)?", v)] == [], name
        assert not re.search(r"R(UN)?PATH +(\S*:)?/", headers), name
