"""The pages on a large shared server: 224 CPUs, 8 cards, 22 containers and forty pythons."""

import re

import pytest

from support import logs
from support.accelerators import Server
from support.program import PATIENCE, eventually, row
from support.shared_server import CPUS, SharedServer
from support.terminal import DOWN, ENTER, ESCAPE, RIGHT

KINDS = {"memory_near_limit", "cpu_throttled", "container_paused", "accelerator_idle_held"}


@pytest.fixture
def server(build, cleanup, hwtop):
    hwtop.find()
    return cleanup(SharedServer(build))


def still_screen(hwtop, server, log, size):
    """A replay of a few seconds of the server's work, so that the figures hold still."""
    tables = "system,findings,processes,cgroups,accelerators"
    options = ["-d", 1, "--tables", tables, "--record", log]
    stream = hwtop.stream(*server.options, *options, env=server.env)
    samples = [stream.first]

    def shows_a_whole_step():
        server.step()
        samples.append(last := stream.next())
        has_worked = lambda table: sum(bool(row["cpu_percent"]) for row in last[table])
        return (
            KINDS <= {finding["kind"] for finding in last["findings"]}
            and last["system"]["cpu_percent"]
            and (row(last, "accelerators", index=4)["idle_seconds"] or 0) > 5
            and has_worked("processes") >= 60
            and has_worked("cgroups") >= 17
        )

    eventually(shows_a_whole_step, 3 * PATIENCE)
    stream.close()
    screen = hwtop.screen("--replay", log, "--config", server.root / "settings.ini", size=size)
    screen.wait("REPLAY")
    screen.send("1", *"]" * (len(samples) - 1))
    return screen


def test_every_page_tells_its_rows_apart(hwtop, server, tmp_path):
    screen = still_screen(hwtop, server, tmp_path / "log", (132, 42))
    screen.wait(r"╭ Findings \d")
    screen.wait(r"│ ! tokenize-commoncrawl-shards uses 94% of its memory limit")
    screen.wait(r"5 busy · 1 held but idle · 2 free .*╭ Containers 21 running · 1 paused")
    screen.wait(r"4 ·+ +0%  ·+ +1\.3/64G .* notebook-ada \(ada\) +idle \d+s")

    screen.send("2")
    screen.wait(r"! \d findings")
    screen.send("M")
    screen.wait(r" 57\.3G  +0 +62\.0G .* train\.py --config")
    screen.wait(r"-41@.*-worker-0 .* finetune\.py … --lr 1e-5")
    screen.wait(r"-42@.*-worker-1 .* finetune\.py … --lr 3e-5")
    assert "/opt/conda" not in screen.text and " NI " not in screen.text

    screen.send("3")
    screen.wait(r"│ tokenize-commoncrawl-shards +etl +running .* of 4! .* ■+·? 60\.0G/64G")
    screen.wait(r"│ eval-harness-nightly +ml +paused ")
    screen.wait(r"of 224 CPUs  memory 714G")

    screen.send("4")
    screen.wait(r"4 +909008 ada +notebook-ada +1\.1G +0\.0 +3\.1G +3h10m")
    assert screen.text.count("GPU 0 busy") == 1 and "LAST" not in screen.text

    screen.send("5")
    screen.wait("Devices 2 · 12 idle loop devices hidden")
    screen.send("\\", "loop11", ENTER)
    screen.wait(r"│ loop11 ")

    screen.send("2", "/", "api_server", ENTER, ENTER)
    screen.wait(r"╮\n│ Using [\d.]+( CPUs|% of a CPU); .*holds 51\.8G on GPU 6")

    screen.send(ESCAPE, "9")
    numbers = lambda pattern: sorted(map(int, re.findall(pattern, screen.text)))
    screen.wait_until(lambda: numbers(r"(?<!node) (\d+) \d+%") == list(range(CPUS)))
    screen.resize(240, 65)
    screen.wait_until(lambda: set(numbers(r" (\d+) [■·]+ +\d+%")) == set(range(CPUS)))
    screen.resize(80, 28)
    screen.wait(r"node 1 +28-41 ( +\d+){14} ")
    ranges = re.findall(r" (\d+)-(\d+) (?: +\d+){14} ", screen.text)
    assert sorted(n for a, b in ranges for n in range(int(a), int(b) + 1)) == list(range(CPUS))
    screen.send(RIGHT, RIGHT, DOWN, DOWN)
    screen.wait("╰ CPU 113  user")


def test_a_small_screen_has_the_cards_the_containers_and_what_is_wrong(hwtop, server):
    screen = hwtop.screen(*server.options, size=(80, 24), env=server.env)
    screen.wait("gpu-node-3 +. [3-9] findings")
    screen.wait(r"Cards  0\S 1\S 2\S 3\S 4○ 5· 6\S 7· ")
    screen.wait("Containers 2")
    screen.wait_until(lambda: len(screen.pids()) >= 5)
    screen.click("uses 94% of its memory")
    screen.wait("Overview › tokenize-commoncrawl-shards .* owner etl")
    screen.wait("CPU .* of 4 CPUs")


def test_every_size_is_safe_in_ascii_too(hwtop, server):
    screen = hwtop.screen(*server.options, "--ascii", size=(132, 40), env=server.env)
    screen.wait("Containers 21 running")
    server.step()
    sizes = [(1, 1), (3, 50), (150, 3), (24, 9), (26, 30), (49, 45), (120, 28), (132, 40)]
    pages = {"1": "Accelerators", "3": "OWNER", "9": "Busy by CPU", "4": "Holders", "2\r": "Limits"}
    for keys, title in pages.items():
        screen.send(*keys)
        for size in sizes:
            screen.resize(*size)
            screen.pump(0.015)
        screen.wait(title)
    assert screen.output.isascii()


