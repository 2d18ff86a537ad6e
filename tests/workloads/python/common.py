"""Helpers for the workloads. Each workload runs the function that its first argument names."""

import os
import signal
import sys
import time


def spin(seconds):
    """Uses `seconds` of this thread's CPU time."""
    deadline = time.thread_time() + seconds
    while time.thread_time() < deadline:
        total = 0
        for number in range(5000):
            total += number * number  # marker: hot line


def run_case(cases):
    """Starts once the file "start" exists, creates "done", and lives until it is killed."""
    while not os.path.exists("start"):
        pass
    # After it has detected the interpreter, stacktop can need another drain to start capturing.
    deadline = time.thread_time() + 0.08
    while time.thread_time() < deadline:
        pass
    cases[sys.argv[1]]()
    sys.stdout.flush()
    create_file("done")
    signal.pause()


def create_file(path):
    os.close(os.open(path, os.O_CREAT))
