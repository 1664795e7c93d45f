"""Every file under a folder is read, or named."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from torchvision.datasets import ImageFolder

from noniid_data import load_federation
from noniid_data.publish import build

TABLE = pd.DataFrame({"size": [1, 2, 3, 4], "label": list("xyxy")})


def load(path, **options):
    return load_federation(path, "iid", num_clients=2, **options)


def make(folder, *names):
    for number, name in enumerate(names):
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix in (".png", ".jfif"):
            Image.new("RGB", (4, 4), (number, 0, 0)).save(path)
        elif path.suffix == ".parquet":
            TABLE.to_parquet(path)
        else:
            TABLE.to_csv(path, index=False)
    return folder


def pictures(*folders):
    return [f"{folder}/{number}.png" for folder in folders for number in range(2)]


@pytest.mark.parametrize(
    ("names", "rows", "clients"),
    [
        (["a.parquet", "b.csv", "README.txt", ".hidden.csv"], {"train": 8}, ("a", "b")),
        (["train.csv", "test.txt"], {"train": 4, "test": 4}, None),
        (["adult.data", "adult.test", "adult.names"], {"train": 4, "test": 4}, None),
        (["KDDTrain+.txt", "KDDTest-21.txt"], {"train": 4, "test": 4}, None),
        (["a/2025/x.csv", "a/2026/x.csv", "b/2026/x.csv"], {"train": 12}, ("a", "b")),
        (
            ["s1/train.csv", "s1/val.csv", "s2/train.csv"],
            {"train": 8, "validation": 4},
            ("s1", "s2"),
        ),
        (["a_train.csv", "a_test.csv", "b_train.csv"], {"train": 8, "test": 4}, ("a", "b")),
        (
            pictures("a/train/x", "a/test/x", "b/train/y", "b/train/x", "a/train/y"),
            {"train": 8, "test": 2},
            ("a", "b"),
        ),
        (pictures("x/train", "x/test", "y/train"), {"train": 4, "test": 2}, None),
        (pictures("car", "train"), {"train": 4}, None),
        ([*pictures("x"), "y/0.jfif", "y/1.jfif"], {"train": 4}, None),
    ],
)
def test_layouts(names, rows, clients, tmp_path):
    federation = load(make(tmp_path, *names))
    assert federation.stats()["rows"] == rows and len(federation.classes) == 2
    if clients:
        assert load_federation(tmp_path, "natural").partition.client_names == clients


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["train.csv", "extra.csv"], r"extra\.csv"),
        (["treestrain.csv", "treestest.csv"], r"treestrain\.csv"),
        (["a.csv", "b.sav"], r"b\.sav"),
        ([*pictures("x", "y"), "x/scan.dcm"], r"scan\.dcm"),
        ([*pictures("x", "y"), "more.csv"], r"more\.csv"),
        ([*pictures("x", "y"), "loose.png"], r"loose\.png has no label"),
        (pictures("train/x", "train/y", "extra/x"), "extra"),
        (pictures("train/cat", "train/dog", "test/Cat"), "no test label occurs in training"),
        (pictures("all", "all/more"), "one class 'all'"),
        (pictures("train", "test"), "has no label"),
    ],
)
def test_what_cannot_be_placed_is_named(names, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        load(make(tmp_path, *names))


def test_an_unknown_key_is_named(tmp_path):
    x, y = np.zeros((4, 2)), [0, 1] * 2
    np.savez(tmp_path / "t.npz", x_train=x, y_train=y, x_eval=x, y_eval=y)
    with pytest.raises(ValueError, match="x_eval, y_eval"):
        load(tmp_path / "t.npz")


def test_nested_folders_keep_torchvisions_order(tmp_path):
    make(tmp_path, *pictures("x/a", "x/a b", "x/a/c", "x", "x-1", "y/z"))
    theirs = [np.asarray(image) for image, _ in ImageFolder(tmp_path)]
    np.testing.assert_array_equal(load(tmp_path).pooled().x, theirs)


def test_links_and_our_own_output_add_no_rows(tmp_path):
    before = load(make(tmp_path, *pictures("x", "y")), test_fraction=0.0)
    (tmp_path / "x" / "loop").symlink_to(tmp_path)
    (tmp_path / "y" / "up").symlink_to(tmp_path.parent)
    build(tmp_path, tmp_path / "release" / "r", ["iid-num_clients_2"])
    before.partition.save(tmp_path / "split.npz")
    before.export(tmp_path / "sites", "nvflare")
    make(tmp_path, "runs/accuracy.png", "runs/report.csv", "runs/a-e1-0123456789ab/result.json")
    assert load(tmp_path).partition == before.partition
    assert "runs/report.csv" in load(tmp_path).summary()


def test_a_table_of_labels_finds_its_images(tmp_path):
    make(tmp_path, *(f"part_{k % 2}/ISIC_{k}.png" for k in range(8)))
    order = [3, 1, 2, 0, 7, 6, 5, 4]
    rows = {"lesion_id": [k // 2 for k in order], "image_id": [f"ISIC_{k}" for k in order]}
    table = pd.DataFrame(rows).assign(dx=["nv", "mel"] * 4)
    table.to_csv(tmp_path / "metadata.csv", index=False)
    with pytest.raises(ValueError, match="which column is the label"):
        load(tmp_path)
    with pytest.raises(ValueError, match="keep_together='lesion_id'"):
        load(tmp_path, label="dx", test_fraction=0.25)
    assert load(tmp_path, label="dx").pooled().x[:, 0, 0, 0].tolist() == order
    table[:7].to_csv(tmp_path / "metadata.csv", index=False)
    with pytest.raises(ValueError, match=r"ISIC_4\.png, have no row"):
        load(tmp_path, label="dx")
    (tmp_path / "part_0/ISIC_2.png").unlink()
    with pytest.raises(ValueError, match="'ISIC_2' in row 2"):
        load(tmp_path, label="dx")


def test_one_colour_image_among_many_grey(tmp_path):
    for number in range(200):
        (tmp_path / "xy"[number % 2]).mkdir(exist_ok=True)
        mode = "RGB" if number == 2 else "L"
        Image.new(mode, (4, 4)).save(tmp_path / "xy"[number % 2] / f"{number:03}.png")
    assert load(tmp_path).pooled().x.shape == (200, 4, 4, 3)


def test_large_images_are_never_all_in_memory(cli, tmp_path):
    for number in range(24):
        (tmp_path / "xy"[number % 2]).mkdir(exist_ok=True)
        Image.new("RGB", (1500, 1000)).save(tmp_path / "xy"[number % 2] / f"{number}.jpg")
    cli("list")  # so that imports are not counted
    tracemalloc.start()
    cli("show", tmp_path, "iid", "--clients", 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6 * 1500 * 1000 * 3


@pytest.mark.parametrize(
    "names",
    [
        ["train/north.csv", "train/south.csv", "test.csv"],
        ["north_train.csv", "south_train.csv", "test/all.csv"],
        pictures("train/north/elm", "train/north/oak", "train/south/elm", "train/south/oak")
        + pictures("test/elm", "test/oak"),
    ],
)
def test_one_test_set_beside_the_clients_files_is_shared_out(tmp_path, names):
    federation = load_federation(make(tmp_path, *names), "natural")
    assert federation.partition.client_names == ("north", "south")
    assert federation.partition.label_counts("test").tolist() == [[1, 1], [1, 1]]
    with pytest.raises(ValueError, match="the test rows have no column 'group'"):
        load(tmp_path, keep_together="group")


def test_classes_between_sites_and_patients(tmp_path):
    folders = [f"{site}/{kind}/{site}{kind}" for site in "ns" for kind in ("elm", "oak")]
    federation = load_federation(make(tmp_path, *pictures(*folders)), "natural")
    assert federation.classes == {0: "elm", 1: "oak"}
    assert federation.partition.client_names == ("n", "s")


def test_masks_beside_images_are_no_class(tmp_path):
    make(tmp_path, *pictures("elm/images", "elm/masks", "oak/images", "oak/masks"))
    with pytest.raises(ValueError, match="cannot tell which folders"):
        load(tmp_path)


def test_a_class_may_have_a_split_in_its_name(tmp_path):
    kinds = ["test_tube", "train_car"]
    make(tmp_path, *pictures(*(f"{split}/{kind}" for split in ("train", "test") for kind in kinds)))
    assert list(load(tmp_path).classes.values()) == kinds


def test_a_table_in_two_formats_is_not_read_twice(tmp_path):
    with pytest.raises(ValueError, match=r"trees\.csv and trees\.parquet look like the same rows"):
        load(make(tmp_path, "trees.csv", "trees.parquet"))


def test_a_table_with_a_documents_name_is_read(tmp_path):
    assert len(load(make(tmp_path, "citation.csv", "warning.csv", "LICENSE.txt")).pooled()) == 8


def test_a_labels_file_finds_images_that_it_names_without_suffix(tmp_path):
    make(tmp_path, *(f"part{k % 2}/scan_{k}.png" for k in range(4)))
    table = TABLE.assign(image_id=[f"scan_{k}" for k in (3, 2, 1, 0)])
    table.to_csv(tmp_path / "metadata.csv", index=False)
    assert load(tmp_path / "metadata.csv").pooled().x[:, 0, 0, 0].tolist() == [3, 2, 1, 0]


def test_large_images_keep_their_order_and_their_errors(tmp_path):
    files = [tmp_path / name for name in pictures("ash", "elm", "oak")]
    for shade, file in enumerate(files):
        file.parent.mkdir(exist_ok=True)
        Image.new("L", (400, 400), shade).save(file)
    assert load(tmp_path).pooled().x[:, 0, 0].tolist() == list(range(6))
    files[4].write_bytes(files[4].read_bytes()[:100])
    with pytest.raises(ValueError, match=r"oak.0\.png"):
        _ = load(tmp_path).pooled().x
