"""The real command and real workers, interrupted in the ways that long runs are."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

import psutil
import pytest
import torch
from safetensors.torch import load_file
from torch import nn

from baselines.algorithms import FedCurv
from baselines.workers.cluster import DaskExecutor
from baselines.workers.executors import WorkerError, wait_for_end
from noniid_data import load_federation

ROUNDS = 30
RUN = "--dataset digits --scheme dirichlet --algorithm fedcurv --model lenet --num-clients 3"


@pytest.fixture(scope="module")
def start():
    started = []
    # A shell's background job ignores Ctrl-C, and its children would inherit that.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)

    def start(*arguments, **options):
        command = [sys.executable, "-m", *map(str, arguments)]
        started.append(subprocess.Popen(command, start_new_session=True, text=True, **options))
        return started[-1]

    yield start
    signal.signal(signal.SIGINT, before)
    for process in started:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def reproduce(start, out, *more):
    return start(
        "baselines.reproduce",
        *RUN.split(),
        "--rounds",
        ROUNDS,
        "--out",
        out,
        *more,
        stderr=subprocess.PIPE,
    )


def after_a_round(process):
    assert any(" round " in line and " left" in line for line in process.stderr)
    return psutil.Process(process.pid).children(recursive=True)


def finish(process):
    errors = process.communicate(timeout=300)[1]
    assert process.returncode == 0, errors
    return errors


def weights(out):
    (folder,) = out.glob("digits-*")
    rounds = [row["round"] for row in json.loads((folder / "result.json").read_text())["history"]]
    assert rounds == list(range(1, ROUNDS + 1))
    return torch.cat(
        [tensor.flatten() for tensor in load_file(folder / "model.safetensors").values()]
    )


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture(scope="module")
def expected(start, tmp_path_factory):
    """From two commands started on one folder at once."""
    out = tmp_path_factory.mktemp("whole")
    logs = [
        finish(process) for process in [reproduce(start, out, "--workers", 1) for _ in range(2)]
    ]
    assert "".join(logs).count(" round ") == ROUNDS
    return weights(out)


def test_ctrl_c_kill_and_a_dead_worker_all_resume_to_the_same_weights(start, expected, tmp_path):
    for blow in ("ctrl-c", "kill", "dead worker"):
        process = reproduce(start, tmp_path, "--workers", 2)
        children = after_a_round(process)
        if blow == "ctrl-c":
            os.killpg(process.pid, signal.SIGINT)
        elif blow == "kill":
            process.kill()
        else:
            next(child for child in children if "LokyProcess" in " ".join(child.cmdline())).kill()
        errors = process.communicate(timeout=60)[1]
        assert process.returncode and "Traceback" not in errors, errors
        assert {"ctrl-c": "interrupted", "kill": "", "dead worker": "worker process died"}[
            blow
        ] in errors
        wait_until(lambda children=children: all(map(is_gone, children)))
    finish(reproduce(start, tmp_path, "--workers", 1))
    assert torch.equal(weights(tmp_path), expected)


@pytest.fixture
def cluster(start, tmp_path):
    """Start a scheduler on loopback, with workers. Gives its address and their processes."""

    def cluster(count, *options):
        loopback = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        quiet = {"stderr": subprocess.DEVNULL, "cwd": tmp_path}
        file = tmp_path / "scheduler.json"
        start("dask", "scheduler", *loopback, "--port", 0, "--scheduler-file", file, **quiet)
        wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        address = json.loads(file.read_text())["address"]
        worker = "dask", "worker", address, *loopback, "--nthreads", 1, "--no-nanny", *options
        return address, [start(*worker, **quiet) for _ in range(count)]

    return cluster


def test_a_worker_of_little_memory_finishes_and_its_loss_is_reported(cluster, train, monkeypatch):
    """Sixteen clients' results, of 64 MB each, do not fit in this worker at once."""
    address, (worker,) = cluster(1, "--memory-limit", "1.2GB")
    monkeypatch.setattr("baselines.workers.cluster.PATIENCE_SECONDS", 4.0)
    rows = torch.rand(32, 2).numpy(), [0, 1] * 16
    federation = load_federation((rows, rows), "iid", num_clients=16)
    model = nn.Sequential(nn.Linear(2, 1500), nn.Linear(1500, 1500), nn.Linear(1500, 2))
    with DaskExecutor(address) as executor:
        assert executor.look_ahead == 2
        result, _ = train(federation, FedCurv(), model=model, executor=executor, rounds=1)
        assert result["history"][0]["images"] == 32
        threading.Timer(0.5, worker.kill).start()
        with pytest.raises(WorkerError, match="no workers for 4 s"):
            train(federation, FedCurv(), model=model, executor=executor)


def test_a_parents_end_is_seen_without_getppid():
    """On Windows, `os.getppid` still gives a dead parent's id."""
    process = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE)
    watcher = threading.Thread(target=wait_for_end, args=(process.pid,), daemon=True)
    watcher.start()
    watcher.join(0.3)
    assert watcher.is_alive()
    process.kill()
    watcher.join(30)
    assert not watcher.is_alive()
    process.wait()


def test_a_dask_cluster_gives_the_same_weights_though_a_worker_is_killed(
    start, cluster, expected, tmp_path
):
    address, workers = cluster(2)
    process = reproduce(start, tmp_path / "runs", "--scheduler", address, "--workers", 2)
    assert not any("LokyProcess" in " ".join(child.cmdline()) for child in after_a_round(process))
    workers[0].kill()
    finish(process)
    assert torch.equal(weights(tmp_path / "runs"), expected)
