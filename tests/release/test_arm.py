"""A build for aarch64, run under QEMU."""

import json
import os
import subprocess

import pytest
from harness import BUILD, ROOT, Jobmeter, need

pytestmark = pytest.mark.timeout(1200)


def test_it_cross_compiles_and_counts(arm_root, tmp_path):
    build, compiler = BUILD / "arm64", need("aarch64-linux-gnu-gcc")
    settings = {
        "CMAKE_SYSTEM_NAME": "Linux",
        "CMAKE_SYSTEM_PROCESSOR": "aarch64",
        "CMAKE_C_COMPILER": compiler,
        "CMAKE_SYSROOT": arm_root,
        "CMAKE_C_FLAGS_RELWITHDEBINFO": "-O2",
        "JOBMETER_WERROR": "ON",
        "JOBMETER_WEB": "OFF",
        "CMAKE_DISABLE_FIND_PACKAGE_Python3": "ON",
    }
    env = os.environ | {
        "PKG_CONFIG_SYSROOT_DIR": str(arm_root),
        "PKG_CONFIG_LIBDIR": f"{arm_root}/usr/lib/aarch64-linux-gnu/pkgconfig",
    }
    flags = [f"-D{name}={value}" for name, value in settings.items()]
    subprocess.run(["cmake", "-S", ROOT, "-B", build, *flags], env=env, check=True)
    subprocess.run(["cmake", "--build", build, "-j", str(os.cpu_count())], check=True)

    jm, qemu = Jobmeter(tmp_path), [need("qemu-aarch64"), "-L", arm_root]
    link = [f"-I{ROOT}/include", f"-L{build}", f"-Wl,-rpath,{build}", "-ljobmeter"]
    jm.execute(compiler, "-o", "counters", ROOT / "examples/counters.c", *link)
    preload = f"LD_PRELOAD={build}/libjobmeter-mpi.so:{build}/libjobmeter-io.so"
    report = jm.measure(*qemu, "-E", preload, "./counters", flags=["-e", "none"])
    own = {key: value for key, value in report["counters"].items() if "jobmeter_" not in key}
    assert own and all(value > 0 for value in own.values())

    read = json.loads(jm.execute(*qemu, build / "jobmeter", "report", "--json").stdout)
    assert read["counters"] == jm.report()["counters"]
