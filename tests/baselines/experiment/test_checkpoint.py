import shutil
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pytest
import torch
from torch import nn

from baselines.algorithms import FedCurv
from noniid_data import load_federation
from noniid_data.common import read_results, until_round

STORED = Path(__file__).parents[2] / "stored"


@pytest.fixture
def small(train):
    """Train the run of the stored samples."""
    x = np.arange(96).reshape(48, 2) % 7 / 7
    table = pa.table({"a": x[:, 0], "b": x[:, 1], "label": (x[:, 0] > 0.4).astype(int)})
    federation = load_federation({"train": table, "test": table}, "iid", num_clients=2)
    model = nn.Linear(2, 2)
    model.load_state_dict({"weight": torch.eye(2), "bias": torch.zeros(2)})
    options = {"model": model, "lr": 0.1, "batch_size": 8}

    def small(out="runs", algorithm=None, **more):
        return train(federation, algorithm or FedCurv(), out, **options | more)

    return small


def one(folder, pattern):
    (file,) = folder.glob(f"runs/*/{pattern}.safetensors")
    return file


def zero_the_end(file):
    file.write_bytes(file.read_bytes()[:-8] + bytes(8))


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_run_opens_and_extends(small, tmp_path, version):
    shutil.copytree(STORED / f"runs-{version}", tmp_path / "runs")
    (stored,) = read_results(tmp_path / "runs")
    assert stored["format_version"] == version and small()[0] == stored
    extended, weights = small(rounds=3)
    assert extended["history"][:2] == stored["history"]
    _, unbroken = small("unbroken", rounds=3)
    torch.testing.assert_close(weights, unbroken, rtol=0, atol=1e-4)  # stored by another CPU


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("pattern", ["memory-2-1*", "memory-*"])
def test_a_missing_memory_is_refused(small, tmp_path, version, pattern):
    shutil.copytree(STORED / f"runs-{version}", tmp_path / "runs")
    for file in tmp_path.glob(f"runs/*/checkpoint/{pattern}"):
        file.unlink()
    with pytest.raises(ValueError, match=r"memory-2-\d.safetensors is missing"):
        small(rounds=3)


@pytest.mark.parametrize("name", ["state-2", "memory-2-0"])
def test_a_damaged_checkpoint_is_refused_and_left_as_it_is(small, tmp_path, name):
    small()
    file = one(tmp_path, f"checkpoint/{name}")
    sound = file.read_bytes()
    zero_the_end(file)
    with pytest.raises(ValueError, match=f"{name}.safetensors is damaged"):
        small(rounds=3)
    file.write_bytes(sound)
    torch.testing.assert_close(small(rounds=3)[1], small("unbroken", rounds=3)[1], rtol=0, atol=0)


def test_damaged_final_weights_are_written_again_or_refused(small, tmp_path):
    small()
    file = one(tmp_path, "model")
    sound = file.read_bytes()
    zero_the_end(file)
    small()
    assert file.read_bytes() == sound
    zero_the_end(file)
    shutil.rmtree(file.with_name("checkpoint"))
    with pytest.raises(ValueError, match="is damaged"):
        small()


def test_fewer_rounds_cut_the_history_and_lose_nothing(small):
    whole, _ = small(rounds=3)
    assert small(rounds=1)[0]["history"] == whole["history"][:1]
    assert small(rounds=3)[0] == whole
    with pytest.raises(ValueError, match="no score for round 2"):
        until_round(whole | {"history": whole["history"][::2]}, 2)


def test_files_get_the_usual_mode(small, tmp_path):
    small()
    (tmp_path / "usual").touch()
    modes = {file.stat().st_mode for file in tmp_path.rglob("*.safetensors")}
    assert modes == {(tmp_path / "usual").stat().st_mode}


@pytest.mark.parametrize("name", ["fedcurv", "fedadam", "scaffold", "moon", "fedper", "ditto"])
def test_no_file_is_deleted_or_replaced_while_mapped_or_open(small, monkeypatch, name):
    """Windows refuses both."""
    checked = []

    def as_on_windows(action):
        def guarded(*paths, **options):
            process = psutil.Process()
            in_use = {each.path for each in (*process.memory_maps(), *process.open_files())}
            assert not in_use & set(map(str, paths))
            checked.extend(paths)
            return action(*paths, **options)

        return guarded

    monkeypatch.setattr("baselines.core.storage._LEAST_MAPPED_BYTES", 0)
    monkeypatch.setattr(Path, "unlink", as_on_windows(Path.unlink))
    monkeypatch.setattr(Path, "replace", as_on_windows(Path.replace))
    small(algorithm=name, model="mlp", rounds=3)
    assert {"report-0", "state-1.safetensors"} <= {Path(path).name for path in checked}