def test_the_owner_is_the_first_user_who_is_not_root(hwtop, machine):
    for pid, name in ((10, "app"), (20, "daemon")):
        machine.container(pid, f"/lxc.payload.{name}")
    for pid, uid, start in ((11, 1000, 200), (12, 4000, 300)):
        machine.process(pid, uid=uid, start=start, cgroup="0::/lxc.payload.app\n")
    cgroups = hwtop.sample("--sysroot", machine.root, "--tables", "cgroups")["cgroups"]
    assert {each["container"]: each["owner"] for each in cgroups} == {
        None: None,
        "app": "ada",
        "daemon": "root",
    }


def test_a_row_that_is_sorted_by_a_hidden_figure_shows_it(hwtop, machine):
    machine.process(1, "make", b"make\0" + b"x" * 99)
    machine.process(2, "idle")
    screen = hwtop.screen("--sysroot", machine.root, size=(200, 24))
    screen.wait(r"CPU%▾ +\+KIDS%")
    screen.resize(70, 24)
    screen.wait_gone("KIDS%")
    ticks = iter(range(10, 10**6, 10))

    def shows_children():
        machine.process(1, "make", b"make\0" + b"x" * 99, reaped_ticks=next(ticks))
        return re.search(r"\(KIDS% [\d.]+\) make", screen.text)

    screen.wait_until(shows_children)


def test_a_note_names_no_card_outside_the_filter(hwtop, build, cleanup):
    server = cleanup(Server(build)).eight_c500()
    for card in (2, 7):
        server.say(card, centidegrees=None)
    show = lambda *more: hwtop.print(
        *server.options, "-b", "--tables", "accelerators", *more, env=server.env
    )
    assert "# TEMP: GPU 2,7: " in show()
    assert "TEMP:" not in show("--container", "vllm-serve")
    assert "GPU 2" not in show("--container", "train-7b")
    screen = hwtop.screen(*server.options, "--container", "vllm-serve", env=server.env)
    screen.wait("220/350W")
    assert "TEMP:" not in screen.text
    screen = hwtop.screen(*server.options, "-u", "ada", env=server.env)
    screen.wait("vllm serve")
    assert "╭ Containers" not in screen.text


def test_a_note_names_no_container_outside_the_filter(hwtop, machine):
    machine.container(10, "/lxc.payload.db")
    machine.container(20, f"/docker/{'5e' * 32}")
    assert "5e5e5e5e5e5e has only its id" in hwtop.print("--sysroot", machine.root, "-b")
    narrowed = "--sysroot", machine.root, "--container", "db"
    assert "5e5e" not in hwtop.print(*narrowed, "-b")
    screen = hwtop.screen(*narrowed)
    screen.wait("10 +root +db")
    assert "5e5e" not in screen.text


def test_a_note_names_no_port_outside_the_filter(hwtop, machine):
    for name in "mlx5_0", "mlx5_1":
        machine.write(f"sys/class/infiniband/{name}/ports/1/state", "4: ACTIVE\n")
    log = machine.root / "log"
    stream = hwtop.stream("--sysroot", machine.root, "--tables", "rdma_ports", "--record", log)
    missing = "rdma_ports.receive_bytes_per_second"
    stream.until(lambda sample: "has no such counter" in sample["missing"].get(missing, ""))
    stream.close()
    whole = hwtop.run("--replay", log, "-b", "--tables", "rdma_ports").stdout.decode()
    named = re.search(r"(mlx5_\d) has no such counter", whole)[1]
    result = hwtop.run("--replay", log, "-b", "--tables", "rdma_ports", "--where", f"name!={named}")
    text = result.stdout.decode()
    assert "hwtop cannot read it for every row" in text and named not in text


def test_a_note_names_no_mount_outside_the_filter(hwtop, machine):
    mounts = (f"3{n} 1 8:{n} / /gone{n} rw - ext4 /dev/sda{n} rw\n" for n in (1, 2))
    machine.write("proc/self/mountinfo", "".join(mounts))
    screen = hwtop.screen("--sysroot", machine.root)
    screen.wait("COMMAND")
    screen.send("5")
    named = screen.wait(r"cannot measure (/gone\d)")[1]
    screen.send("f", "\\", "gone1" if named == "/gone2" else "gone2", ENTER)
    screen.wait("hwtop cannot read it for every row")
    assert named not in screen.text


def test_a_container_shows_its_restarts(hwtop, tmp_path):
    text = lambda *names: [logs.column(name, logs.TEXT) for name in names]
    tables = {
        "system": text("hostname"),
        "cgroups": text("path", "container"),
        "container_restarts": [*text("cgroup"), logs.column("restarts")],
    }
    now = {
        "system": [{"hostname": "node"}],
        "cgroups": [{"path": f"/{name}", "container": name} for name in ("etl", "db", "web")],
        "container_restarts": [{"cgroup": "/etl", "restarts": 12}, {"cgroup": "/db", "restarts": 1}],
    }
    (tmp_path / "log").write_bytes(logs.Writer(tables).sample(1e9, now).data)
    screen = hwtop.screen("--replay", tmp_path / "log", size=(120, 24))
    screen.wait("REPLAY")
    screen.send("3")
    for expected in "1 running · 2 restarting", "etl .* 12 restarts ", "db .* 1 restart ", "web .* running":
        screen.wait(expected)


def test_a_named_column_is_read_for_idle_processes(hwtop, machine):
    machine.process(60, "train")
    machine.write("proc/60/environ", "OMP_NUM_THREADS=17\0")
    screen = hwtop.screen("--sysroot", machine.root, "--columns", "pid,omp_num_threads,command")
    screen.wait("60 +17 +train")
