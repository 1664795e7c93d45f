"""The study's command, its committed scores, and the published figures themselves."""

from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest

from baselines.boosting import fit
from baselines.boosting.study import command as study
from baselines.boosting.study.comparison import Comparison, read_csv
from baselines.boosting.study.tables import SEEDS, Cell, StudyTable, published_scores
from noniid_data import Recipe, load_federation

ROOT = Path(__file__).parents[3]


def test_the_command_scores_each_seeds_own_split(command, in_process, monkeypatch, tmp_path):
    monkeypatch.setattr(study, "ROUNDS", 2)
    monkeypatch.setattr(study, "LocalExecutor", lambda workers: nullcontext(in_process))
    (tmp_path / "toy").mkdir()
    lines = [f"{k % 2},{k % 2}" for k in range(44)] + [f"{k % 2},{1 - k % 2}" for k in range(4)]
    for split, part in (("train", lines[:40]), ("test", lines[40:])):
        (tmp_path / f"toy/{split}.csv").write_text("\n".join(["x0,label", *part]))
    splits = {}
    for seed in SEEDS:  # seed s tests on s of the four rows that no tree gets right
        splits[f"toy_seed{seed}_train"] = np.arange(40)
        splits[f"toy_seed{seed}_test"] = np.arange(40, 44) + seed
    np.savez(tmp_path / "splits.npz", **splits)
    (tmp_path / "results.csv").write_text(
        "dataset,skew,algorithm,mean,std\n"
        "toy,uniform,samme,0.5,0.1\ntoy,lbl_skw,samme,0.5,0.1\ntoy,uniform,adaboost.f1,0.99,0\n"
    )
    printed = command(study.main, tmp_path, "--out", tmp_path / "out")
    samme, adaboost = read_csv(tmp_path / "out/boosting.csv")
    assert samme.ours == adaboost.ours == [1, 0.75, 0.5, 0.25, 0]
    assert samme.agrees and not adaboost.agrees and "-49.00" in printed
    assert (tmp_path / "out/boosting.png").exists()


def test_the_standard_error_is_that_of_two_independent_means():
    comparison = Comparison(Cell("toy", "iid", "samme"), [0.2, 0.2, 0.5, 0.8, 0.8], 0.1, 0.4)
    assert comparison.standard_error == pytest.approx(0.5 / 5**0.5)


def test_the_manual_counts_the_committed_scores():
    comparisons = read_csv(ROOT / "results/boosting.csv")
    claim = f"{sum(each.agrees for each in comparisons)} of {len(comparisons)} cells agree"
    assert claim in (ROOT / "docs/results.md").read_text("utf-8")


def test_the_authors_own_partition_gives_their_published_score(real_data):
    table = StudyTable(real_data / "boosting", "segmentation")
    whole = table.federation(Recipe.of("iid", num_clients=1))
    train, test = whole.pooled(), whole.pooled("test")
    in_turn = {client: np.arange(client, len(train), 10) for client in range(10)}
    federation = load_federation((train.x, train.y), in_turn)
    models = (fit(federation, "adaboost", as_published=True, seed=seed) for seed in SEEDS)
    ours = [np.mean(model.predict(test.x) == test.y) for model in models]
    theirs = published_scores(real_data / "boosting")[Cell("segmentation", "iid", "adaboost")]
    assert (np.mean(ours), np.std(ours, ddof=1)) == pytest.approx(theirs, abs=1e-6)
