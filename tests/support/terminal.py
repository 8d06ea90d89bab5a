"""hwtop on a pty, seen through a terminal emulator."""

import fcntl
import os
import pty
import re
import select
import signal
import struct
import subprocess
import termios
import time
from pathlib import Path

import pyte

from support.program import PATIENCE

UP, DOWN, RIGHT, LEFT = "\x1bOA", "\x1bOB", "\x1bOC", "\x1bOD"
HOME, END, PAGE_DOWN, DELETE = "\x1bOH", "\x1bOF", "\x1b[6~", "\x1b[3~"
F2, F3, F6, F7, F8 = "\x1bOQ", "\x1bOR", "\x1b[17~", "\x1b[18~", "\x1b[19~"
ENTER, ESCAPE, BACKSPACE = "\r", "\x1b", "\x7f"
YES = DOWN + ENTER  # the answer to a confirmation


class Screen(pyte.Screen):
    """With xterm's sequences for repeating a character and scrolling, which pyte lacks."""

    last = " "

    def draw(self, data):
        self.last = data[-1]
        super().draw(data)

    def repeat(self, count=1):
        self.draw(self.last * count)

    def scroll(self, edge, step, count):
        y, self.cursor.y = self.cursor.y, (self.margins or (0, self.lines - 1))[edge]
        for _ in range(max(count, 1)):
            step()
        self.cursor.y = y

    def scroll_up(self, count=1):
        self.scroll(1, self.index, count)

    def scroll_down(self, count=1):
        self.scroll(0, self.reverse_index, count)


class ByteStream(pyte.ByteStream):
    csi = {**pyte.ByteStream.csi, "b": "repeat", "S": "scroll_up", "T": "scroll_down"}
    events = pyte.ByteStream.events | {"repeat", "scroll_up", "scroll_down"}


def start_as_from_a_shell(controlling):
    """The tests themselves may run under nohup or in the background, with signals ignored."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTSTP, signal.SIGUSR1):
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    if controlling:
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)


class Terminal:
    def __init__(self, command, size=(120, 40), controlling=True, **options):
        self.master, self.slave = pty.openpty()
        self.modes_before = termios.tcgetattr(self.slave)
        self.screen = Screen(*size)
        self.stream = ByteStream(self.screen)
        self.output = b""
        self.resize(*size)
        self.process = subprocess.Popen(
            command,
            stdin=self.slave,
            stdout=self.slave,
            stderr=subprocess.PIPE,
            start_new_session=True,
            preexec_fn=lambda: start_as_from_a_shell(controlling),
            **options,
        )

    def resize(self, columns, lines):
        self.screen.resize(lines, columns)
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("HHHH", lines, columns, 0, 0))

    def pump(self, seconds=0.05):
        """Reads for that long, and then until the output pauses."""
        end = time.monotonic() + seconds
        while select.select([self.master], [], [], max(end - time.monotonic(), 0.004))[0]:
            chunk = os.read(self.master, 1 << 16)
            self.output += chunk
            self.stream.feed(chunk)
            if time.monotonic() > end + 1:
                break

    def is_runnable(self):
        try:
            return Path(f"/proc/{self.process.pid}/stat").read_bytes().rpartition(b") ")[2][:1] == b"R"
        except OSError:
            return False

    def finish_frame(self):
        """On a busy machine, hwtop can wait for a CPU between two writes of one frame."""
        end = time.monotonic() + 0.5
        while time.monotonic() < end and (
            self.is_runnable() or select.select([self.master], [], [], 0)[0]
        ):
            self.pump(0)

    @property
    def lines(self):
        rows = (self.screen.buffer[y] for y in range(self.screen.lines))
        return ["".join(row[x].data for x in range(self.screen.columns)) for row in rows]

    @property
    def text(self):
        return "\n".join(self.lines)

    def wait_until(self, check, timeout=PATIENCE):
        deadline = time.monotonic() + timeout
        while True:
            self.pump(0.02)
            if result := check():
                self.finish_frame()
                return result
            assert time.monotonic() < deadline, f"the screen stayed:\n{self.text}"

    def wait(self, pattern, timeout=PATIENCE):
        return self.wait_until(lambda: re.search(pattern, self.text, re.MULTILINE), timeout)

    def wait_message(self, pattern):
        """Wherever the lines happen to break, in a panel too."""
        return self.wait_until(lambda: re.search(pattern, " ".join(self.text.replace("│", " ").split())))

    def wait_gone(self, pattern):
        self.wait_until(lambda: not re.search(pattern, self.text, re.MULTILINE))

    def send(self, *keys):
        for key in keys:
            os.write(self.master, key.encode())
            self.pump(0.1 if key == ESCAPE else 0.02)

    def click(self, text, button=0):
        self.wait(re.escape(text))
        y, line = next((y, line) for y, line in enumerate(self.lines) if text in line)
        place = f"\x1b[<{button};{line.index(text) + 1};{y + 1}"
        self.send(place + "M" + (place + "m" if button == 0 else ""))

    @property
    def selected(self):
        """The highlighted row of a table, or nothing."""
        for y, line in enumerate(self.lines):
            cell = self.screen.buffer[y][self.screen.columns - 4]
            if y > 1 and (cell.bg != "default" or cell.reverse):
                return line
        return ""

    def pids(self):
        return [int(pid) for pid in re.findall(r"^[│|] +(\d+) +[a-z]", self.text, re.MULTILINE)]

    def is_restored(self):
        self.pump()
        return (
            termios.tcgetattr(self.slave) == self.modes_before
            and self.output.rfind(b"\x1b[?1049l") > self.output.rfind(b"\x1b[?1049h")
            and self.output.rfind(b"1000l") > self.output.rfind(b"1000h")
            and self.output.rfind(b"?2004l") > self.output.rfind(b"?2004h")
            and not self.screen.cursor.hidden
        )

    def finish(self):
        """Waits for the end; returns the exit status and what went to stderr."""
        if self.master is None:
            self.process.wait(PATIENCE)
        else:
            self.wait_until(lambda: self.process.poll() is not None)
        return self.process.returncode, self.process.stderr.read().decode()

    def hang_up(self):
        os.close(self.master)
        self.master = None

    def close(self):
        """Quitting must end it cleanly, which also lets the sanitizers have their say."""
        try:
            if self.process.returncode is None and self.master is not None:
                self.send(ESCAPE, ESCAPE, "q")
                status, errors = self.finish()
                assert status == 0, errors
        finally:
            self.process.kill()
            self.process.wait()
            self.process.stderr.close()
            os.close(self.slave)
            if self.master is not None:
                self.hang_up()
