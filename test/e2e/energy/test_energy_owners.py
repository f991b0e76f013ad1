"""Whose GPUs are in the total: those that the command, or the ranks of a node, can use."""
import glob
import os
import signal
import subprocess

import pytest

import machines
from energy_checks import assert_total, domains, marks, measure, needs_another_user, stored
from harness import AS_USER, assert_valid, metrics, problems, wait_until

JOULES = {"package-0": 1, "gpu0": 2, "gpu1": 4, "gpu2": 8, "gpu3": 16}
GPU_IS_LOST = -15


@pytest.fixture
def node(metrihost):
    return machines.server(metrihost, sockets=1, dram=False)


@pytest.fixture
def four(node):
    for _ in range(4):
        node.gpu()
    return node


def in_total(report):
    return {name for name, (_, counts) in domains(report).items() if counts}


@pytest.mark.parametrize("visible, gpus", [
    ("2", [2]), ("3, 0", [0, 3]), ("", []), ("NoDevFiles", []), ("-1", []), ("0,2,-1,1", [0, 2]),
    ("1,7,2", [1]), ("GPU-00000003-5eed,1", [1, 3]), ("GPU-00000002", [2]), ("GPU-0000", []),
    ("MIG-abc1", [1]), ("MIG-GPU-00000002-5eed/1/0", [2])])
def test_the_total_holds_the_gpus_that_cuda_shows(four, visible, gpus):
    report = measure(four, JOULES, seconds=0, env={"CUDA_VISIBLE_DEVICES": visible})
    held = {"package-0", *(f"gpu{gpu}" for gpu in gpus)}
    assert domains(report) == {name: (joules, name in held) for name, joules in JOULES.items()}
    assert_total(report, sum(JOULES[name] for name in held))
    assert "partial" not in marks(four) and not report["problems"]


def test_someone_elses_broken_gpu_leaves_the_total_whole(four):
    four.counters["gpu0"].write_text(f"{GPU_IS_LOST}\n")
    report = measure(four, {"package-0": 1, "gpu2": 8}, env={"CUDA_VISIBLE_DEVICES": "2"})
    assert_total(report, 9)
    assert "partial" not in marks(four)


def test_attaching_goes_by_that_process_and_the_whole_machine_by_none(four):
    hidden = {"CUDA_VISIBLE_DEVICES": "0"}
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE,
                          env={**os.environ, "CUDA_VISIBLE_DEVICES": "3"}) as process:
        report = four.metrihost.record("-e", "energy", "-p", process.pid, "--",
                                       *four.consume(JOULES), before=four.before, env=hidden)
    assert in_total(report) == {"package-0", "gpu3"}
    report = four.metrihost.record("-e", "energy", "-a", "--", *four.consume(JOULES), output="all",
                                   before=four.before, env=hidden)
    assert in_total(report) == set(JOULES)


@pytest.mark.parametrize("order, warns", [("FASTEST_FIRST", True), ("PCI_BUS_ID", False)])
def test_numbers_of_gpus_of_several_models_are_in_doubt(node, order, warns):
    node.gpu()
    node.gpu(model=1)
    report = measure(node, {"package-0": 1, "gpu0": 1, "gpu1": 1},
                     env={"CUDA_VISIBLE_DEVICES": "0", "CUDA_DEVICE_ORDER": order})
    assert ("PCI_BUS_ID" in "".join(problems(report, "warning"))) == warns


def start_rank(machine, rank, size, command, environment, events="energy", user=(), **options):
    return machine.metrihost.start(
        "run", "-o", "job", "-e", events, "--", *command, **options,
        before=[*machine.before, *user],
        env={"METRIHOST_RANK": rank, "METRIHOST_RANKS": size, "METRIHOST_RANKS_ON_NODE": size,
             **environment})


def run_job(machine, environments, joules, events="energy", user=()):
    """The ranks join in turn. The joules are used once all but the last have ended."""
    ranks = []
    for rank, environment in enumerate(environments):
        ranks.append(start_rank(machine, rank, len(environments), ["sh", "-c", "echo; exec cat"],
                                environment, events, user, stdin=subprocess.PIPE))
        assert ranks[-1].stdout.readline(), ranks[-1].stderr.read()
    for rank in ranks:
        if rank is ranks[-1]:
            machine.advance(joules)
        printed = rank.communicate()[1]
        assert rank.returncode == 0, printed
    [folder] = machine.metrihost.folder.glob("job/node-*")
    assert_valid(folder)
    return machine.metrihost.report("job")


