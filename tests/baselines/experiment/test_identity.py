import importlib
import subprocess
import sys
from dataclasses import make_dataclass
from pathlib import Path

import pytest
import torch
from torch import nn

from baselines import ALGORITHMS, Settings
from baselines.algorithms import Centralized, FedAvg, FedProx
from baselines.core import machine
from baselines.core.settings import option
from baselines.experiment.identity import describe_run
from noniid_data import load_federation
from noniid_data.common import read_results

ROOT = Path(__file__).parents[3]


def name(algorithm=None, settings=None):
    return describe_run("data", "iid", {}, algorithm or FedAvg(), settings or Settings())["name"]


def test_the_reference_runs_keep_their_names():
    runs = read_results(ROOT / "results")
    assert runs
    for run in runs:
        algorithm = ALGORITHMS[run["algorithm"]](**run["hyperparameters"])
        context = run["dataset"], run["variant"], run["data"]
        assert describe_run(*context, algorithm, Settings(**run["settings"]))["name"] == run["name"]


def grown(kind):
    """`kind` as a later release might have it, with one more field."""
    fields = [("extra", float, option(1.0, "a new option"))]
    later = make_dataclass(kind.__name__, fields, bases=(kind,), frozen=True)
    later.__module__ = kind.__module__
    return later


def test_an_added_field_counts_only_away_from_its_default():
    settings, fedprox = grown(Settings), grown(FedProx)
    assert name(fedprox(), settings()) == name(FedProx())
    changed = {name(fedprox(extra=2)), name(FedProx(), settings(extra=2)), name(FedProx())}
    assert len(changed) == 3


def on_hardware(monkeypatch, **changes):
    monkeypatch.undo()
    described = machine.describe("cpu")
    described["hardware"] |= changes
    monkeypatch.setattr(machine, "describe", lambda device: described)


def test_a_run_is_found_on_other_hardware_and_keeps_its_settings(train, monkeypatch, tmp_path):
    rows = torch.rand(8, 8, 8).mul(255).byte().numpy(), [0, 1] * 4
    federation = load_federation((rows, rows), "iid", num_clients=1)
    on_hardware(monkeypatch, cores=1, bfloat16=False)
    first, _ = train(federation, Centralized(), rounds=1)
    on_hardware(monkeypatch, cores=2, bfloat16=True)
    for rounds in (2, 3):  # the second time, the run last trained on this machine
        later, _ = train(federation, Centralized(), rounds=rounds)
        assert (later["name"], later["settings"]) == (first["name"], first["settings"])
        assert later["history"][0] == first["history"][0]
    asked, _ = train(federation, Centralized(), rounds=1, threads=2, precision="float32")
    assert asked["name"] != first["name"]


OWN = """
import enum
import functools
import logging
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

import own_helpers
from baselines.algorithms import FedAvg

LOG = logging.getLogger("own")
TABLE = {"rate": np.array([101])}
unused = "UNUSED"

class Mode(enum.Enum):
    FAST = 102

class Pair(NamedTuple):
    low: float

@dataclass(frozen=True, slots=True)
class Limits:
    high: float = 103

def helper(x):
    return x * 104 if x < 1 else helper(x - 1)

def scaled(factor):
    def decorate(function):
        @functools.wraps(function)
        def wrapper(*arguments):
            return factor * function(*arguments) * 105
        return wrapper
    return decorate

@functools.cache
def cached():
    return 106

FIRST, SECOND = (lambda: 1), (lambda: 2)
CHOSEN = FIRST

class Own(FedAvg):
    plain = 107
    others = Mode.FAST, Pair(108), Limits(), functools.partial(helper, 109)

    def __init__(self, given):
        self.given, self.made = given, 110

    def local(self, client, server, memory, default=111, *, keyword=112):
        from own_late import late
        LOG.info("%s", [helper(k) for k in TABLE["rate"]])
        return own_helpers.far() + cached() + CHOSEN() + late()

    @torch.no_grad()
    def quiet(self):
        return 113

    @scaled(114)
    def decorated(self):
        return 115

    @property
    def computed(self):
        return 116

    @staticmethod
    def static():
        return 117

class Net(nn.Linear):
    def __init__(self):
        super().__init__(2, 2)
        self._private = 201
        self.register_buffer("unsaved", torch.tensor(202), persistent=False)
        self.register_forward_hook(lambda layer, x, y: y * 203)

    def forward(self, x):
        return super().forward(x) * helper(204)

torch.manual_seed(0)
algorithm, model = Own(118), Net()
"""
FILES = {
    "own": OWN,
    "own_helpers": "def far():\n    return 119\n\ndef plot():\n    return 'UNUSED'\n",
    "own_late": "def late():\n    return 120\n",
}


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Write the user's files with one edit, and import them anew."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for module in FILES:
            sys.modules.pop(module, None)

    def load(old="", new=""):
        forget()
        for module, text in FILES.items():
            (tmp_path / f"{module}.py").write_text(text.replace(old, new))
        importlib.invalidate_caches()
        return importlib.import_module("own")

    yield load
    forget()


def test_any_edit_that_an_algorithm_can_reach_is_another_run(load, capsys):
    edits = [(str(number), f"{number}.5") for number in range(101, 121)]
    edits += [("CHOSEN = FIRST", "CHOSEN = SECOND"), ("no_grad", "enable_grad")]
    names = [name(load(*edit).algorithm) for edit in edits]
    original = name(load().algorithm)
    assert len({original, *names}) == len(edits) + 1
    for harmless in (("UNUSED", "other"), ("import enum", "\n\nimport enum"), ("201", "0")):
        assert name(load(*harmless).algorithm) == original
    assert "afresh" not in capsys.readouterr().err


def test_any_edit_that_a_model_can_reach_is_another_run(load):
    def of(*edit):
        return name(settings=Settings(model=load(*edit).model))

    names = {of(str(number), f"{number}.5") for number in (104, 201, 202, 203, 204)}
    assert len(names | {of()}) == 6 and of() == of("107", "0")


def test_own_code_has_one_name_in_every_process(load, tmp_path):
    own = load()
    script = (
        "import own; from baselines import Settings;"
        "from baselines.experiment.identity import describe_run;"
        "print(describe_run('data', 'iid', {}, own.algorithm, Settings(model=own.model))['name'])"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed.strip() == name(own.algorithm, Settings(model=own.model))


def test_code_without_its_source_trains_afresh(load, tmp_path, capsys):
    typed = {"FedAvg": FedAvg, "__name__": "__main__"}
    exec("class Typed(FedAvg):\n def merge(self, server, total): return total", typed)
    assert name(typed["Typed"]()) != name(typed["Typed"]())
    assert "Typed.merge has no source" in capsys.readouterr().err

    loaded = load().algorithm
    (tmp_path / "own.py").write_text(OWN.replace("x * 104", "x ** 104"))
    assert name(loaded) != name(loaded)


def test_stock_layers_are_named_by_their_settings_and_weights():
    def of(layer):
        torch.manual_seed(0)
        return name(settings=Settings(model=layer()))

    layers = [
        lambda: nn.TransformerEncoderLayer(4, 2, 4),
        lambda: nn.TransformerEncoderLayer(4, 2, 4, activation="gelu"),
        lambda: nn.LSTM(2, 2),
    ]
    assert len({of(layer) for layer in layers * 2}) == 3
