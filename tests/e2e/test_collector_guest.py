"""On Debian's kernels, each quick reader must agree with a read of every process.

Linux 6.1 counts a process's pages in another way than later kernels. 5.10 is too old for the iterator.
"""

import json
import subprocess

import pytest

from support.guest import parts_of, run_in_guest
from support.program import row
from test_collector import ITERATOR
from test_tracing_guest import loaded_libraries

pytestmark = [pytest.mark.full, pytest.mark.unsanitized]

COMPARED = """pid ppid user name command state threads nice priority last_cpu virtual_bytes
    rss_bytes shared_bytes swap_bytes kernel_thread""".split()
SCRIPT = r"""
echo 'task_iterator = no' >/clocks.ini; : >/iterator.ini
cat >/churn <<'END'
lines() { until [ "$(wc -l <$1)" -ge $2 ]; do sleep 0.2; done; }
watch="--format json --tables processes -d 0.5"
for reader in iterator clocks; do
    echo "== $1 $reader doctor"; hwtop --config /$reader.ini --doctor --format json
    : >/$reader; hwtop --config /$reader.ini $watch >/$reader & monitors="$monitors $!"
    lines /$reader 1
done
: >/ready
for round in 1 2 3 4 5; do
    sleep 900 & kill $!
    sleep 901 & sleep 0.3; kill -STOP $!
    util-nice -n $round sleep 902 &
    sh -c 'sleep 903 & exec sleep 0.4' &
    sh -c 'true & exec sleep 904' &
    sleep 905 | util-crowd 2 0 $round 0 >/dev/null &
    sh -c 'x=$(seq 5000); echo >>/ready; sleep 906; :' &
done
lines /ready 5
sleep 3
echo "== $1 plain"; hwtop --sysroot / $watch -n 1
for reader in iterator clocks; do
    lines /$reader $(($(wc -l </$reader) + 3))
    echo "== $1 $reader"; head -n "$(wc -l </$reader)" /$reader | tail -n 1
done
kill $monitors
END
timeout 120 util-unshare --pid --kill-child --mount-proc --propagation unchanged sh /churn namespace
timeout 120 sh /churn host
"""


@pytest.fixture(scope="module", params=["6.1", "5.10"])
def guest(request, binary, build, project, tmp_path_factory):
    if b"without tracing" in subprocess.run([binary, "--list-traces"], capture_output=True).stderr:
        pytest.skip("needs a build with tracing")
    packages = project / "build/packages/unpacked"
    if request.param == "5.10":
        unpacked = subprocess.run([project / "scripts/old-kernel"], capture_output=True, text=True)
        if unpacked.stderr.startswith("needs "):
            pytest.skip(unpacked.stderr.splitlines()[0])
        assert unpacked.returncode == 0, unpacked.stderr
        packages = project / "build/old-kernel"
    scratch = tmp_path_factory.mktemp("guest")
    programs = [build / "bench/crowd", "nice"]
    output = run_in_guest(
        binary, SCRIPT, packages, scratch, programs=programs, files=loaded_libraries()
    )
    samples = {
        name: json.loads(next(line for line in lines if line.startswith("{")))
        for name, lines in parts_of(output).items()
    }
    return request.param, samples


def made_by_the_script(sample):
    """The crowds, and the long sleeps with their shells. A zombie's command depends on the run."""
    return {
        process["pid"]: process
        for process in sample["processes"]
        if process["name"] == "util-crowd"
        or "sleep 90" in process["command"]
        and process["state"] != "Z"
        or process["name"] in ("rcu_gp", "rcu_tasks_trace_kthread")
    }


@pytest.mark.parametrize("reader", ["iterator", "clocks"])
@pytest.mark.parametrize("place", ["host", "namespace"])
def test_it_agrees_with_reading_every_process(guest, place, reader):
    kernel, samples = guest
    in_use = row(samples[f"{place} {reader} doctor"], "sources", source="process reader")["cause"]
    assert (in_use == ITERATOR) == (reader == "iterator" and kernel == "6.1"), in_use
    quick, plain = (made_by_the_script(samples[f"{place} {name}"]) for name in (reader, "plain"))
    assert len(plain) > 40 and quick.keys() == plain.keys()
    for pid, expected in plain.items():
        assert [quick[pid][name] for name in COMPARED] == [expected[name] for name in COMPARED]
        seconds = pytest.approx(expected["cpu_time_seconds"], abs=0.021)
        assert quick[pid]["cpu_time_seconds"] == seconds
