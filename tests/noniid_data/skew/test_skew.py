import json

import numpy as np
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from PIL import Image
from scipy.spatial.distance import euclidean, jensenshannon

from noniid_data import PAPER_SCHEMES, load_federation


def test_the_measures_agree_with_their_definitions():
    stats = load_federation("digits", "dirichlet").stats()
    counts, sizes = np.array(stats["label_counts"]), np.array(stats["sizes"]["train"])
    pooled = counts.sum(axis=0) / counts.sum()
    expected = {
        "size_gini": np.abs(sizes[:, None] - sizes).mean() / (2 * sizes.mean()),
        "jensen_shannon": np.mean([jensenshannon(row, pooled, base=2) for row in counts]),
        "hellinger": np.mean([euclidean((row / row.sum()) ** 0.5, pooled**0.5) for row in counts])
        / 2**0.5,
    }
    iid = load_federation("digits", "iid").stats()["skew"]
    for name, value in expected.items():
        assert stats["skew"][name] == pytest.approx({"value": value, "iid": iid[name]["value"]})


def test_feature_distance_is_the_share_of_variance_that_the_client_explains():
    random = np.random.RandomState(0)
    site = np.arange(20_000) % 2
    frame = {
        "x": random.randn(20_000) + 2 * site,
        "site": np.array(["a", "b"])[site],
        "label": np.zeros(20_000),
    }

    skew = load_federation(pa.table(frame), "natural", by="site").stats()["skew"][
        "feature_distance"
    ]
    radius_variance = np.abs(frame["x"] - 1).var()
    assert (
        skew["value"] == pytest.approx((1 / (2 + radius_variance)) ** 0.5, abs=0.02)
        and skew["iid"] < 0.03
    )


@pytest.mark.parametrize(
    ("scheme", "shift"),
    [*((s, {}) for s in PAPER_SCHEMES), ("iid", {"rotation": 90}), ("iid", {"noise": 0.1})],
)
def test_only_feature_skews_show_in_features(scheme, shift):
    skew = load_federation("digits", scheme, **shift).stats()["skew"]
    assert (skew["feature_distance"]["value"] > 0.25) == (scheme == "covariate" or bool(shift))
    assert skew["feature_distance"]["iid"] < 0.1
    assert (skew["hellinger"]["value"] > 0.3) == (
        scheme in ("label_quantity", "dirichlet", "pathological")
    )


def test_show(cli, tmp_path):
    federation = load_federation("digits", "dirichlet", alpha=0.1)
    assert federation.partition.fingerprint in cli("show", "digits", "dirichlet", "--alpha", 0.1)
    assert (
        json.loads(cli("show", "digits", "dirichlet", "--alpha", 0.1, "--json"))
        == federation.stats()
    )
    lines = cli("show", "digits", "--plot", tmp_path / "six.png").split("\n\n")[1].splitlines()
    assert [line.split()[0] for line in lines[1:7]] == list(PAPER_SCHEMES)
    assert Image.open(tmp_path / "six.png").width > 1500
    assert "organamnist-2022" in cli("list") and "Did you mean" in cli("show", "digit", fails=True)


def test_show_on_text_leaves_features_out_and_prints_no_escapes(cli, tmp_path):
    (tmp_path / "t.csv").write_text("text,label\n" + "words,\x1b[2J$\\bad$\nmore,b\n" * 30)
    assert "covariate" not in cli("show", tmp_path / "t.csv")
    shown = cli("show", tmp_path / "t.csv", "iid", "--plot", tmp_path / "t.svg")
    assert "\x1b" not in shown and shown.split()[-2:] == ["-", "-"]


@pytest.mark.parametrize(("clients", "classes"), [(10, 10), (1000, 10), (10, 100)])
def test_plots(clients, classes, tmp_path):
    data = (
        np.random.RandomState(0).randint(0, 256, (4000, 4, 4), np.uint8),
        np.arange(4000) % classes,
    )
    figure = load_federation(data, "dirichlet", num_clients=clients).plot(tmp_path / "p.png")
    assert [axes.get_title()[:6] for axes in figure.axes[:3]] == ["dirich", "sample", "class "]
    assert Image.open(tmp_path / "p.png").format == "PNG"


def test_show_and_the_plot_make_every_skew_visible(cli, tmp_path):
    variant = "iid-num_clients_4-unseen_clients_1-long_tail_2-label_noise_0.5-concept_groups_2"
    federation = load_federation("digits", variant)
    shown, changed = (
        cli("show", "digits", variant),
        sum((c.y != c.true_y).sum() for c in federation),
    )
    assert f"labels changed {changed} in train" in shown and federation.citation in shown
    assert f"rows unused    {1438 - len(federation.pooled())} in train" in shown
    assert f"{federation.unseen[0]} (unseen)" in shown and "concept" in shown

    axes = Figure().subplots(1, 2)[1]
    assert federation.plot(tmp_path / "p.pdf", ax=axes) is axes.figure
    assert (tmp_path / "p.pdf").read_bytes().startswith(b"%PDF")
    assert " ".join(axes.get_title().split()).startswith("iid, 4 clients, seed 0, unseen clients 1")
    assert "labels changed" in [text.get_text() for text in axes.get_legend().get_texts()]
    assert "*" in axes.get_xticklabels()[federation.unseen[0]].get_text()


def test_clients_go_by_their_names():
    table = pa.table({"site": ["north", "$\\south$"] * 4, "label": [0, 0, 1, 1] * 2})
    axes = load_federation(table, "natural", by="site").plot().axes[0]
    axes.figure.canvas.draw()
    assert [text.get_text() for text in axes.get_xticklabels()] == ["$\\south$", "north"]
