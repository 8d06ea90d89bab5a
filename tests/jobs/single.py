"""Jobs of one process and its workers, in plain Python: single.py SCENARIO"""

import http.server
import multiprocessing
import os
import queue
import sys
import threading
import time


def work(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass


def box_blur():
    end = time.thread_time() + 0.1
    while time.thread_time() < end:
        pass


def open_archive():
    os.mkfifo("archive.fifo")
    open("archive.fifo")


def produce(batches, prepare, hangs):
    start = time.monotonic()
    while True:
        prepare()
        if hangs and time.monotonic() > start + 4:
            open_archive()
        batches.put(0)


def train(prepare, step_seconds=0, hangs=False):
    batches = multiprocessing.Queue(2)
    multiprocessing.Process(target=produce, args=(batches, prepare, hangs)).start()
    while True:
        batches.get()
        time.sleep(step_seconds)


def bpe_tokenize():
    while True:
        sum(hash(str(number)) for number in range(10000))


def start_threads(function, count=8):
    for _ in range(count):
        threading.Thread(target=function).start()


def light_requests():
    while True:
        work(0.0005)
        time.sleep(0.02)


def burst():
    """Its threads fight for the GIL for a moment, and then it only has a timer."""
    end = time.monotonic() + 4
    start_threads(lambda: any(time.monotonic() > end for _ in iter(int, 1)))
    while True:
        time.sleep(0.1)


def square(number):
    work(0.05)
    return number * number


def busy_pool():
    with multiprocessing.Pool(1) as pool:
        sum(pool.imap(square, range(10**4)))


def idle_pool():
    with multiprocessing.Pool(2) as pool:
        pool.map(square, range(40))
        queue.Queue().get()


def idle_server():
    start_threads(threading.Event().wait)
    work(2)
    http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler).serve_forever()


def thirds():
    """A third of its time asleep, a third at a lock, and the rest at work."""
    lock = threading.Lock()
    lock.acquire()
    while True:
        work(0.03)
        time.sleep(0.03)
        lock.acquire(timeout=0.03)


{
    "starved": lambda: train(box_blur),
    "hung_worker": lambda: train(box_blur, hangs=True),
    "well_fed": lambda: train(lambda: work(0.01), step_seconds=0.05),
    "gil": lambda: start_threads(bpe_tokenize),
    "light_threads": lambda: start_threads(light_requests),
    "burst": burst,
    "busy_pool": busy_pool,
    "idle_pool": idle_pool,
    "idle_server": idle_server,
    "thirds": thirds,
}[sys.argv[1]]()
