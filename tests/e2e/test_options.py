"""Options as people type them: repeated, as lists and globs, and with other tools' column names."""

import csv
import io
import json

import pytest

NAMES = ["postgres", "postmaster", "redis", "a,b", "a", "[kworker", "w[1]", "w1", "fifteen-letters"]


@pytest.fixture
def source(machine):
    """The options that read a machine with one process of each name, and three users."""
    for number, name in enumerate(NAMES):
        machine.process(10 + number, name, uid=[0, 1000, 2000][number % 3], rss=number + 1 << 20)
    return ["--sysroot", machine.root]


def names(sample):
    return {process["name"] for process in sample["processes"]}


@pytest.mark.parametrize(
    "chosen, expected",
    [
        (["--name", "redis", "--name", "postgres"], {"redis", "postgres"}),
        (["--name", "redis, postgres"], {"redis", "postgres"}),
        (["--name", "post*"], {"postgres", "postmaster"}),
        (["--name", "r?dis,*master"], {"redis", "postmaster"}),
        (["--name", "a,b"], {"a,b", "a"}),
        (["--name", "[kworker"], {"[kworker"}),
        (["--name", "w[1]"], {"w[1]", "w1"}),
        (["--name", "fifteen-letters-and-more,redis"], {"fifteen-letters", "redis"}),
        (["--name", "post"], set()),
        (["-u", "ada", "-u", "2000"], {*NAMES[1::3], *NAMES[2::3]}),
        (["-u", "root,ada"], {*NAMES[0::3], *NAMES[1::3]}),
        (["-u", "ada,2000", "--name", "post*,redis"], {"postmaster", "redis"}),
    ],
)
def test_users_and_names_add_up(hwtop, source, tmp_path, chosen, expected):
    whole, narrow = tmp_path / "whole", tmp_path / "narrow"
    hwtop.print(*source, "--record", whole)
    assert names(hwtop.sample(*source, "--record", narrow, *chosen)) == expected
    assert names(hwtop.sample("--replay", narrow)) == expected
    assert names(hwtop.sample("--replay", whole, *chosen)) == expected


def test_tables_and_columns_add_up(hwtop, source):
    sample = hwtop.sample(*source, "--tables", "cpus", "--tables", "processes,cpus")
    assert {"cpus", "processes"} <= set(sample) and "system" not in sample
    text = hwtop.print(*source, "--format", "csv", "--columns", "pid,name", "--columns", "uid,pid")
    assert text.splitlines()[0] == "time,pid,name,uid"


@pytest.mark.parametrize("option", ["record", "output", "report", "bundle", "serve", "from", "to"])
def test_a_second_destination_or_period_is_refused(hwtop, tmp_path, option):
    first, second = tmp_path / "first", tmp_path / "second"
    result = hwtop.run(f"--{option}", first, f"--{option}", second)
    assert result.returncode == 2
    assert f"--{option}: it takes one value, but was given '{first}' and '{second}'" in (
        result.stderr.decode()
    )


def test_a_later_preference_replaces_an_earlier_one(hwtop, source):
    alias = ["-d", 3600, "--format", "csv", "--sort", "pid", "--theme", "nord", "--top", 5]
    own = ["-d", 0.05, "--format", "json", "--sort", "rss", "--theme", "light", "--top", 1]
    assert names(json.loads(hwtop.print(*source, *alias, *own))) == {NAMES[-1]}


@pytest.mark.parametrize(
    "options, complaint",
    [
        (["-u", "root,no-such-user"], "there is no user 'no-such-user'"),
        (["-u", ","], "no user is named"),
        (["-b", "--sort", "used"], "no column 'used' in processes"),
        (["--trace", "syscalls", "--name", ",".join(f"w{n}*" for n in range(17))], "16 globs"),
    ],
)
def test_what_cannot_be_done_is_refused(hwtop, source, options, complaint):
    result = hwtop.run(*source, "-n", 1, *options)
    assert (result.returncode, result.stdout) == (2, b"") and complaint in result.stderr.decode()


