#!/usr/bin/env python3
"""The time that importing the installed package takes, in fresh interpreters."""

import statistics
import subprocess
import sys

ROUNDS = 21
TIMED = "import time; began = time.perf_counter(); {}; print(time.perf_counter() - began)"

if __name__ == "__main__":
    for statement in ["import stoker", "from stoker import *", "import numpy"]:
        command = [sys.executable, "-c", TIMED.format(statement)]
        median = statistics.median(float(subprocess.check_output(command)) for _ in range(ROUNDS))
        print(f"{statement:22} {median * 1000:5.1f} ms")
