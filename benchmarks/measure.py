"""Running one contender in a fresh process, for its seconds and peak memory."""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import psutil

# Only the contender's own module is imported, so that a fresh process costs what a user's would.
_PROGRAM = """
import importlib, json, sys
module, name = sys.argv[1].rsplit(".", 1)
seconds = getattr(importlib.import_module("benchmarks." + module), name)(*json.loads(sys.argv[2]))
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(json.dumps([seconds, int(peak.split()[1]) * 1024]))
"""
_SAMPLE_EVERY = 0.5


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_bytes: int


def measure(function: str, *arguments: Any) -> Measurement:
    """`function` returns the seconds that count, or None for those of its whole process."""
    command, peak = [sys.executable, "-c", _PROGRAM, function, json.dumps(arguments)], 0
    with tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True)
        while True:
            try:
                output = process.communicate(timeout=_SAMPLE_EVERY)[0]
                break
            except subprocess.TimeoutExpired:
                peak = max(peak, family_bytes(process.pid))
        whole = time.perf_counter() - started
        if process.returncode:
            errors.seek(0)
            raise RuntimeError(f"{function} failed:\n{errors.read()}")
    seconds, own_peak = json.loads(output.splitlines()[-1])
    return Measurement(whole if seconds is None else seconds, max(peak, own_peak))


def family_bytes(pid: int) -> int:
    """The proportional set size of a process and its children: shared pages count once."""
    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        if children := parent.children(recursive=True):
            return sum(process.memory_full_info().pss for process in [parent, *children])
    return 0
