"""A Python program whose stacks are known, for Python 3.8 and later.

It reads lines such as "split 200", does that work for so many milliseconds, and prints how many
nanoseconds it took. Tests find a line by the comment at its end.
"""

import ctypes
import hashlib
import os
import sys
import threading
import time
import zlib

NOISE = os.urandom(1 << 18)
libc = ctypes.CDLL(None)


def seventy():
    for _ in range(35000): pass  # line of seventy  # fmt: skip


def thirty():
    for _ in range(15000): pass  # line of thirty  # fmt: skip


def split():
    seventy()  # calls seventy
    thirty()  # calls thirty


def compress():
    zlib.compress(NOISE[:8000], 1)  # calls zlib


def digest():
    hashlib.sha256(NOISE).digest()  # calls OpenSSL


def libraries():
    compress()
    digest()
    thirty()


def neighbours():
    small, large, first, second = NOISE[:8000], NOISE, zlib.compress, hashlib.sha256
    for _ in range(10):
        first(small)  # neighbour in zlib
        second(large)  # neighbour in OpenSSL


def left_leaf():
    pass


def right_leaf(a=1, b=2):
    return a


def left():
    left_leaf()  # calls left_leaf


def right():
    right_leaf()  # calls right_leaf


def tiny():
    for _ in range(1000):
        left()  # calls left
        right()  # calls right


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
def compare(a, b):
    thirty()  # line of compare
    return 0


def callback():
    libc.qsort((ctypes.c_int * 8)(), 8, 4, compare)  # calls qsort


def größe_函数_𠀀():
    thirty()  # line of the function that is not ASCII


def produce():
    for _ in range(4):
        yield größe_函数_𠀀()  # line of the generator


class Consumer:
    def __init__(self):
        sum(1 for _ in produce())  # line of the constructor


def generator():
    for _ in range(5):
        Consumer()


def recurse(depth):
    return recurse(depth - 1) if depth else [seventy() for _ in range(10)]


def deep():
    recurse(900)


def too_deep():
    recurse(1500)


def short_wait():
    time.sleep(0.003)  # line of short_wait


def long_wait():
    time.sleep(0.007)  # line of long_wait


def waits():
    short_wait()
    long_wait()


def in_thread():
    thread = threading.Thread(target=lambda: [split() for _ in range(30)])
    thread.start()
    thread.join()


def fresh_code():
    """Each code object is freed before the next is made, so they share an address."""
    for name in "first", "second":
        exec(compile(f"def {name}():\n    {name}_work()\n{name}()", f"<{name}>", "exec"))


def first_work():
    for _ in range(10):
        seventy()


def second_work():
    for _ in range(10):
        seventy()


def rest(barrier):
    barrier.wait()
    time.sleep(1000)  # line of rest


def hold_gil():
    """One thread sleeps without the GIL, and then the main thread sleeps with it."""
    barrier = threading.Barrier(2)
    threading.Thread(target=rest, args=[barrier], daemon=True).start()
    barrier.wait()
    time.sleep(0.05)
    print(0, flush=True)
    ctypes.PyDLL(None).sleep(1000)  # holds the GIL


def main():
    sys.setrecursionlimit(2000)
    print("ready", flush=True)
    for line in sys.stdin:  # waits for a command
        verb, milliseconds = line.split()
        work, start = globals()[verb], time.monotonic_ns()
        while time.monotonic_ns() < start + int(milliseconds) * 10**6:
            work()
        print(time.monotonic_ns() - start, flush=True)


if __name__ == "__main__":
    main()
