"""scripts/check-gpu, with stand-ins for NVML, CUDA and nvidia-smi."""

import shutil
import sys
import time
from xml.etree import ElementTree

import processes
import pytest
from gpu_captures import CAPTURES, capture
from gpus import MIB
from harness import JOBMETER, ROOT, ml_python

CHECK = [ROOT / "scripts/check-gpu", "--jobmeter", JOBMETER, "--seconds", "3", "--memory", "300"]
CAPTURE = "rtx-4000-sff-ada-v13.xml"
SMI = """#!/bin/sh
case $1 in
-L) echo "GPU 0: {name} (UUID: {uuid})" ;;
-q) cat {xml} ;;
nvlink) printf '\\t Link %d: Data Tx: 2048 KiB\\n\\t Link %d: Data Rx: 51200 KiB\\n' 0 0 1 1 ;;
dmon) printf '# gpu pwr gtemp mtemp gract smutil mmaact dram\\n 0 9 40 - - 50 25 -\\n' ;;
esac
"""


class Machine:
    """Makes the stand-in for NVML, and the capture that nvidia-smi prints, follow the load."""

    def __init__(self, jm, nvml, program):
        self.jm, self.nvml = jm, nvml
        self.gpu = capture(CAPTURE)
        self.gpu.processes.clear()
        self.gpu.values |= {"sm_active_ratio": 0.5, "tensor_active_ratio": 0.25}
        self.gpu.values |= {
            "nvlink_sent_bytes_total": 4 * MIB,
            "nvlink_received_bytes_total": 100 * MIB,
        }
        nvml.show(self.gpu)
        self.xml, self.kernels, smi = (nvml.folder / n for n in ("xml", "kernels", "nvidia-smi"))
        smi.write_text(SMI.format(name=self.gpu.name, uuid=self.gpu.uuid, xml=self.xml))
        smi.chmod(0o755)
        shutil.copy(program("gpu/cuda.c", "-shared", "-fPIC"), nvml.folder / "libcuda.so.1")
        jm.env |= {
            "PATH": f"{nvml.folder}:{jm.env['PATH']}",
            "OMP_NUM_THREADS": "1",
            "LD_LIBRARY_PATH": str(nvml.folder),
            "CUDA_STANDIN_UUID": self.gpu.uuid[4:].replace("-", ""),
            "CUDA_STANDIN_LOG": str(self.kernels),
        }
        self.write()

    def write(self):
        document = ElementTree.parse(CAPTURES / "nvidia-xml" / CAPTURE)
        gpu, values = document.find("gpu"), self.gpu.values
        gpu.find("uuid").text = self.gpu.uuid
        gpu.find("utilization/gpu_util").text = f"{values['utilization_ratio'] * 100:.0f} %"
        gpu.find("fb_memory_usage/used").text = f"{values['memory_used_bytes'] / MIB:.0f} MiB"
        gpu.find("processes").clear()
        for each in self.gpu.processes:
            entry = f"<pid>{each.pid}</pid><type>C</type>"
            entry += f"<used_memory>{each.memory // MIB} MiB</used_memory>"
            gpu.find("processes").append(ElementTree.XML(f"<process_info>{entry}</process_info>"))
        document.write(self.xml.with_name("next"))
        self.xml.with_name("next").replace(self.xml)
        self.nvml.write()

    def follow(self, busy):
        if words := self.kernels.exists() and self.kernels.read_text().split():
            pid, memory = map(int, words[:2])
            working = time.time() - self.kernels.stat().st_mtime < 0.2
            self.gpu.load(pid, busy * working, memory + 200 * MIB)
            if processes.has_ended(pid):
                self.gpu.unload(pid)
            self.write()

    def check(self, *flags, busy=1):
        with (self.jm.folder / "out").open("w+") as out:
            check = self.jm.spawn(*CHECK, *flags, stdout=out, stderr=out)
            while check.poll() is None:
                self.follow(busy)
                time.sleep(0.03)
            out.seek(0)
            return check.returncode, out.read()


@pytest.fixture
def machine(jm, nvml, program):
    return Machine(jm, nvml, program)


def failures(text):
    return {line[7:].split(":")[0] for line in text.splitlines() if line.startswith("  FAIL")}


def test_it_says_when_there_is_no_gpu(jm):
    (jm.folder / "nvidia-smi").write_text("#!/bin/sh\necho No devices were found\nexit 6\n")
    (jm.folder / "nvidia-smi").chmod(0o755)
    done = jm.execute(*CHECK, status=3, env={"PATH": f"{jm.folder}:{jm.env['PATH']}"})
    assert done.stdout == "No GPU: nvidia-smi is missing or lists none. Nothing was checked.\n"


@pytest.mark.slow
@pytest.mark.uninstrumented
def test_it_passes_when_all_agrees(machine):
    status, text = machine.check("--python", ml_python(), "--torch-device", "cpu")
    assert (status, failures(text)) == (0, set()), text
    compared = ("power_watts", "sm_active_ratio", "nvlink_sent", "process_memory", "energy_joules")
    for what in (*compared, "used_seconds", "peak_memory", "seconds of compute"):
        assert f"  ok   {what}" in text
    assert text.endswith("driver 595.84, with -e torch on cpu\n")


@pytest.mark.slow
@pytest.mark.uninstrumented
def test_it_names_each_value_that_differs(machine):
    machine.gpu.values["temperature_celsius"] += 10
    machine.gpu.values["memory_temperature_celsius"] = 40
    del machine.gpu.values["clock_hertz"]
    machine.write()
    status, text = machine.check("--python", sys.executable, busy=0)
    wrong = {"temperature_celsius", "memory_temperature_celsius", "clock_hertz", "used_seconds"}
    assert status == 1 and failures(text) >= wrong and "power_watts" not in failures(text), text
    assert "-e torch: not checked" in text and text.splitlines()[-1].startswith("FAILED")


def test_a_load_that_cannot_run_is_a_failure(machine):
    status, text = machine.check("--memory", "100000")
    assert status == 1 and "cuMemAlloc_v2 failed with CUDA error 2" in text
