"""--hosts, through a real sshd in namespaces of the test's own."""

import json
import signal
import subprocess

import pytest

from support import logs
from support.program import eventually

JSON = ("--format", "json", "--tables", "system")


def settings(hwtop, **values):
    hwtop.settings.parent.mkdir(parents=True, exist_ok=True)
    hwtop.settings.write_text("[hosts]\n" + "".join(f"{k} = {v}\n" for k, v in values.items()))


def errors_by_host(result):
    lines = [line.removeprefix("hwtop: ") for line in result.stderr.decode().splitlines()]
    return dict(line.split(": ", 1) for line in lines)


class Watch:
    """hwtop printing the samples of hosts, and its messages, until it is closed."""

    def __init__(self, hwtop, network, folder, hosts):
        command, env = hwtop.launch(["--hosts", hosts, "-d", 0.2, *JSON], prefix=network.prefix)
        self.out, self.errors = folder / "out", folder / "errors"
        with self.out.open("w") as out, self.errors.open("w") as errors:
            self.process = subprocess.Popen(command, env=env, stdout=out, stderr=errors)

    def samples(self, host):
        return self.out.read_text().count(f'"host":"{host}"')

    def wait_for_sample(self, host):
        seen = self.samples(host)
        eventually(lambda: self.samples(host) > seen)

    def wait_for_message(self, text):
        eventually(lambda: text in self.errors.read_text())

    def close(self):
        self.process.kill()
        self.process.wait()


def test_each_host_sends_its_own_samples_and_its_hwtop_ends_with_the_viewer(hwtop, network):
    one, two = network.add("one"), network.add("two")
    (two.home / ".bashrc").write_text("echo Welcome to two; echo 'Mind the quota' >&2\n")
    (network.home / "list").write_text("one slots=8\r\n# spare\r\nroot@two\r\n")
    network.config.write_text(
        "Host two\n ProxyJump one\n RequestTTY force\n LocalForward 7000 localhost:22\n"
        " ExitOnForwardFailure yes\nHost *\n" + network.config.read_text()
    )
    hosts = f"@{network.home}/list"
    result = hwtop.run("--hosts", hosts, "-n", 2, "-d", 0.1, *JSON, prefix=network.prefix)
    assert (result.returncode, result.stderr) == (0, b"")
    samples = [json.loads(line) for line in result.stdout.splitlines()]
    named = sorted((sample["host"], sample["system"]["hostname"]) for sample in samples)
    assert named == [("one", "one")] * 2 + [("root@two", "two")] * 2
    eventually(lambda: not one.streams() and not two.streams())


def test_each_failing_host_gets_its_cause_and_delays_no_other(hwtop, network, project, tmp_path):
    node = network.add("node")
    scripts = {
        "bare": None,
        "old": "echo \"hwtop: unknown option '--requests' (see --help)\" >&2; exit 2",
        "refusing": "echo 'hwtop: -u, --user: there is no such user' >&2; exit 2",
        "newer": f"cat {tmp_path}/newer",
        "chatty": "yes Welcome",
        "hostile": r"printf '\033]0;title\007\033[2Jgone\233\n' >&2; exit 9",
        "first": f"cat {project}/tests/e2e/released/recording-1.hwtop; cat >/dev/null",
    }
    (tmp_path / "newer").write_bytes(logs.log_header(2))
    # One sshd serves all these names, and ssh tells it which one was asked for.
    cases = "".join(f"{name}) {script or 'hwtop-gone'};;\n" for name, script in scripts.items())
    node.replace_hwtop(f'case $LC_NAME in\n{cases}*) exec {hwtop.binary} "$@";;\nesac')
    config = "".join(f"Host {name}\n HostName node\n SetEnv LC_NAME={name}\n" for name in scripts)
    network.config.write_text(
        f"{config}Host stranger\n HostName node\n UserKnownHostsFile /dev/null\n"
        "Host locked\n HostName node\n PubkeyAuthentication no\n"
        "Host closed\n HostName node\n Port 23\nHost *\n" + network.config.read_text()
    )
    hosts = ",".join([*scripts, "stranger", "locked", "closed", "node"])
    result = hwtop.run("--hosts", hosts, "-n", 1, "-d", 0.1, *JSON, prefix=network.prefix)
    printed = sorted(json.loads(line)["host"] for line in result.stdout.splitlines())
    assert (result.returncode, printed) == (1, ["first", "node"])
    errors = errors_by_host(result)
    expected = {
        "bare": "install it, or give its path as 'command' under [hosts]",
        "old": "too old for --hosts",
        "refusing": "no such user",
        "newer": "writes format version 2",
        "chatty": "sends text and no samples ('Welcome')",
        "hostile": "gone",
        "stranger": "log in once to accept it; try: ssh stranger true",
        "locked": "cannot ask for a password here",
        "closed": "port 23: Connection refused; try: ssh -v closed true",
    }
    assert errors.keys() == expected.keys()
    assert not [errors[host] for host, words in expected.items() if words not in errors[host]]
    assert errors["refusing"].startswith("-u, --user")
    assert all(line.isprintable() for line in errors.values())


