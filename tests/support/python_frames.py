"""Profiles of known_answers.py, and the checks that hold for every build of Python."""

import re
import shutil
from collections import Counter
from pathlib import Path

from support.procfs import children
from support.program import AS_NOBODY
from support.tracing import Traced, Tracing, rows

PROGRAM = Path(__file__).with_name("known_answers.py")
WITHOUT_BPF = ["setpriv", "--bounding-set=-bpf,-sys_admin"]
DROPPED = "[Python frames dropped]"
PYTHON_FRAME = re.compile(r"(?:.*\.)?([^.]+) \((.+?)(?::(\d+))?\)")


def line_of(comment):
    lines = PROGRAM.read_text().splitlines()
    (number,) = [n for n, line in enumerate(lines, 1) if re.search(rf"# {comment}(  |$)", line)]
    return number


def python_frames(stack):
    """Pairs of a function, without its class, and a line."""
    found = [PYTHON_FRAME.fullmatch(frame) for frame in stack.split(";")]
    return [(frame[1], int(frame[3] or 0)) for frame in found if frame]


def functions(stack):
    return [function for function, _ in python_frames(stack)]


def count(stacks, function):
    return sum(size for stack, size in stacks.items() if function in functions(stack))


class KnownPython(Tracing):
    """Runs the program under one interpreter, and traces it."""

    def run(self, interpreter, ordinary=False, prefix=()):
        script = shutil.copy(PROGRAM, Path(self.hwtop.binary).parent)
        self.ordinary = ordinary
        self.need("profile" if ordinary else "offcpu", ordinary)
        user = AS_NOBODY if ordinary else []
        self.work = self.cleanup(Traced([*prefix, *user, interpreter, script]))
        self.pid, self.streams = self.work.pid, {}
        return self

    def enter_sandbox(self):
        """After run() with a sandbox's prefix, the program is the child of that command."""
        [self.pid] = children(self.pid)

    def trace(self, kind):
        if kind not in self.streams:
            options = "-p", self.pid, "--tables", f"{kind},profile_functions,traces"
            self.streams[kind] = self.stream(kind, *options, ordinary=self.ordinary)
        return self.streams[kind]

    def stacks(self, verb, wanted, kind="profile"):
        """How often each stack occurred, once the verb's function is in `wanted` of them."""
        size = "samples" if kind == "profile" else "waits"

        def counted(samples):
            stacks = Counter()
            for row in rows(samples, kind):
                stacks[row["stack"]] += row[size] if verb in functions(row["stack"]) else 0
            return +stacks

        self.samples = []
        while (missing := wanted - sum(counted(self.samples).values())) > 0:
            self.samples += self.trace(kind).gather(
                lambda: self.work.do(verb, min(50 + missing * 10, 1000)), counted
            )
        return counted(self.samples)

    def check_split(self, wanted=200):
        """The two functions alternate about every millisecond."""
        stacks = self.stacks("split", wanted)
        seventy, thirty = count(stacks, "seventy"), count(stacks, "thirty")
        assert seventy + thirty > 0.8 * wanted
        assert abs(seventy / (seventy + thirty) - 0.7) < 2 / wanted**0.5, stacks  # 4.4 sigma
        for name in "seventy", "thirty":
            ending = [("split", line_of(f"calls {name}")), (name, line_of(f"line of {name}"))]
            exact = sum(n for stack, n in stacks.items() if python_frames(stack)[2:] == ending)
            assert exact > 0.9 * count(stacks, name), stacks
        assert all(functions(stack)[:3] == ["<module>", "main", "split"] for stack in stacks)
        assert not any(re.search(r"(^|;)_?Py|\[python", stack) for stack in stacks), stacks

    def check_generator(self):
        stacks = self.stacks("generator", 15)
        inner = [stack for stack in stacks if "thirty" in functions(stack)]
        assert inner and {tuple(python_frames(stack)[3:7]) for stack in inner} == {
            (
                ("__init__", line_of("line of the constructor")),
                ("<genexpr>", line_of("line of the constructor")),
                ("produce", line_of("line of the generator")),
                ("größe_函数_𠀀", line_of("line of the function that is not ASCII")),
            )
        }

    def check_callback(self):
        """C code calls Python code, and its frames lie between the two Python functions."""
        stacks = self.stacks("callback", 15)
        inner = [stack for stack in stacks if "thirty" in functions(stack)]
        joined = rf".*;callback \S+:{line_of('calls qsort')}\);[^(]*qsort[^(]*;compare \S+;thirty .*"
        assert inner and all(re.fullmatch(joined, stack) for stack in inner), stacks

    def check_threads(self, prefix=()):
        """Each call starts a new thread."""
        in_thread = re.compile(r"\S*_bootstrap \(threading.py:\d+\);.*;split \S+;seventy ").match
        self.stream("profile", "-p", self.pid, prefix=prefix).gather(
            lambda: self.work.do("in_thread", 100),
            lambda samples: any(in_thread(row["stack"]) for row in rows(samples, "profile")),
        )

    def check_recursion(self):
        stacks = self.stacks("deep", 15)
        depths = {functions(s).count("recurse") for s in stacks if "seventy" in functions(s)}
        assert depths == {901}

    def check_native_callers(self, wanted=150):
        """Two neighbouring lines call two libraries, each for a fraction of a millisecond."""
        stacks = self.stacks("neighbours", wanted)
        patterns = {"zlib": "deflate|libz", "OpenSSL": "(?i)sha256|libcrypto"}
        callers = lambda pattern: {python_frames(s)[-1] for s in stacks if re.search(pattern, s)}
        assert any(map(callers, patterns.values())), stacks
        for library, pattern in patterns.items():
            line = "neighbours", line_of(f"neighbour in {library}")
            # On a slow machine, each call of one library can end before hwtop has read its caller.
            assert callers(pattern) or line in callers("native frames dropped"), stacks
            assert callers(pattern) <= {line}, stacks

    def impossible_share(self, wanted):
        possible = [
            [("tiny", line_of(f"calls {side}")), (side, line_of(f"calls {side}_leaf"))]
            for side in ("left", "right")
        ]

        def is_possible(frames):
            names = [name for name, _ in frames]
            chain = next((c for c in possible if names[3:4] == [c[1][0]]), None)
            return names[:3] == ["<module>", "main", "tiny"] and (
                len(frames) == 3
                or (chain and frames[2] == chain[0] and len(frames) == 4)
                or (chain and frames[2:4] == chain and names[4:] == [f"{names[3]}_leaf"])
            )

        self.stacks("tiny", wanted)
        tiny = {"tiny", "left", "right", "left_leaf", "right_leaf"}
        shown = [r for r in rows(self.samples, "profile") if tiny & set(functions(r["stack"]))]
        wrong = [row for row in shown if not is_possible(python_frames(row["stack"]))]
        print(*wrong, sep="\n")
        return sum(row["samples"] for row in wrong) / sum(row["samples"] for row in shown)

    def check_waits(self):
        """Both functions sleep through the same native frames."""
        self.stacks("waits", 60, "offcpu")
        for name, least in ("short_wait", 0.003), ("long_wait", 0.007):
            found = [r for r in rows(self.samples, "offcpu") if name in functions(r["stack"])]
            assert {python_frames(row["stack"])[-1] for row in found} == {
                (name, line_of(f"line of {name}"))
            }
            waits = sum(row["waits"] for row in found)
            assert waits >= 25
            assert sum(row["blocked_seconds"] for row in found) / waits > 0.95 * least
            assert not any(re.search("bpf|trac", row["stack"].split(")")[-1]) for row in found)