def processes_with(variable):
    found = subprocess.run(["grep", "-lsxzF", variable, *glob.glob("/proc/[0-9]*/environ")],
                           capture_output=True, text=True).stdout
    return [int(path.split("/")[2]) for path in found.split()]


def cgroup(gpus, visible="0"):
    return {"MOCK_NVML_CGROUP": gpus, "CUDA_VISIBLE_DEVICES": visible}


@pytest.mark.parametrize("environments, joules", [
    ([cgroup(gpu) for gpu in "2031"], [2, 4, 8, 16]),
    ([cgroup(gpu) for gpu in "1313"], [4, 16]),
    ([cgroup("01", "0,1"), cgroup("12", "0,1")], [2, 4, 8]),
    ([cgroup("0"), cgroup("23", "0"), cgroup("23", "1")], [2, 8, 16]),
    ([cgroup("", ""), cgroup("3")], [16]),
    ([{"CUDA_VISIBLE_DEVICES": gpu} for gpu in "313"], [4, 16]),
    ([{}, {}], [2, 4, 8, 16])])
def test_a_node_counts_each_gpu_of_its_ranks_once(four, environments, joules):
    report = run_job(four, environments, JOULES)
    assert_total(report, 1 + sum(joules))
    assert sorted(used for used, counts in domains(report).values() if counts) == [1, *joules]
    assert report["complete"] and not metrics(report)["energy"]["partial"]


def test_a_node_counts_its_ranks_gpus_when_events_are_added_to_the_defaults(four):
    report = run_job(four, [cgroup("0"), cgroup("3")], JOULES, "+task-clock")
    assert_total(report, 1 + 2 + 16)


def test_each_ranks_gpu_has_its_levels_and_its_uuid(node):
    for celsius in 40, 50, 60:
        node.gpu(celsius=celsius)
    report = run_job(node, [cgroup(gpu) for gpu in "210"], {}, "gpu0/temperature")
    assert {name: metric["max"] for name, metric in metrics(report).items()} == {
        "gpu0/temperature": 60, "gpu1/temperature": 50, "gpu2/temperature": 40}
    [folder] = node.metrihost.folder.glob("job/node-*")
    folder.rename(node.metrihost.folder / "run")
    assert stored(node)[0]["nvml.gpu2"] == "Simulated GPU, GPU-00000000-5eed"


def test_a_ranks_unreadable_gpu_makes_the_nodes_total_partial(four):
    four.counters["gpu1"].write_text(f"{GPU_IS_LOST}\n")
    report = run_job(four, [cgroup("0"), cgroup("1")], {"package-0": 1, "gpu0": 2})
    assert "GPU is lost" in metrics(report)["energy"]["partial"]


def test_a_reader_that_dies_is_a_loss_and_holds_no_rank_up(four):
    ranks = []
    for rank in range(2):
        ranks.append(start_rank(four, rank, 2, ["sh", "-c", "echo; exec cat"],
                                {**cgroup(str(rank)), "MARK": f"{four.root}-{rank}"},
                                stdin=subprocess.PIPE))
        ranks[-1].stdout.readline()
    [reader] = [pid for pid in processes_with(f"MARK={four.root}-1")
                if os.getsid(pid) == pid and "metrihost-reader" in open(f"/proc/{pid}/maps").read()]
    os.kill(reader, signal.SIGKILL)
    four.advance(JOULES)
    for rank in ranks:
        rank.communicate()
    report = four.metrihost.report("job")
    assert "died" in "".join(problems(report, "loss")) and domains(report)["gpu0"] == (2, True)
    assert not report["energy"]["valid"] or metrics(report)["energy"]["partial"]


@needs_another_user
def test_an_ordinary_users_ranks_have_their_gpus_counted(four):
    four.metrihost.folder.chmod(0o777)
    assert_total(run_job(four, [cgroup(gpu) for gpu in "12"], JOULES, user=AS_USER), 13)


def test_no_reader_outlives_its_job(four):
    run_job(four, [{**cgroup(gpu), "MARK": four.root} for gpu in "01"], JOULES)
    wait_until(lambda: not processes_with(f"MARK={four.root}"))


def watts(report):
    """Of the domains in the total but the CPU's, in the order of their names."""
    return [round(domain["mean_watts"]) for domain in report["energy"]["domains"]
            if domain["in_total"] and domain["name"] != "package-0"]