def test_a_killed_remote_and_a_cut_link_are_explained_and_retried(hwtop, network, cleanup, tmp_path):
    steady, shaky = network.add("steady"), network.add("shaky")
    settings(hwtop, timeout="2s")
    watch = cleanup(Watch(hwtop, network, tmp_path, "steady,shaky"))
    watch.wait_for_sample("shaky")

    def kill_remote():
        shaky.sh(f"kill -9 {' '.join(map(str, shaky.streams()))} 2>/dev/null || true")
        return "shaky: hwtop there was killed" in watch.errors.read_text()

    eventually(kill_remote, pause=0.3)
    watch.wait_for_message("shaky: answers again")
    watch.wait_for_sample("shaky")

    said = watch.errors.read_text().count("shaky: no ")
    shaky.cut()
    watch.wait_for_sample("steady")
    eventually(lambda: watch.errors.read_text().count("shaky: no ") > said)
    eventually(lambda: not shaky.streams())
    shaky.mend()
    watch.wait_for_sample("shaky")

    watch.process.send_signal(signal.SIGKILL)
    eventually(lambda: not steady.streams() and not shaky.streams())


def test_a_host_that_is_done_reads_no_more_stacks_while_another_is_awaited(
    hwtop, machine, tmp_path
):
    requests = tmp_path / "requests"
    requests.touch()
    remote = f"tee {requests} | {hwtop.binary} --sysroot {machine.root} --record - --requests"
    ssh = f"sh -c 'case $0 in quick) {remote};; *) cat >/dev/null;; esac'"
    settings(hwtop, timeout="600s")
    command, env = hwtop.launch(["--hosts", "quick,mute", "--ssh", ssh, "--stacks", "-u", 0])
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL) as process:
        try:
            eventually(lambda: "nothing_else" in requests.read_text())
        finally:
            process.terminate()
    first, *_, last = filter(None, requests.read_text().splitlines())
    assert "thread_stacks" in first and "thread_stacks" not in last
    assert last.startswith("interval=1000000000\t")


def test_a_small_sample_cannot_stand_for_endless_text(hwtop, tmp_path):
    def row(cells):
        return logs.number(3) + logs.step(1) + logs.step(0) + cells

    long, repeated = row(logs.number(1, 0) + logs.string("x" * 200_000)), row(logs.number(0, 0))
    short = row(logs.number(1, 0) + logs.string("y"))
    for host, rows in {"repeats": long + repeated * 700, "pads": long + short + repeated * 700}.items():
        writer = logs.Writer({"processes": [logs.column("name", logs.TEXT)]})
        writer.frame(b"O", writer.schema(), 1)
        start = logs.number(1, 10**9, 10**9, 0, 0, 1, 3) + logs.step(0) * 2 + logs.number(0)
        writer.frame(b"K", start + rows + logs.number(0, 0), 1)
        (tmp_path / host).write_bytes(writer.data)
    ssh = f"""sh -c 'cat "{tmp_path}/$0"; cat >/dev/null'"""
    result = hwtop.run("--hosts", "repeats,pads", "--ssh", ssh, "-n", 1, "--columns", "name,pid")
    assert "too large to show" in errors_by_host(result)["repeats"]
    assert 200_000 < len(result.stdout) < 1_000_000


