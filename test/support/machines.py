"""Simulated machines: energy counters and sensors in the real /sys layout, in private mounts.

    machine = machines.server(metrihost)
    report = metrihost.record("-e", "energy", "--", *machine.consume({"package-0": 100}, 0.2),
                              before=machine.before)

metrihost rightly calls a total invalid if one of its counters never moves, or if a CPU's counter
runs more than 500 J ahead of 1500 W. `server(metrihost, sockets=1, dram=False)` has one counter.
"""
import contextlib
import os
import pathlib
import subprocess
import tempfile

from harness import OWN_MOUNTS

INTEL, AMD, HYGON = "GenuineIntel", "AuthenticAMD", "HygonGenuine"
# max_energy_range_uj of most Intel zones, of AMD's, of server DRAM and of server psys.
INTEL_RANGE, AMD_RANGE, DRAM_RANGE = 262143328850, 65532610987, 65712999613
PSYS_RANGE = 4294967295000000

PMU_TYPES = {"power": 4001, "power_core": 4002}
PMU_EVENTS = {"energy-cores": 1, "energy-pkg": 2, "energy-ram": 3, "energy-gpu": 4,
              "energy-psys": 5, "energy-core": 1}
# What the real machine has under these names must not show through.
HIDDEN = {"powercap", "hwmon", "kfd", "power_supply", "cray", *PMU_TYPES}


def write_files(folder, **contents):
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o777)
    for name, content in contents.items():
        if content is not None:
            (folder / name).write_text(f"{content}\n")


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(os.path.relpath(target, path.parent))


