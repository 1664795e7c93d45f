"""A release holds what was meant, and nothing else."""

import io
import json
import zipfile

import datasets
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from PIL import Image, ImageOps, PngImagePlugin

from noniid_data import load_federation
from noniid_data.publish import build, verify

FRAME = pd.DataFrame({
    "patient_id": [f"SECRET-{k}" for k in range(16)],
    "clinic": ["SECRET-north", "SECRET-south"] * 8,
    "age": np.arange(16.0),
    "soil": ["clay", "clay", "sand", "sand"] * 4,
    "remark": [f"SECRET remark {k}" for k in range(16)],
    "label": list("aaaabbbb") * 2,
})  # fmt: skip
RECIPES = ["natural-by_clinic", "iid-num_clients_2"]


def everything_in(folder):
    """The bytes of a release, with whatever is compressed unpacked."""
    content = b""
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        content += path.read_bytes()
        if path.suffix == ".parquet":
            content += repr(pq.read_table(path).to_pylist()).encode()
        if path.suffix == ".npz":
            with zipfile.ZipFile(path) as archive:
                content += b"".join(map(archive.read, archive.namelist()))
    return content


@pytest.mark.parametrize("index_only", [False, True])
def test_only_the_label_and_the_features_are_published(index_only, tmp_path):
    build(FRAME, tmp_path / "r", RECIPES, index_only=index_only)
    content = everything_in(tmp_path / "r")
    assert b"SECRET" not in content and (b"clay" in content) != index_only
    assert verify(tmp_path / "r", source=FRAME).regenerated == RECIPES
    released = load_federation(FRAME if index_only else "data", RECIPES[0], repo=tmp_path / "r")
    assert released.partition == load_federation(FRAME, RECIPES[0]).partition
    assert released.feature_names == ["age", "soil=clay", "soil=sand"]
    assert released[1].x[:2].tolist() == [[1, 1, 0], [3, 0, 1]]


def test_columns_and_names_on_request_are_listed_everywhere(cli, repo, tmp_path):
    FRAME.to_csv(tmp_path / "t.csv", index=False)
    options = "--by", "clinic", "--keep-columns", "remark", "--client-names"
    built = cli("build", tmp_path / "t.csv", "--out", tmp_path / "r", *options)
    planned = cli("push", tmp_path / "r", repo, "--tag", "v1", "--dry-run")
    for text in (built, planned, (tmp_path / "r/README.md").read_text()):
        assert "features: age, soil." in text and "on request: remark." in text
        assert "The clients' names." in text
    share = load_federation("t", "natural", by="clinic", repo=tmp_path / "r")["SECRET-south"]
    assert share.to_hf().column_names == ["age", "soil", "remark", "label", "client_id", "row"]


def test_verify_compares_every_published_column(tmp_path):
    build(FRAME, tmp_path / "r", RECIPES[1:], keep_columns=["remark"])
    build(
        FRAME.assign(remark=FRAME.remark + "!"),
        tmp_path / "other",
        RECIPES[1:],
        keep_columns=["remark"],
    )
    name = "data/iid-num_clients_2/train/client_0.parquet"
    ours, theirs = (
        json.loads((tmp_path / r / "manifest.json").read_text()) for r in ("r", "other")
    )
    ours["files"][name] = theirs["files"][name]
    (tmp_path / "r/manifest.json").write_text(json.dumps(ours))
    (tmp_path / "other" / name).replace(tmp_path / "r" / name)
    assert not verify(tmp_path / "r").has_source
    with pytest.raises(ValueError, match="client 0 has other values in column 'remark'"):
        verify(tmp_path / "r", source=FRAME)


def photo(path, number, **options):
    image = Image.fromarray(np.random.RandomState(number).randint(0, 256, (24, 16, 3), np.uint8))
    exif, text = Image.Exif(), PngImagePlugin.PngInfo()
    exif[0x010E], exif[0x0112] = "SECRET", 6 if number % 3 == 0 else 1
    text.add_text("record", "SECRET")
    path.parent.mkdir(exist_ok=True)
    image.save(path, exif=exif, comment="SECRET", pnginfo=text, xmp=b"SECRET", **options)
    if path.suffix == ".jpg":
        path.write_bytes(path.read_bytes() + b"SECRET trailer")
    return str(path)


def test_images_lose_their_metadata_and_keep_their_pixels(tmp_path):
    kinds = [(".jpg", {}), (".jpg", {"progressive": True}), (".png", {}), (".webp", {})] * 3
    paths = sorted(
        photo(tmp_path / "xy"[k % 2] / f"SECRET-{k:02}{suffix}", k, **options)
        for k, (suffix, options) in enumerate(kinds)
    )
    build(tmp_path, tmp_path / "r", ["iid-num_clients_1"], name="photos")
    assert b"SECRET" not in everything_in(tmp_path / "r")
    assert verify(tmp_path / "r", source=tmp_path).regenerated
    published = datasets.load_dataset(str(tmp_path / "r"), split="train")["image"]
    for path, image in zip(paths, published, strict=True):
        np.testing.assert_array_equal(image, ImageOps.exif_transpose(Image.open(path)))
    assert "JPEG" in {image.format for image in published}


def test_lists_of_images_hold_no_paths(tmp_path):
    views = [[photo(tmp_path / "SECRET" / f"{k}-{j}.jpg", k) for j in range(2)] for k in range(4)]
    kinds = datasets.Features(views=datasets.List(datasets.Image()), label=datasets.Value("int8"))
    data = datasets.Dataset.from_dict({"views": views, "label": [0, 1] * 2}, kinds)
    build(data, tmp_path / "r", ["iid-num_clients_1"])
    assert b"SECRET" not in everything_in(tmp_path / "r")
    cell = pq.read_table(tmp_path / "r/data/iid-num_clients_1/train")["views"][1].as_py()[0]
    np.testing.assert_array_equal(Image.open(io.BytesIO(cell["bytes"])), Image.open(views[1][0]))


def test_a_card_that_was_edited_is_never_discarded(tmp_path):
    build(FRAME, tmp_path / "r", RECIPES)
    card = tmp_path / "r/README.md"
    card.write_text(card.read_text() + "My own words.")
    with pytest.raises(ValueError, match="edited by hand"):
        build(FRAME, tmp_path / "r", RECIPES)
    assert card.read_text().endswith("My own words.")
