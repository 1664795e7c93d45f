"""Blocks marked `python` in the manual run as they stand. Those marked `py` need a Hub or a run."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]


def run(page):
    names = {"__name__": "__main__"}
    for code in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S):
        exec(code, names)
    return names


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_readme(real_data, monkeypatch):
    monkeypatch.setenv("NONIID_DATA_ROOT", str(real_data))
    names = run("README.md")
    assert names["client"].x.shape[1:] == (28, 28) and len(names["fed"]) == 100


def test_schemes():
    assert sum(run("docs/schemes.md")["sizes"]) == 1438


def test_exchange():
    names = run("docs/exchange.md")
    assert next(iter(names["loader"]))[0].shape[1:] == (1, 8, 8)
    assert names["counts"].to_numpy().sum() == 1438


def test_own_algorithm():
    names = run("docs/algorithms.md")
    result, personalised = names["result"], names["personalised"]
    assert personalised["personal"] == {"private_layers": ["1"]}
    assert personalised["history"][-1]["personal_accuracy"] > 0.8
    assert result["algorithm"] == "signvote" and result["history"][-1]["accuracy"] > 0.8


def test_boosting():
    assert run("docs/boosting.md")["accuracy"] > 0.8


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#:]+)#?([^):]*)\)", page.read_text("utf-8")):
        assert (page.parent / path).exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", (page.parent / path).read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]
