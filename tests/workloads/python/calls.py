"""Workloads for the callers of a sample."""

import os
import threading
import time

from common import run_case, spin


def heavy_caller():
    spin(0.03)


def light_caller():
    spin(0.01)


def run_split():
    """Prints the percentage of the time that heavy_caller took."""
    seconds = {heavy_caller: 0, light_caller: 0}
    for _ in range(20):
        for function in seconds:
            start = time.thread_time()
            function()
            seconds[function] += time.thread_time() - start
    print(100 * seconds[heavy_caller] / sum(seconds.values()))


def call_left(extension):
    extension.spin_left(2000)


def call_right(extension):
    extension.spin_right(2000)


def interpret():
    total = 0
    for number in range(60):
        total += number


def run_alternation():
    import extension

    deadline = time.thread_time() + 1
    while time.thread_time() < deadline:
        for _ in range(1000):
            call_left(extension)
            interpret()
            call_right(extension)
            interpret()


def run_callbacks():
    import extension

    def do_nothing():
        pass

    def inner_callback():
        for _ in range(1000):
            extension.call_back(do_nothing)
        extension.spin_left(50000)

    def outer_callback():
        extension.call_back(inner_callback)

    deadline = time.thread_time() + 0.6
    while time.thread_time() < deadline:
        extension.call_back(outer_callback)


def release_gil():
    import extension

    while time.thread_time() < 0.15:
        extension.spin_without_gil(1000000)


def hold_gil():
    spin(0.15)


def run_in_child():
    spin(0.15)


def run_workers():
    threads = [threading.Thread(target=target) for target in (release_gil, hold_gil)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if os.fork() == 0:
        run_in_child()
        os._exit(0)
    os.wait()


def recurse(depth):
    if depth:
        recurse(depth - 1)
    else:
        spin(0.2)


def run_recursion():
    recurse(300)


def run_reuse():
    """Runs functions whose code objects are freed in turn. Each calls the C function of its name."""
    import extension

    index = 0
    deadline = time.thread_time() + 0.7
    while time.thread_time() < deadline:
        side = ("left", "right")[index % 2]
        name = f"{side}_{index:04}"
        index += 1
        namespace = {"spin": getattr(extension, f"spin_{side}"), "time": time}
        exec(f"def {name}(end):\n while time.thread_time() < end: spin(100000)", namespace)
        namespace[name](time.thread_time() + (0.1 if index % 5 == 0 else 0.005))
        namespace.clear()


run_case(globals())
