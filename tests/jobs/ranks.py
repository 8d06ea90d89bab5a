"""A distributed job in plain Python: ranks.py SCENARIO RANKS [LAUNCHER]

It starts its ranks with the variables of that launcher. Each scenario is a function that a rank
calls. The working folder has libruntime.so.
"""

import contextlib
import ctypes
import mmap
import os
import queue
import signal
import socket
import subprocess
import sys
import threading
import time

VARIABLES = {
    "torch": ["RANK", "WORLD_SIZE"],
    "slurm": ["SLURM_PROCID", "SLURM_NTASKS", "SLURM_STEP_ID"],
    "openmpi": ["OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"],
}
BAD_STEP = 5


def all_reduce():
    peers.send(b"x")
    peers.recv(1)


def barrier():
    peers.send(b"x")
    peers.recv(1)


def broadcast_object_list():
    peers.recv(1)


def loss_item(kernel_ms, step=0):
    """Spins until the card has run a kernel, and has summed the gradients of this step."""
    steps[rank] = step
    stream = (ctypes.c_int64 * 4)(kernel_ms, ranks, step, ctypes.addressof(steps))
    runtime.cudaStreamSynchronize(stream)


def work(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(100))


def train(fault=None, each_step=None, wait=all_reduce):
    """The last rank calls `fault` in one step, and rank 1 calls `each_step` in every step."""
    for step in range(1, 10**9):
        if fault and step == BAD_STEP and rank == ranks - 1:
            fault()
        if each_step and rank == 1:
            each_step()
        time.sleep(0.01)
        wait() if wait else loss_item(0, step)


def keep_log():
    """Like the threads of a logger, which go on in a hung job."""
    while True:
        time.sleep(0.05)
        with open(os.devnull, "w") as log:
            print([time.time() + number for number in range(20)][0], file=log)


# Jobs that hang


def read_next_shard():
    os.mkfifo("shard.fifo")
    os.read(os.open("shard.fifo", os.O_RDWR), 1)


def refresh_cache():
    lock = threading.Lock()
    with lock, lock:
        pass


def wait_for_marker():
    while not os.path.exists("marker"):
        time.sleep(0.02)


def poll_flag():
    ready = False
    while not ready:
        pass


def decode_image():
    runtime.wait_for_flag(ctypes.byref(ctypes.c_int()))


def take_prefetched():
    queue.Queue().get()


def debug_here():
    os.kill(os.getpid(), signal.SIGSTOP)


def hang_in(function, **how):
    return lambda: train(function, **how)


def all_wait_alike():
    train()  # the launcher answers no more after a few steps


def different_collectives():
    train(barrier)


# Jobs that are slow


def tokenize():
    work(0.15)


def fetch_labels():
    time.sleep(0.2)


# Jobs that are healthy


def in_one_wait():
    """It has no counter, and is in the same spinning call in every sample."""
    stream = (ctypes.c_int64 * 4)(700)
    while True:
        runtime.cudaStreamSynchronize(stream)


def fit_model():
    runtime.multiply_matrices(10**9)


def score_everything():
    for sample in range(10**12):
        time.sleep(0.01)


def save_checkpoint():
    time.sleep(20)


def copy_weights():
    subprocess.run([sys.executable, "-c", "import time\nwhile True: sum(range(99999)); time.sleep(.005)"])


def on_another_thread():
    helper = threading.Thread(target=lambda: [(work(0.005), time.sleep(0.01)) for _ in iter(int, 1)])
    helper.start()
    helper.join()


def idle_server():
    queue.Queue().get() if rank == 0 else broadcast_object_list()


def listening_server():
    socket.create_server(("127.0.0.1", 0)).accept() if rank == 0 else all_reduce()


SCENARIOS = {
    **{
        function.__name__: hang_in(function)
        for function in [read_next_shard, refresh_cache, wait_for_marker, poll_flag, decode_image]
        + [take_prefetched, debug_here, fit_model, score_everything, save_checkpoint]
        + [copy_weights, on_another_thread]
    },
    "all_spin": hang_in(poll_flag, wait=None),
    "tokenize": lambda: train(each_step=tokenize),
    "fetch_labels": lambda: train(each_step=fetch_labels, wait=None),
    "healthy": train,
}


def launch(launcher):
    with open("steps", "wb") as file:
        file.write(bytes(8 * ranks))
    links = []
    is_partial = scenario == "all_wait_alike"
    for number in range(ranks):
        ours, theirs = socket.socketpair()
        values = [number, ranks + 8 * is_partial, 0]
        env = {**os.environ, **dict(zip(VARIABLES[launcher], map(str, values)))}
        command = [sys.executable, *sys.argv[:3], "--rank", str(number)]
        # Under Slurm a rank usually starts with a shell script.
        wrapper = ["sh", "-c", '"$@"; exit', "sh"] if launcher == "slurm" else []
        subprocess.Popen([*wrapper, *command], env=env, stdin=theirs)
        links.append(ours)
    answered = BAD_STEP - 1 if is_partial or scenario == "different_collectives" else 10**9
    for _ in range(answered):
        for link in links:
            link.recv(1)
        for link in links:
            link.send(b"x")
    signal.pause()


scenario, ranks = sys.argv[1], int(sys.argv[2])
if "--rank" in sys.argv:
    rank, peers = int(sys.argv[-1]), socket.socket(fileno=0)
    runtime = ctypes.CDLL("./libruntime.so")
    with contextlib.closing(open("steps", "r+b")) as file:
        steps = (ctypes.c_int64 * ranks).from_buffer(mmap.mmap(file.fileno(), 0))
    threading.Thread(target=keep_log, daemon=True).start()
    (SCENARIOS.get(scenario) or globals()[scenario])()
else:
    launch(sys.argv[3] if len(sys.argv) > 3 else "torch")
