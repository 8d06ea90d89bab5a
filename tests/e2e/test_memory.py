"""The machine's memory in full: its parts, huge pages, ZFS's cache, NUMA nodes and the tab."""

import mmap
import re

import pytest
from pytest import approx

from support.accelerators import Server
from support.program import row

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
POOLS = "sys/kernel/mm/hugepages"
NODES = "sys/devices/system/node"


def meminfo(machine, **gibibytes):
    names = {"Active_file": "Active(file)", "Inactive_file": "Inactive(file)"}
    machine.memory(**{names.get(key, key): size << 20 for key, size in gibibytes.items()})


def pool(machine, folder, page, total, free, reserved=0):
    for name, count in dict(nr=total, free=free, resv=reserved).items():
        machine.write(f"{folder}/hugepages-{page // KIB}kB/{name}_hugepages", f"{count}\n")


def arc(machine, size, least):
    lines = ["9 1 0x01 3 144 1000 2000", "name type data", f"hdr_size 4 {MIB}"]
    lines += [f"c_min{'':26} 4    {least * GIB}", f"size{'':27} 4    {size * GIB}"]
    machine.write("proc/spl/kstat/zfs/arcstats", "\n".join(lines) + "\n")


def node(machine, number, cpus, **gibibytes):
    lines = [f"Node {number} {key}: {size << 20:>10} kB\n" for key, size in gibibytes.items()]
    machine.write(f"{NODES}/node{number}/meminfo", "".join(lines))
    machine.write(f"{NODES}/node{number}/cpulist", f"{cpus}\n")
    machine.write(f"{NODES}/node{number}/numastat", "numa_foreign 5\nother_node 7\n")


def gibibytes(hwtop, machine, *names):
    system = hwtop.sample("--sysroot", machine.root)["system"]
    return [system[f"{name}_bytes"] and system[f"{name}_bytes"] / GIB for name in names]


def large_server(machine):
    meminfo(machine, MemTotal=512, MemFree=60, MemAvailable=150, Cached=100, Buffers=1, Shmem=21)
    more = dict(AnonPages=200, SReclaimable=12, KReclaimable=14, SUnreclaim=6, PageTables=2)
    more |= dict(KernelStack=1, Hugetlb=50, Zswap=2, Zswapped=7, SwapTotal=32, SwapFree=22)
    more |= dict(Dirty=9, Writeback=1, Unevictable=16, AnonHugePages=90, Committed_AS=380)
    text = (machine.root / "proc/meminfo").read_text()
    machine.write("proc/meminfo", text + "".join(f"{k}: {v << 20} kB\n" for k, v in more.items()))
    pool(machine, POOLS, 2 * MIB, 1024, 1024)
    pool(machine, POOLS, GIB, 48, 40, 4)
    pool(machine, f"{NODES}/node1/hugepages", GIB, 48, 40)
    arc(machine, 64, 16)
    node(machine, 0, "0-55,112-167", MemTotal=256, MemFree=4, FilePages=31, Shmem=21, Slab=9)
    node(machine, 1, "56-111,168-223", MemTotal=256, MemFree=56, FilePages=70, SReclaimable=12)
    node(machine, 2, "", MemTotal=0, MemFree=0)
    machine.process(40, "python", rss=150 * GIB)


def test_the_parts_add_up(hwtop, machine):
    large_server(machine)
    used = dict(memory_anonymous=200, memory_shared=21, huge_pages=50, memory_slab_unreclaimable=6)
    used |= dict(memory_page_tables=3, zswap=2, zfs_cache_kept=16, memory_other=12)
    cache = dict(memory_file_cache=80, memory_slab_reclaimable=14, zfs_cache_reclaimable=48)
    rest = dict(memory_used=sum(used.values()), memory_cache=sum(cache.values()), memory_free=60)
    assert sum(rest.values()) == 512
    rest |= dict(memory_available=198, zswap_stored=7, memory_locked=16, huge_pages_free=42)
    expected = used | cache | rest
    assert dict(zip(expected, gibibytes(hwtop, machine, *expected))) == expected


@pytest.mark.parametrize(
    "facts, size, expected",
    [
        (dict(), 50, [10, 54]),
        (dict(), 1, [58, 6]),  # below its minimum
        (dict(AnonPages=58), 200, [58, 6]),  # a container's meminfo, with its host's cache
    ],
)
def test_the_cache_of_zfs_is_available(hwtop, machine, facts, size, expected):
    meminfo(machine, MemTotal=64, MemFree=6, MemAvailable=6, Cached=0, **facts)
    arc(machine, size, 2)
    assert gibibytes(hwtop, machine, "memory_used", "memory_available") == expected


def test_pages_that_a_program_gave_back_are_cache(hwtop, machine):
    meminfo(machine, MemTotal=64, MemFree=4, Cached=10, AnonPages=50, Inactive_file=40)
    assert gibibytes(hwtop, machine, "memory_used", "memory_anonymous") == [20, 20]