@pytest.fixture
def fake_ssh(tmp_path):
    """A command for --ssh that writes down its arguments, and fails."""
    script = tmp_path / "a folder/ssh"
    script.parent.mkdir()
    script.write_text(f'#!/bin/sh\nprintf "%s\\n" "$@" >{tmp_path}/$$.arguments\nexit 255\n')
    script.chmod(0o755)
    return f"'{script}'", lambda: [p.read_text().splitlines() for p in tmp_path.glob("*.arguments")]


def test_the_command_line_of_ssh_keeps_names_and_filters_as_text(hwtop, fake_ssh):
    ssh, calls = fake_ssh
    settings(hwtop, command="sudo -n /opt/hwtop")
    hwtop.run("--hosts", "a", "--ssh", f'{ssh} -o "User x"', "--name", "it's $(id)", "-n", 1)
    words = calls()[0]
    assert words[:2] == ["-o", "User x"] and "-oBatchMode=yes" in words
    host, *remote = words[words.index("--") + 1 :]
    as_read = subprocess.check_output(["sh", "-c", 'printf "%s\n" ' + " ".join(remote)], text=True)
    expected = ["sudo", "-n", "/opt/hwtop", "--record", "-", "--requests", "--name=it's $(id)"]
    assert (host, as_read.splitlines()) == ("a", expected)


@pytest.mark.parametrize(
    "content, names",
    [
        (b"gpu[08-10,3].lan\n", "gpu08.lan gpu09.lan gpu10.lan gpu3.lan"),
        ("a\r\n b ,\r\n\r\n".encode("utf-16"), "a b"),
        (b'\xef\xbb\xbf"a";\nb slots=8 max_slots=8 # spare\na\n,c,', "a b c"),
        (b"# a comment\na, b;c\n", "a b c"),
        (b"ada@fe80::1%eth0\nssh://b:2222", "ada@fe80::1%eth0 ssh://b:2222"),
    ],
    ids=["range", "windows", "spreadsheet", "one-line", "addresses"],
)
def test_host_lists_as_people_save_them(hwtop, fake_ssh, tmp_path, content, names):
    ssh, calls = fake_ssh
    (tmp_path / "list").write_bytes(content)
    hwtop.run("--hosts", f"@{tmp_path}/list", "--ssh", ssh, "-n", 1)
    assert {words[words.index("--") + 1] for words in calls()} == set(names.split())


@pytest.mark.parametrize(
    "hosts, message",
    [
        ("-oProxyJump", "cannot begin with '-'"),
        ("ada@-b", "cannot begin with '-'"),
        ("a;id", "only letters, digits"),
        ("$(id)", "only letters, digits"),
        ("ssh://%60id%60@a", "cannot have a %"),
        ("a:2222", "write ssh://HOST:PORT"),
        ("a[3-1]", "or a range such as"),
        ("a[1-4000000000]", "at most 128 hosts"),
        (",", "names no host"),
        ("@/nonexistent", "cannot read /nonexistent"),
        ("@/dev/stdin", "/dev/stdin:2: 'b' follows '10.0.0.1'"),
    ],
)
def test_what_is_not_a_host_never_reaches_ssh(hwtop, fake_ssh, hosts, message):
    ssh, calls = fake_ssh
    result = hwtop.run(f"--hosts={hosts}", "--ssh", ssh, "-n", 1, input=b"a\n10.0.0.1 b\n")
    assert (result.returncode, calls()) == (2, []) and message in result.stderr.decode()
