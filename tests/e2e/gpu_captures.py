"""Turns what nvidia-smi printed on real GPUs into GPUs for the stand-in."""

import re
from xml.etree import ElementTree

from gpus import MIB, ROOT, Gpu, Process

CAPTURES = ROOT.parent / "shared" / "public" / "gpu"
H100, H200_MIG = "h100-80gb-hbm3_590.48.01/idle", "h200-mig_590.48.01/load"
UNITS = {"MiB": MIB, "%": 0.01, "MHz": 1e6, "W": 1, "C": 1, "KB/s": 1024, "": 1}

# A series: its column of --query-gpu, and where the XML of one driver or another has it.
SOURCES = {
    "memory_total_bytes": ("memory.total", "fb_memory_usage/total"),
    "memory_used_bytes": ("memory.used", "fb_memory_usage/used"),
    "memory_reserved_bytes": ("memory.reserved", "fb_memory_usage/reserved"),
    "utilization_ratio": ("utilization.gpu", "utilization/gpu_util"),
    "memory_controller_ratio": ("utilization.memory", "utilization/memory_util"),
    "encoder_ratio": ("utilization.encoder", "utilization/encoder_util"),
    "decoder_ratio": ("utilization.decoder", "utilization/decoder_util"),
    "clock_hertz": ("clocks.current.sm", "clocks/sm_clock"),
    "clock_max_hertz": ("clocks.max.sm", "max_clocks/sm_clock"),
    "memory_clock_hertz": ("clocks.current.memory", "clocks/mem_clock"),
    "power_watts": ("power.draw", "*/power_draw", "gpu_power_readings/average_power_draw"),
    "power_limit_watts": (
        "enforced.power.limit",
        "*/enforced_power_limit",
        "*/current_power_limit",
    ),
    "temperature_celsius": ("temperature.gpu", "temperature/gpu_temp"),
    "memory_temperature_celsius": ("temperature.memory", "temperature/memory_temp"),
    "row_remap_pending": ("remapped_rows.pending", "*/remapped_row_pending"),
    "row_remap_failed": ("remapped_rows.failure", "*/remapped_row_failure"),
    "corrected_remapped_rows_total": ("remapped_rows.correctable", "*/remapped_row_corr"),
    "uncorrected_remapped_rows_total": ("remapped_rows.uncorrectable", "*/remapped_row_unc"),
    "ecc_corrected_errors_total": (
        "ecc.errors.corrected.volatile.total",
        "ecc_errors/volatile/single_bit/total",
    ),
    "ecc_uncorrected_errors_total": (
        "ecc.errors.uncorrected.volatile.total",
        "ecc_errors/volatile/double_bit/total",
    ),
    "pcie_replays_total": ("Replays Since Reset", "pci/replay_counter"),
    "pcie_sent_bytes_per_second": ("Tx Throughput", "pci/tx_util"),
    "pcie_received_bytes_per_second": ("Rx Throughput", "pci/rx_util"),
}
REASONS = [
    "gpu_idle",
    "applications_clocks_setting",
    "sw_power_cap",
    "hw_slowdown",
    "sync_boost",
    "sw_thermal_slowdown",
    "hw_thermal_slowdown",
    "hw_power_brake_slowdown",
    "display_clocks_setting",
]


def names():
    tables = sorted(CAPTURES.glob("nvidia-smi/*/*-gpu.csv"))
    documents = sorted(CAPTURES.glob("nvidia-xml/*.xml"))
    return [f"{p.parent.name}/{p.name[:4]}" for p in tables] + [p.name for p in documents]


def capture(name):
    """One of names()."""
    if name.endswith(".xml"):
        return from_xml((CAPTURES / "nvidia-xml" / name).read_text())[0]
    return _from_table(CAPTURES / "nvidia-smi" / name)


def _number(text):
    found = re.fullmatch(r"([\d.]+) ?(\S*)", {"Yes": "1", "No": "0"}.get(text, text or ""))
    return found and float(found[1]) * UNITS[found[2]]


def _known(pairs):
    return {name: number for name, text in pairs if (number := _number(text)) is not None}