@pytest.mark.full
@pytest.mark.alone
def test_real_pages_that_a_program_gave_back_are_cache(hwtop):
    with mmap.mmap(-1, GIB, flags=mmap.MAP_PRIVATE | mmap.MAP_POPULATE) as memory:
        before = hwtop.sample("--tables", "system")["system"]["memory_used_bytes"]
        memory.madvise(mmap.MADV_FREE)
        after = hwtop.sample("--tables", "system")["system"]["memory_used_bytes"]
    assert before - after == approx(GIB, rel=0.3)


@pytest.mark.parametrize("total_line", [dict(Hugetlb=48), dict()], ids=["4.16", "older"])
def test_huge_pages_of_another_size_than_the_default(hwtop, machine, total_line):
    meminfo(machine, MemTotal=64, MemFree=14, HugePages_Total=0, **total_line)
    pool(machine, POOLS, 2 * MIB, 0, 0)
    pool(machine, POOLS, GIB, 48, 40, 3)
    sample = hwtop.sample("--sysroot", machine.root)
    assert [sample["system"][f"huge_pages{x}_bytes"] for x in ("", "_free")] == [48 * GIB, 40 * GIB]
    [found] = sample["huge_page_pools"]
    names = "page_bytes", "pages", "used_bytes", "reserved_bytes"
    assert [found[name] for name in names] == [GIB, 48, 8 * GIB, 3 * GIB]


def test_numa_nodes(hwtop, machine):
    large_server(machine)
    sample = hwtop.sample("--sysroot", machine.root, "--tables", "numa_nodes")
    assert [found["node"] for found in sample["numa_nodes"]] == [0, 1]
    second = row(sample, "numa_nodes", node=1)
    names = "memory_used", "memory_cache", "memory_free", "huge_pages", "huge_pages_free"
    assert [second[f"{name}_bytes"] / GIB for name in names] == [118, 82, 56, 48, 40]
    assert (second["cpus"], second["spilled_allocations_per_second"]) == ("56-111,168-223", 0)


@pytest.mark.parametrize("version", [1, 2])
def test_a_cgroup_s_reclaimable_slab(hwtop, machine, version):
    if version == 2:
        stat = f"anon {20 * MIB}\nslab_reclaimable {985 * MIB}"
        machine.cgroup("/job", memory_current=1020 * MIB, memory_stat=stat)
        machine.process(70, cgroup="0::/job\n")
    else:
        stat = f"total_rss {20 * MIB}\nhierarchical_memory_limit {GIB}"
        machine.cgroup("/job", "memory", memory_usage_in_bytes=1020 * MIB, memory_stat=stat)
        machine.write("sys/fs/cgroup/memory/job/memory.kmem.usage_in_bytes", 985 * MIB)
        mount = "30 1 0:26 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n"
        machine.write("proc/self/mountinfo", mount)
        machine.process(70, cgroup="4:memory:/job\n")
    job = row(hwtop.sample("--sysroot", machine.root), "cgroups", path="/job")
    assert (job["memory_bytes"], job["kernel_cache_bytes"]) == (1020 * MIB, 985 * MIB)


@pytest.mark.parametrize(
    "distance, other_card, anonymous, expected",
    [
        (21, 7, 10, (True, 90)),
        (21, 0, 10, (True, None)),  # The cgroup also holds a card of the other node.
        (21, 7, 100, (True, None)),  # The cgroup is mostly other programs.
        (12, 7, 10, None),  # Both nodes are in one socket.
    ],
)
def test_a_job_s_distance_from_its_card(hwtop, build, cleanup, distance, other_card, anonymous, expected):
    server = cleanup(Server(build))
    server.install("metax")
    for card in range(8):
        server.c500(card, f"0000:4{card}:00.0")
    for number, distances in enumerate([f"10 {distance}", f"{distance} 10"]):
        node(server, number, number, MemTotal=64)
        server.write(f"{NODES}/node{number}/distance", f"{distances}\n")
    sizes = f"anon N0={anonymous * 9 * GIB // 10} N1={anonymous * GIB // 10}\nfile N0=0 N1={GIB}"
    server.cgroup("/job", memory_numa_stat=sizes)
    for pid, card in ((600, 6), (700, other_card)):
        server.worker(pid, cgroup="0::/job\n", rss=4 * GIB)
        server.write(f"proc/{pid}/task/{pid}/status", "Cpus_allowed_list:\t0\n")
        server.say(card, processes=[pid, GIB, -1])
    tables = "--tables", "numa_placement,accelerator_clients"
    stream = hwtop.stream(*server.options, *tables, env=server.env)
    sample = stream.until(lambda s: s["numa_placement"] if expected else s["accelerator_clients"])
    place = row(sample, "numa_placement", pid=600)
    assert (place and (place["bound_away"], place["remote_memory_percent"])) == expected


def test_the_tab(hwtop, machine):
    large_server(machine)
    screen = hwtop.screen("--sysroot", machine.root, size=(80, 24))
    screen.wait("COMMAND")
    screen.send("V")
    screen.wait(r"Used 310G[\s\S]*NUMA nodes[\s\S]*python")
    for words in ("programs +200G", r"ZFS +48\.0G", r"huge pages +50\.0G", r"swap used +10\.0G"):
        assert re.search(words, screen.text), screen.text
    screen.resize(240, 65)
    screen.wait(r"Pressure[\s\S]*zswap +2\.0G [\s\S]*Huge pages[\s\S]*hugepages-1048576kB")
