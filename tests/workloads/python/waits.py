"""Workloads for garbage collection and for waits."""

import gc
import os
import queue
import threading
import time

from common import create_file, run_case, spin


def allocate_containers():
    """Prints the percentage of the time that automatic collections took."""
    times = {"start": 0, "stop": 0}

    def record_time(phase, _):
        times[phase] += time.thread_time()

    gc.callbacks.append(record_time)
    gc.set_threshold(20000, 2, 2)
    start = time.thread_time()
    while time.thread_time() < start + 0.8:
        containers = []
        for _ in range(150000):
            containers.append([])
    print(100 * (times["stop"] - times["start"]) / (time.thread_time() - start))


def run_during_finalizer():
    spin(0.15)


class Cycle:
    def __del__(self):
        spin(0.1)
        thread = threading.Thread(target=run_during_finalizer)
        thread.start()
        thread.join()


def collect_cycle():
    cycle = Cycle()
    cycle.reference = cycle
    del cycle
    gc.collect()


def compete_for_gil():
    spin(0.25)


def run_contention():
    threads = [threading.Thread(target=compete_for_gil) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


class Server:
    def wait_for_request(self):
        queue.SimpleQueue().get()  # marker: queue

    def read_reply(self):
        reader, _ = os.pipe()
        create_file("ready")
        os.read(reader, 1)  # marker: pipe


def run_hung_server():
    threading.Thread(target=Server().wait_for_request).start()
    Server().read_reply()


run_case(globals())