@pytest.mark.parametrize("column", ["mem", "%MEM", "res", "PERCENT_MEM", "M_RESIDENT"])
def test_text_sorts_processes_by_memory(hwtop, source, column):
    text = hwtop.print(*source, "-b", "--sort", column, "--columns", "processes.name")
    assert text.split()[-len(NAMES) :] == NAMES[::-1]


def test_the_column_names_of_top_and_htop(hwtop, source):
    meanings = {
        "pid": "PID TGID",
        "uid": "UID ST_UID",
        "priority": "PR PRI PRIORITY",
        "nice": "NI NICE",
        "threads": "nTH NLWP",
        "state": "S STATE",
        "cpu_percent": "CPU %CPU CPU% PERCENT_CPU",
        "cpu_wait_percent": "PERCENT_CPU_DELAY",
        "last_cpu": "P PROCESSOR",
        "memory_percent": "MEM %MEM MEM% PERCENT_MEM",
        "rss_bytes": "RES RSS M_RESIDENT",
        "shared_bytes": "SHR M_SHARE",
        "virtual_bytes": "VIRT M_VIRT M_SIZE",
        "swap_bytes": "SWAP M_SWAP",
        "major_faults_per_second": "vMj",
        "read_bytes_per_second": "IO_READ_RATE READ/s",
        "accelerator_busy_percent": "GPU_PERCENT GPU%",
        "accelerator_memory_bytes": "GPU-MEM gpu_mem",
        "cpu_time_seconds": "TIME TIME+",
        "age_seconds": "ELAPSED",
        "name": "COMM",
        "cgroup": "CGROUP CGROUPS",
        "command": "Command",
    }
    pairs = [(typed, name) for name, all_typed in meanings.items() for typed in all_typed.split()]
    for spell in str, str.swapcase:
        listed = ",".join(spell(typed) for typed, _ in pairs)
        header = hwtop.print(*source, "--format", "csv", "--columns", listed).splitlines()[0]
        assert header.split(",")[1:] == [name for _, name in pairs]


def test_a_table_keeps_its_own_meaning_of_a_name(hwtop, source):
    for table, typed, name in [("cpus", "CPU", "cpu"), ("system", "mem", "memory_total_bytes")]:
        options = ["--format", "csv", "--tables", table, "--columns", typed, "--sort", typed]
        assert hwtop.print(*source, *options).splitlines()[0] == f"time,{name}"


def test_the_settings_take_those_names(hwtop, source, tmp_path):
    config = tmp_path / "own.ini"
    config.write_text("sort = %MEM\n[columns]\nnTH = show\nGPU-MEM = hide\nM_RESIDENT = hide\n")
    hwtop.print(*source, "--config", config)
    screen = hwtop.screen(*source, "--config", config, size=(160, 40))
    screen.wait("postgres")
    text = screen.text
    assert "THR" in text and "RSS" not in text
    assert text.index(NAMES[-1]) < text.index("redis") < text.index("postgres")


def test_a_config_file_that_is_not_there_is_named(hwtop, source, tmp_path):
    result = hwtop.run(*source, "-n", 1, "-d", 0.05, "--config", tmp_path / "typo.ini")
    assert result.returncode == 0 and b"postgres" in result.stdout
    assert f"--config: {tmp_path}/typo.ini does not exist" in result.stderr.decode()


def test_csv_guards_a_formula_after_blanks(hwtop, machine):
    blanks = ["", " ", "  ", "\t", " \t", "\r", "\n", "\v", "\u00a0", "\u3000", "\ufeff"]
    formulas = [blank + sign + "1" for blank in blanks for sign in "=+-@"]
    harmless = [" x", "x =1", " "]
    for number, name in enumerate(formulas + harmless):
        machine.process(10 + number, name)
    options = ["--sysroot", machine.root, "--format", "csv", "--columns", "name", "--sort", "pid"]
    cells = [line["name"] for line in csv.DictReader(io.StringIO(hwtop.print(*options)))]
    assert [cell[0] for cell in cells[: len(formulas)]] == ["'"] * len(formulas)
    assert cells[len(formulas) :] == harmless