@pytest.mark.parametrize("environment, expected", [
    ({}, [100, 250, 400]), ({"ROCR_VISIBLE_DEVICES": "0"}, [250]),
    ({"ROCR_VISIBLE_DEVICES": ""}, []), ({"HIP_VISIBLE_DEVICES": "1,2"}, [100, 400]),
    ({"CUDA_VISIBLE_DEVICES": "1"}, [100]),
    ({"ROCR_VISIBLE_DEVICES": "2", "CUDA_VISIBLE_DEVICES": "2"}, [400]),
    ({"ROCR_VISIBLE_DEVICES": "2,1", "HIP_VISIBLE_DEVICES": "1"}, [100]),
    ({"ROCR_VISIBLE_DEVICES": "GPU-ABC0000000000033"}, [400])])
def test_the_total_holds_the_amd_gpus_that_rocm_shows(node, environment, expected):
    for bus, power in (0x22, 250), (0x11, 100), (0x33, 400):
        node.amdgpu(bus, power)
    report = measure(node, {"package-0": 1}, env=environment)
    assert watts(report) == expected and len(domains(report)) == 4
    assert_total(report, sum(used for used, counts in domains(report).values() if counts))


def test_amd_gpus_of_every_rank_count(node):
    for bus in 1, 2, 3:
        node.amdgpu(bus, 100 * bus)
    report = run_job(node, [{"ROCR_VISIBLE_DEVICES": gpu} for gpu in "20"], {"package-0": 1})
    assert watts(report) == [100, 300]


def test_an_amd_gpu_outside_the_device_cgroup_stands_apart(node):
    node.amdgpu(1, 100)
    node.amdgpu(2, 200)
    (node.sys / "class/kfd/kfd/topology/nodes/1/properties").unlink()
    assert watts(measure(node, {"package-0": 1}, env={"ROCR_VISIBLE_DEVICES": "0"})) == [200]


def test_the_second_die_of_an_mi250_has_the_cards_power(node):
    for bus, power in enumerate([300, None, 500, None]):
        node.amdgpu(bus, power, pci_id=0x7408)
    assert watts(measure(node, {"package-0": 1}, env={"ROCR_VISIBLE_DEVICES": "3"})) == [500]
    assert "partial" not in marks(node)


def test_an_amd_gpu_without_power_makes_the_total_partial(node):
    node.amdgpu(1, None, temp1_input=40000)
    assert_total(measure(node, {"package-0": 1}), 1)
    assert "amdgpu" in marks(node)["partial"]


def test_an_amd_gpu_that_is_powered_off_is_not_woken(node):
    chip = node.amdgpu(1, 30)
    machines.write_files(chip / "device/power", runtime_status="suspended")
    assert_total(measure(node, {"package-0": 1}), 1)


@pytest.mark.parametrize("environment, expected", [
    ({}, [0, 1]), ({"ZE_AFFINITY_MASK": "1"}, [0]), ({"ZE_AFFINITY_MASK": "2,3"}, [1]),
    ({"ZE_AFFINITY_MASK": "1.0,1.1", "ZE_FLAT_DEVICE_HIERARCHY": "COMPOSITE"}, [1])])
def test_the_total_holds_the_intel_gpus_that_level_zero_shows(node, environment, expected):
    for card in range(2):
        chip = node.hwmon("xe", energy1_input=0, energy1_label="card", energy2_input=0,
                          energy2_label="pkg")
        node.counters[card] = chip / "energy1_input"
        for tile in range(2):
            (chip / f"device/tile{tile}").mkdir()
    report = measure(node, {"package-0": 1, 0: 2, 1: 4}, env=environment)
    assert in_total(report) == {"package-0", *(f"xe-{card}/card" for card in expected)}
    assert_total(report, 1 + sum(2 << card for card in expected))


APUS = [{"in1_label": "vddnb", "in1_input": 900}, {"pci_id": 0x74a0}]


@pytest.mark.parametrize("apu", APUS)
def test_an_apu_is_not_counted_twice_beside_rapl(node, apu):
    node.amdgpu(1, 45, **apu)
    node.amdgpu(2, 250)
    assert watts(measure(node, {"package-0": 1})) == [250]


def test_an_apu_stands_in_for_rapl(metrihost):
    machine = machines.Machine(metrihost)
    machine.amdgpu(1, 45, **APUS[0])
    assert watts(measure(machine, {})) == [45] and "partial" not in marks(machine)


def test_a_meter_of_the_whole_machine_stands_in_for_rapl_and_holds_the_gpus(metrihost):
    machine = machines.Machine(metrihost)
    machine.hwmon("power_meter", power1_average=800 * 10**6)
    machine.gpu()
    report = measure(machine, {"gpu0": 5})
    assert watts(report) == [800] and domains(report)["gpu0"] == (5, False)
    assert "partial" not in marks(machine)