def _process(pid, kind, memory, utilization=0):
    size = _number(memory)
    return Process(int(pid), size and int(size), utilization, kind)


def _blocks(text, first_line):
    """The "key : value" lines of `nvidia-smi -q`, the first of each key from each such line on."""
    for block in re.split(rf"(?m)^(?= *{first_line})", text)[1:]:
        yield dict(reversed(re.findall(r"(?m)^ *(\S.*?) +: (.*)$", block)))


def _from_table(stem):
    def read(what):
        return stem.with_name(f"{stem.name}-{what}").read_text()

    header, row = (line.split(", ") for line in read("gpu.csv").splitlines())
    query = read("query.txt")
    columns = next(_blocks(query, "Timestamp"))
    columns |= {name.split(" [")[0]: value for name, value in zip(header, row, strict=True)}
    values = _known((name, columns.get(source[0])) for name, source in SOURCES.items())
    gpu = Gpu(columns["name"], values, columns["driver_version"], columns["CUDA Version"][:4])
    gpu.throttles = int(columns["clocks_event_reasons.active"], 16)
    profiles = re.findall(r"MIG (\S+) +Device", (stem.parent / "list.txt").read_text())
    homes = {}
    for profile, block in zip(profiles, _blocks(query, "MIG Device"), strict=True):
        memory = _known(
            (f"memory_{k.lower()}_bytes", block[k]) for k in ("Total", "Reserved", "Used")
        )
        instance = Gpu(f"{gpu.name} MIG {profile}", memory, instance=int(block["GPU Instance ID"]))
        homes[block["GPU Instance ID"], block["Compute Instance ID"]] = instance
        gpu.instances.append(instance)
    rows = [line.split() for line in read("pmon.txt").splitlines()]
    busy = {row[1]: int(row[3]) / 100 for row in rows if row[3].isdigit()}
    for block in _blocks(query, "GPU instance ID"):
        home = homes.get((block["GPU instance ID"], block["Compute instance ID"]), gpu)
        pid = block["Process ID"]
        home.processes.append(
            _process(pid, block["Type"], block["Used GPU Memory"], busy.get(pid, 0))
        )
    return gpu


def _xml_values(element):
    values = _known(
        (name, found.text)
        for name, (_, *paths) in SOURCES.items()
        for path in paths
        for found in element.findall(path)[:1]
    )
    counts = _known((each.tag, each.text) for each in element.findall("ecc_errors/volatile/*"))
    for tag, count in counts.items():
        name = f"ecc_{'un' * ('uncorrectable' in tag)}corrected_errors_total"
        values[name] = values.get(name, 0) + count
    return values


def from_xml(text, keep_uuids=False):
    """The GPUs in the output of `nvidia-smi -q -x`. The captures' UUIDs are all the same."""
    root = ElementTree.fromstring(text)
    gpus = [_xml_gpu(root, element) for element in root.findall("gpu")]
    for gpu, element in zip(gpus, root.findall("gpu")):
        gpu.uuid = element.findtext("uuid") if keep_uuids else ""
    return gpus


def _xml_gpu(root, element):
    gpu = Gpu(element.findtext("product_name"), _xml_values(element))
    gpu.driver, gpu.cuda = root.findtext("driver_version"), root.findtext("cuda_version")
    states = {each.tag.partition("_reason_")[2]: each.text for each in element.iter()}
    if states.get("gpu_idle") in ("Active", "Not Active"):
        gpu.throttles = sum(1 << i for i, why in enumerate(REASONS) if states.get(why) == "Active")
    for each in element.iter("mig_device"):
        instance = int(each.findtext("gpu_instance_id"))
        gpu.instances.append(Gpu(f"{gpu.name} MIG", _xml_values(each), instance=instance))
    for each in element.iter("process_info"):
        homes = (i for i in gpu.instances if str(i.instance) == each.findtext("gpu_instance_id"))
        process = _process(*map(each.findtext, ("pid", "type", "used_memory")))
        next(homes, gpu).processes.append(process)
    return gpu
