"""What earlier releases wrote keeps opening. The samples in `stored` are never made again."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from noniid_data import Partition, load_federation, load_partition
from noniid_data.common import read_results
from noniid_data.publish import verify

STORED = Path(__file__).with_name("stored")
VISITS = STORED / "visits.csv"
NUMBERS = ["patient_id", "age", "dose"]


def test_format_1_of_images():
    saved = Partition.load(STORED / "partition-1.npz")
    assert saved.classes == ("a", "b") and saved.sizes().tolist() == [4, 4]
    assert list(verify(STORED / "release-1").manifest.variants) == ["iid-num_clients_2"]
    client = load_partition("tiny", "iid", 1, num_clients=2, repo=STORED / "release-1")
    np.testing.assert_array_equal(client.x, np.arange(32).reshape(8, 2, 2)[saved.indices(1)])


def test_the_reference_results():
    runs = read_results(STORED.parents[1] / "results")
    assert len(runs) >= 22 and all(0 < run["history"][-1]["accuracy"] <= 1 for run in runs)


@pytest.mark.parametrize("name", ["table-release-1", "index-release-1"])
def test_format_1_of_a_table_joins_and_verifies_by_its_own_layout(name):
    assert verify(STORED / name, source=VISITS, label="outcome").regenerated
    options = {"by": "site", "test_fraction": 0.25, "repo": STORED / name}
    federation = load_federation(VISITS, "natural", **options)
    client = federation["north"]
    assert federation.feature_names == NUMBERS and "soil" in client.to_hf().column_names
    np.testing.assert_array_equal(client.x, pd.read_csv(VISITS)[NUMBERS].iloc[client.indices])


def test_format_1s_labels_are_checked_when_it_is_joined(tmp_path):
    (path,) = (STORED / "index-release-1/assignments").iterdir()
    joined = load_federation(VISITS, path, label="outcome")
    options = {"by": "site", "test_fraction": 0.25, "keep_together": False, "label": "outcome"}
    again = load_federation(VISITS, "natural", feature_columns=NUMBERS, **options)
    assert joined.partition == again.partition == Partition.load(path)
    saved = dict(np.load(path))
    np.savez(tmp_path / "p.npz", **saved | {"train_labels": 1 - saved["train_labels"]})
    with pytest.raises(ValueError, match="labels were altered"):
        load_federation(VISITS, tmp_path / "p.npz", label="outcome")


def test_format_2_and_the_exported_json():
    checked = verify(STORED / "release-2", source=VISITS)
    assert checked.regenerated == list(checked.manifest.variants)
    saved = Partition.load(STORED / "partition-2.npz")
    assert load_federation("visits", saved, repo=STORED / "release-2").partition == saved
    exported = load_federation(VISITS, STORED / "split-1.json", label="outcome").partition
    assert exported.fingerprint == json.loads((STORED / "split-1.json").read_text())["fingerprint"]


def test_every_scheme_and_option_keeps_its_rows():
    for variant, (fingerprint, labels) in json.loads((STORED / "recipes.json").read_text()).items():
        federation = load_federation("digits", variant)
        pooled = federation.pooled()
        assert federation.partition.fingerprint == fingerprint
        assert [int(pooled.y @ pooled.indices), *federation.unseen] == labels