class Machine:
    """One that has no counters yet, like a VM. `clock_offset` is in whole seconds."""

    def __init__(self, metrihost, vendor=INTEL, model=0x55, hostname=None, clock_offset=None):
        self.metrihost = metrihost
        self.hostname = hostname
        self.clock_offset = clock_offset
        self.root = pathlib.Path(tempfile.mkdtemp(prefix="machine-", dir=metrihost.folder))
        self.sys = self.root / "sys"
        self.counters = {}  # a file of microjoules for each domain
        self.environment = {}
        self._zones = {}
        write_files(self.root, cpuinfo=(
            f"processor\t: 0\nvendor_id\t: {vendor}\ncpu family\t: {6 if vendor == INTEL else 23}"
            f"\nmodel\t\t: {model}\nmodel name\t: Simulated CPU\n"))

    def zone(self, zone, name, range_uj=INTEL_RANGE, start_uj=1000000, domain=None):
        """Adds a powercap zone such as "intel-rapl:0:1", after its parent; returns its folder."""
        parent_zone = zone.rpartition(":")[0]
        if ":" not in parent_zone and parent_zone not in self._zones:
            self._add_zone(parent_zone, self.sys / "devices/virtual/powercap", None)
        parent, parent_domain = self._zones[parent_zone]
        if not domain:
            route = "mmio/" if parent_zone.endswith("-mmio") else ""
            domain = f"{parent_domain}/{name}" if parent_domain else route + name
        folder = self._add_zone(zone, parent, domain)
        write_files(folder, name=name, energy_uj=start_uj, max_energy_range_uj=range_uj)
        link(folder / "device", parent)
        self.counters[domain] = folder / "energy_uj"
        return folder

    def _add_zone(self, zone, parent, domain):
        folder = parent / zone
        write_files(folder, enabled=0)
        link(self.sys / "class/powercap" / zone, folder)
        link(folder / "subsystem", self.sys / "class/powercap")
        self._zones[zone] = folder, domain
        return folder

    def cpu(self, number, package=0, die=0, core=0, khz=None):
        folder = self.sys / f"devices/system/cpu/cpu{number}"
        write_files(folder / "topology", physical_package_id=package, die_id=die, core_id=core)
        if khz:
            write_files(folder / "cpufreq", scaling_cur_freq=khz)

    def pmu(self, cpus, events, name="power"):
        """Adds a perf PMU, and a counter "EVENT@CPU" for each event and CPU."""
        folder = self.sys / "bus/event_source/devices" / name
        write_files(folder, type=PMU_TYPES[name], cpumask=",".join(map(str, cpus)))
        for event in events:
            write_files(folder / "events", **{
                event: f"event={PMU_EVENTS[event]:#04x}", f"{event}.unit": "Joules",
                f"{event}.scale": "2.3283064365386962890625e-10"})
            for cpu in cpus:
                counter = f"{PMU_TYPES[name]}-{PMU_EVENTS[event]}-{cpu}"
                write_files(self.root / "pmu", **{counter: 0})
                self.counters[f"{event}@{cpu}"] = self.root / "pmu" / counter
        self.environment.update(MOCK_POWER_PMU=self.root / "pmu",
                                LD_PRELOAD=self.metrihost.mock("power_pmu"))

    def hwmon(self, chip, device=None, **files):
        """Adds a sensor chip with these files; returns its folder."""
        number = len(list(self.sys.glob("class/hwmon/*")))
        parent = self.sys / "devices/virtual/platform" / (device or f"{chip}.{number}")
        folder = parent / f"hwmon/hwmon{number}"
        write_files(folder, name=chip, **files)
        link(folder / "device", parent)
        link(self.sys / "class/hwmon" / folder.name, folder)
        return folder

    def gpu(self, **files):
        """Adds a GPU to the mock NVML, which reads these files; None is "not supported"."""
        name = f"gpu{len(list(self.root.glob('nvml/gpu*')))}"
        folder = self.root / "nvml" / name
        write_files(folder, **{
            "energy_uj": 5000000000, "power_mw": 75000, "utilization": 40, "memory_bytes": 1 << 30,
            "memory_utilization": 10, "sm_mhz": 1980, "memory_mhz": 2619, "celsius": 45, **files})
        if name == "gpu0":
            link(folder.parent / "libnvidia-ml.so.1", self.metrihost.mock("nvidia-ml"))
        self.environment.update(MOCK_NVML=folder.parent, LD_LIBRARY_PATH=folder.parent)
        self.counters[name] = folder / "energy_uj"
        return folder

    def amdgpu(self, bus, watts, pci_id=0x740f, **files):
        """Adds an AMD GPU's chip, and its node after the earlier ones in KFD's topology."""
        nodes = self.sys / "class/kfd/kfd/topology/nodes"
        write_files(nodes / "0", properties="cpu_cores_count 8\nsimd_count 0")
        write_files(nodes / str(len(os.listdir(nodes))), properties=(
            f"cpu_cores_count 0\nsimd_count 416\nlocation_id {bus << 8}\ndomain 0\n"
            f"unique_id {0xabc0000000000000 + bus}"))
        folder = self.hwmon("amdgpu", f"0000:{bus:02x}:00.0", **files,
                            power1_average=None if watts is None else watts * 10**6)
        write_files(folder / "device", device=hex(pci_id))
        return folder

    def cray(self, **joules):
        """Adds HPE Cray's pm_counters, by the names of their files; returns their folder."""
        folder = self.sys / "cray/pm_counters"
        write_files(folder, raw_scan_hz=10, **{
            name: f"{amount} J 1798911001000000 us" for name, amount in joules.items()})
        return folder

    def jetson(self, **watts):
        """Adds an ina3221 chip with up to three rails, by their labels."""
        files = {"in7_label": "sum of shunt voltages", "in7_input": 4000, "curr4_input": 9000}
        for channel, (label, power) in enumerate(watts.items(), 1):
            files |= {f"in{channel}_label": label, f"in{channel}_input": 5000,
                      f"curr{channel}_input": round(power * 200)}
        return self.hwmon("ina3221", **files)

    def power_supply(self, name, **files):
        """Adds a battery or a charger; returns its folder."""
        write_files(self.sys / "class/power_supply" / name, **files)
        return self.sys / "class/power_supply" / name

    def consume(self, joules, seconds=0):
        """A command that adds exactly these joules, by domain, evenly over `seconds`."""
        command = [self.metrihost.target("consume"), seconds]
        for domain, amount in joules.items():
            command += [self.counters[domain], round(amount * 1e6)]
        return [str(word) for word in command]

    def advance(self, joules, seconds=0):
        subprocess.run(self.consume(joules, seconds), check=True)

    @contextlib.contextmanager
    def drawing(self, watts):
        """Keeps domains at these watts, on top of what else advances them."""
        seconds = 300
        joules = {domain: power * seconds for domain, power in watts.items()}
        with subprocess.Popen(self.consume(joules, seconds)) as process:
            try:
                yield
            finally:
                process.kill()

    @property
    def before(self):
        """Put before a command line to run it on this machine; AS_USER may follow."""
        words, script = [*OWN_MOUNTS], f'mount --all --no-mtab --fstab "{self._write_mounts()}"'
        if self.hostname:
            words.append("--uts")
            script += f" && hostname {self.hostname}"
        if self.clock_offset is not None:
            words += ["--time", "--fork", f"--monotonic={self.clock_offset}",
                      f"--boottime={self.clock_offset}"]
        words += ["sh", "-c", script + ' && exec "$@"', "machine"]
        if self.environment:
            words += ["env", *(f"{name}={value}" for name, value in self.environment.items())]
        return words

    def _write_mounts(self):
        """Nothing can be added to sysfs, so whole folders are covered, with links to the rest."""
        real = self.root / "real-sys"
        real.mkdir(exist_ok=True)
        covered = ["class", "devices/virtual", "bus/event_source/devices"]
        if (self.sys / "devices/system/cpu").exists():
            covered.append("devices/system/cpu")
        for folder in covered:
            (self.sys / folder).mkdir(parents=True, exist_ok=True)
            for name in set(os.listdir(f"/sys/{folder}")) - HIDDEN:
                if not os.path.lexists(self.sys / folder / name):
                    (self.sys / folder / name).symlink_to(real / folder / name)
        if (self.sys / "cray").exists():
            covered = [""]
            for folder in "bus/event_source", "bus", "devices/system", "devices", "":
                (self.sys / folder).mkdir(exist_ok=True)
                for name in set(os.listdir(f"/sys/{folder}")) - set(os.listdir(self.sys / folder)):
                    (self.sys / folder / name).symlink_to(real / folder / name)
        mounts = [f"/sys {real} none rbind,rprivate",
                  f"{self.root}/cpuinfo /proc/cpuinfo none bind",
                  *(f"{self.sys / folder} /sys/{folder} none bind" for folder in covered)]
        if os.path.exists("/dev/nvidiactl"):
            mounts.append("/dev/null /dev/nvidiactl none bind")
        with tempfile.NamedTemporaryFile("w", dir=self.root, prefix="fstab-", delete=False) as file:
            file.write("\n".join(mounts) + "\n")
        return file.name


def server(metrihost, sockets=2, dram=True, **options):
    """package-N and package-N/dram."""
    machine = Machine(metrihost, **options)
    for socket in range(sockets):
        machine.zone(f"intel-rapl:{socket:x}", f"package-{socket}")
        if dram:
            machine.zone(f"intel-rapl:{socket:x}:0", "dram", DRAM_RANGE)
    return machine


def laptop(metrihost, **options):
    """package-0 with its core, uncore and dram; psys; and mmio/package-0, a second route."""
    machine = Machine(metrihost, model=0x8E, **options)
    machine.zone("intel-rapl:0", "package-0")
    for index, name in enumerate(["core", "uncore", "dram"]):
        machine.zone(f"intel-rapl:0:{index}", name)
    machine.zone("intel-rapl:1", "psys")
    machine.zone("intel-rapl-mmio:0", "package-0")
    return machine


def two_dies(metrihost, vendor, **options):
    """package-0-die-0 and package-0-die-1."""
    machine = Machine(metrihost, vendor, **options)
    for die in range(2):
        machine.zone(f"intel-rapl:{die}", f"package-0-die-{die}",
                     INTEL_RANGE if vendor == INTEL else AMD_RANGE)
    return machine
