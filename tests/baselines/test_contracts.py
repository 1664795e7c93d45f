"""What every registered model and algorithm, and every public name, must meet."""

import ast
import inspect
from dataclasses import fields, replace
from pathlib import Path

import pytest
import torch

import baselines
from baselines import ALGORITHMS, Settings, run
from baselines.algorithms import FedAvg
from baselines.core import machine
from baselines.models import MODELS
from baselines.options import parser
from baselines.posterior.__main__ import main as posterior
from noniid_data import load_federation
from noniid_data.common import read_results


def tiny(*shape):
    x = torch.randint(256, (12, *shape), generator=torch.Generator().manual_seed(0)).byte().numpy()
    return load_federation(((x, [0, 1, 2] * 4),) * 2, "iid", num_clients=2)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_trains_repeatably_on_what_it_declares(train, name):
    assert parser().parse_args(["--model", name]).model == [name]
    options = {"model": name, "rounds": 1, "precision": "float32"}
    first, second = (train(tiny(8, 8, 3), FedAvg(), out, **options)[1] for out in "ab")
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    if MODELS[name].image_side:
        with pytest.raises(ValueError, match="is a table"):
            train(tiny(5), FedAvg(), **options)
    else:
        assert train(tiny(5), FedAvg(), **options)[0]["inputs"]["shape"] == [5]


@pytest.mark.parametrize("name", ALGORITHMS)
def test_an_algorithm_resumes_to_the_same_weights(train, name):
    algorithm = ALGORITHMS[name]()
    assert algorithm.name == name
    train(tiny(5), algorithm, rounds=2)
    resumed, unbroken = (train(tiny(5), algorithm, out, rounds=4)[1] for out in ("runs", "whole"))
    torch.testing.assert_close(resumed, unbroken, rtol=0, atol=0)


@pytest.mark.parametrize("kind", [Settings, *filter(fields, ALGORITHMS.values())])
def test_every_option_checks_its_type(kind):
    for spec in fields(kind):
        wrong = 1 if spec.metadata["kind"] is str else "false"
        with pytest.raises(ValueError, match=f"{spec.name} must be"):
            replace(kind(), **{spec.name: wrong})


def test_every_public_function_and_class_has_a_docstring():
    trees = [ast.parse(path.read_bytes()) for path in Path(baselines.__path__[0]).rglob("*.py")]
    for node in (node for tree in trees for node in tree.body):
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and not node.name.startswith("_"):
            assert ast.get_docstring(node), node.name
    for kind in (baselines.Client, *ALGORITHMS.values()):
        for name in dir(kind):
            if not name.startswith("_") and inspect.isfunction(getattr(kind, name)):
                assert inspect.getdoc(getattr(kind, name)), name


@pytest.mark.parametrize(
    ("flag", "has_onednn", "expected"),
    [("avx512_bf16", True, True), ("amx_bf16", False, False), ("bf16", True, False)],
)
def test_bfloat16_is_a_default_only_with_fast_kernels(monkeypatch, flag, has_onednn, expected):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {flag: True})
    monkeypatch.setattr(torch.backends.mkldnn.m, "is_available", lambda: has_onednn)
    assert machine.describe("cpu")["hardware"]["bfloat16"] is expected


def test_a_tilde_is_the_home_folder(monkeypatch, tmp_path, command, in_process):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    result = run(tiny(5), FedAvg(), rounds=1, out="~/runs", executor=in_process)
    assert [each["name"] for each in read_results(Path("~/runs"))] == [result["name"]]
    monkeypatch.setattr("baselines.posterior.study.Study.short_rounds", lambda self: self.alone())
    monkeypatch.setattr("baselines.posterior.study.Study.long_rounds", lambda self, _: self.alone())
    command(posterior, "--out", "~/figure.png")
    assert (tmp_path / "home/figure.png").exists()
    assert [path.name for path in tmp_path.iterdir()] == ["home"]
