"""Files shaped like real ones that readers get wrong, each with its right reading."""

import numpy as np
import pandas as pd
import pytest
from torch.utils.data import DataLoader
from torchvision.transforms import ToTensor

from noniid_data import load_federation

TREES = ["elm", "oak"]


def load(path, scheme="iid", **options):
    return load_federation(path, scheme, num_clients=2 if scheme == "iid" else None, **options)


@pytest.mark.parametrize(
    ("name", "options", "rows", "classes"),
    [
        ("apostrophes.csv", {}, {"train": 1000}, ["0", "1"]),
        ("utf8.csv", {}, {"train": 8}, [">50K", "≤50K"]),
        ("cell-named-target.csv", {"label": "stimulus"}, {"train": 100}, ["standard", "target"]),
        ("no-header-numbers.csv", {"label": 0}, {"train": 8}, ["0", "1"]),
        ("no-header.data", {"label": 4}, {"train": 8}, TREES),
        ("no-header.data", {"label": -1}, {"train": 8}, TREES),
        ("column-twice.csv", {}, {"train": 8}, TREES),
        ("joined-split-names", {}, {"train": 8, "test": 4}, TREES),
        ("trees.csv.gz", {}, {"train": 8}, TREES),
        ("trees.xlsx", {}, {"train": 8}, TREES),
        ("spaces.txt", {}, {"train": 8}, TREES),
        ("notes.jsonl", {}, {"train": 8}, TREES),
        ("trees.libsvm", {}, {"train": 8}, ["-1", "1"]),
        ("images-by-site", {}, {"train": 8}, TREES),
        ("images-by-site", {"label": 0}, {"train": 8}, ["north", "south"]),
        ("images-split-suffix", {}, {"train": 4, "test": 4}, TREES),
        ("images-wrapped", {}, {"train": 4, "test": 4}, TREES),
        ("images-with-labels-csv", {}, {"train": 4}, TREES),
        ("images-with-labels-csv/labels.csv", {}, {"train": 4}, TREES),
    ],
)
def test_rows_and_classes(cases, name, options, rows, classes):
    federation = load(cases / name, **options)
    assert {split: len(federation.pooled(split).x) for split in federation.splits} == rows
    assert federation.stats()["rows"] == rows and list(federation.classes.values()) == classes
    assert (federation[0].x.ndim == 4) == name.startswith("images")


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("cell-named-target.csv", {}, "label="),
        ("no-header-numbers.csv", {"label": "1"}, "looks like data"),
        ("no-header-numbers.csv", {"label": "0"}, "looks like data"),
        ("no-header-numbers.csv", {"task": "unlabelled"}, "looks like data"),
        ("no-header.data", {"label": "oak"}, "looks like data"),
        ("header-twice.csv", {}, "row 4 .* repeats the header"),
        ("missing-label.csv", {}, "missing in row 3"),
        ("missing-label.csv", {"task": "classification"}, "missing in row 3"),
        ("dotted-test-labels", {}, "no test label occurs in training"),
        ("visits.csv", {"label": "outcome", "test_fraction": 0.2}, "keep_together='patient_id'"),
        ("whole-number-target.csv", {}, "task="),
        ("unlabelled-test", {}, r"test\.csv has no labels"),
        ("images-unsorted-test", {}, "no test label occurs in training"),
        ("images-16bit-and-rgb", {}, "different scales"),
        ("images-16bit-and-8bit", {}, "different scales"),
    ],
)
def test_refusals(cases, name, options, message):
    with pytest.raises(ValueError, match=message):
        _ = load(cases / name, **options)[0].x


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("file-per-site", {"north": 4, "south": 6}),
        ("leaf.json", {"u0": 2, "u1": 2}),
        ("images-by-site", {"north": 4, "south": 4}),
    ],
)
def test_a_file_or_folder_for_each_client(cases, name, sizes):
    federation = load(cases / name, "natural")
    assert {name: len(federation[name]) for name in federation.partition.client_names} == sizes


def test_the_four_hospitals(real_data):
    federation = load(real_data / "heart-disease", "natural", label=-1)
    assert federation.partition.client_names == ("cleveland", "hungarian", "switzerland", "va")
    theirs = pd.read_csv(real_data / "heart-disease/processed.va.data", header=None, na_values="?")
    np.testing.assert_array_equal(federation["va"].x, theirs.to_numpy()[:, :-1])


def test_a_dose_is_read_by_itself(cases):
    assert set(load(cases / "comma-in-another-column.csv").pooled().x[:, -1]) == {1.25, 2.5}


def test_mixed_columns_give_one_x_from_every_form(cases, tmp_path):
    frame = pd.read_csv(cases / "mixed-columns.csv")
    frame.to_parquet(tmp_path / "t.parquet")
    expected = pd.get_dummies(frame.drop(columns=["id", "label"]), prefix_sep="=")
    federations = list(map(load, (cases / "mixed-columns.csv", frame, tmp_path / "t.parquet")))
    for federation in federations:
        assert federation.feature_names == list(expected)
        assert federation.partition == federations[0].partition
        np.testing.assert_array_equal(federation.pooled().x, expected.to_numpy(float), strict=True)


def test_no_patient_is_in_two_places(cases):
    options = {"label": "outcome", "test_fraction": 0.2, "keep_together": "patient_id"}
    federation = load(cases / "visits.csv", **options)
    shares = [federation.client(k, split) for k in (0, 1) for split in ("train", "test")]
    patients = [patient for share in shares for patient in share.to_hf().unique("patient_id")]
    assert len(patients) == len(set(patients)) == 60
    assert "patient_id" not in federation.feature_names


def test_regression_skews_its_bins(cases):
    federation = load_federation(
        cases / "regression.csv", "pathological", num_clients=2, shards_per_client=1
    )
    assert sorted(client.y.tolist() for client in federation) == [
        [0.5, 1.5, 2.5, 3.5],
        [4.5, 5.5, 6.5, 7.5],
    ]


@pytest.mark.parametrize("name", ["images-16bit", "images-16bit-big-endian"])
@pytest.mark.parametrize("transform", [None, ToTensor()])
def test_16_bit_images_keep_their_contrast(cases, name, transform):
    client = load(cases / name).pooled()
    images, _ = next(iter(DataLoader(client.to_torch(transform), 4)))
    assert client.x.dtype == np.uint16 and len(np.unique(client.x)) > 1
    np.testing.assert_allclose(images[:, 0], client.x / 65535, rtol=1e-6)


def test_grey_and_rgba_images_make_one_batch(cases):
    loader = DataLoader(load(cases / "images-grey-and-rgba").pooled().to_torch(), 4)
    assert next(iter(loader))[0].shape == (4, 3, 4, 4)
