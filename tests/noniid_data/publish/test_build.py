import hashlib
import io
import json
import re
import shutil

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from huggingface_hub import DatasetCard
from PIL import Image

from noniid_data import CATALOGUE, Partition, Recipe, load_federation, load_partition
from noniid_data.publish import build, building, verify
from noniid_data.sources import columns
from noniid_data.sources.source import ArrayRows, Source

TWO = [Recipe.of("iid", num_clients=2)]
VARIANT = "iid-num_clients_2"
FILE = f"data/{VARIANT}/train/client_1.parquet"


def content(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture
def copy(small_releases, tmp_path):
    return shutil.copytree(small_releases[0], tmp_path / "release")


def edit_manifest(folder, change):
    manifest = json.loads((folder / "manifest.json").read_bytes())
    change(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))


def relist(folder, name):
    raw = (folder / name).read_bytes()
    listed = {"sha256": hashlib.sha256(raw).hexdigest(), "bytes": len(raw)}
    edit_manifest(folder, lambda manifest: manifest["files"].update({name: listed}))


def test_building_twice_gives_the_same_bytes_and_encodes_each_image_once(
    release, tmp_path, monkeypatch
):
    encoded, encode = [], columns.encode_pngs
    monkeypatch.setattr(columns, "encode_pngs", lambda x: encoded.append(len(x)) or encode(x))
    build("digits", tmp_path / "again")
    assert content(tmp_path / "again") == content(release)
    assert sum(encoded) == 1797


def test_the_files_are_laid_out_for_the_viewer(release):
    file = pq.ParquetFile(release / "data/iid/train/client_0.parquet")
    assert file.schema_arrow.names == ["image", "label", "client_id", "row"]
    assert file.metadata.row_group(0).num_rows == 100
    assert file.metadata.row_group(0).column(0).has_offset_index


def test_seeds_and_values_become_variants(tmp_path, cli):
    options = "--alpha", 0.1, 0.5, "--seed", 0, 1, "--num-clients", 2
    cli("build", "digits", "--out", tmp_path / "r", "--scheme", "iid", "dirichlet", *options)
    names = {name.replace("-num_clients_2", "") for name in verify(tmp_path / "r").regenerated}
    assert names == {
        a + b for a in ("iid", "dirichlet", "dirichlet-alpha_0.1") for b in ("", "-seed_1")
    }
    assert "modes is not a parameter" in cli(
        "build", "digits", "--out", tmp_path / "r", "--scheme", "iid", "--modes", 3, fails=True
    )


def test_a_failed_build_leaves_the_earlier_release_whole(copy, monkeypatch):
    def full_disk(*arguments):
        raise OSError("No space left on device")

    before = content(copy)
    monkeypatch.setattr(building, "write_card", full_disk)
    with pytest.raises(OSError, match="No space"):
        build("digits", copy, TWO)
    assert content(copy) == before
    assert [path.name for path in copy.parent.iterdir() if path.is_dir()] == ["release"]


def test_a_build_killed_between_its_renames_is_undone(copy):
    before = content(copy)
    copy.rename(copy.with_name(".release.old"))
    with pytest.raises(ValueError, match="too few"):
        build("digits", copy, [Recipe.of("iid", num_clients=1000)])
    assert content(copy) == before


def test_build_replaces_a_release_and_nothing_else(copy, tmp_path):
    (copy / "notes.txt").write_text("mine")
    with pytest.raises(ValueError, match=r"notes\.txt"):
        build("digits", copy, TWO)
    (tmp_path / "other").mkdir()
    (copy / "notes.txt").rename(tmp_path / "other" / "notes.txt")
    for target in ("other", "other/notes.txt"):
        with pytest.raises(ValueError, match="not a release"):
            build("digits", tmp_path / target, TWO)
    (tmp_path / "other" / "manifest.json").write_text('{"name": "a web app"}')
    with pytest.raises(ValueError, match="not that of a noniid-data release"):
        build("digits", tmp_path / "other", TWO)
    build("digits", copy, TWO)
    assert list(verify(copy).manifest.variants) == [VARIANT]


def test_too_many_files_are_refused_at_once(tmp_path):
    with pytest.raises(ValueError, match="25,000 files"):
        build("digits", tmp_path / "r", [Recipe.of("iid", num_clients=20_000)])


@pytest.mark.parametrize("column", ["row", "label", "client_id", "image"])
def test_verify_names_a_client_whose_file_and_hash_were_both_changed(copy, column, cli):
    table = pq.read_table(copy / FILE)
    other = pq.read_table(copy / FILE.replace("client_1", "client_0"))
    pq.write_table(
        table.set_column(table.column_names.index(column), column, other[column]), copy / FILE
    )
    relist(copy, FILE)
    assert "client_1.parquet: client 1" in cli("verify", copy, fails=True)


def test_verify_finds_missing_stray_and_linked_files(copy, tmp_path):
    outside = (copy / FILE).rename(tmp_path / "outside.parquet")
    with pytest.raises(ValueError, match=f"{FILE} is missing"):
        verify(copy)
    (copy / FILE).symlink_to(outside)
    with pytest.raises(ValueError, match="links to a file outside"):
        verify(copy)
    shutil.copy(outside, (copy / FILE).with_name("client_7.parquet"))
    with pytest.raises(ValueError, match=r"client_7\.parquet .* not in its manifest"):
        verify(copy)


@pytest.mark.parametrize(
    ("first_owner", "message"),
    [(-1, "row 0 has 0 clients"), (2, "no known client"), (None, "its recipe gives")],
)
def test_verify_checks_the_assignment_itself(copy, first_owner, message):
    name = f"assignments/{VARIANT}.npz"
    real = Partition.load(copy / name)
    owners = {split: real.owners(split) for split in real.splits}
    if first_owner is None:
        owners["train"] = owners["train"][::-1]
    else:
        owners["train"][0] = first_owner
    labels = {split: real.labels(split) for split in real.splits}
    forged = Partition(real.recipe, owners, labels, real.classes, source_digest=real.source_digest)
    forged.save(copy / name)
    relist(copy, name)
    edit_manifest(copy, lambda m: m["variants"][VARIANT].update(fingerprint=forged.fingerprint))
    with pytest.raises(ValueError, match=message):
        verify(copy)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.update(format_version=3, files=None), "upgrade the package"),
        (lambda m: m["files"].update({"../secret": m["files"][FILE]}), "outside the release"),
        (lambda m: m["files"].update({"/etc/hosts": m["files"][FILE]}), "outside the release"),
        (lambda m: m["variants"].update({"../x": m["variants"][VARIANT]}), "well-formed"),
        (lambda m: m["files"].pop(FILE), "does not list"),
        (lambda m: m.pop("classes"), "lacks 'classes'"),
        (lambda m: m["variants"][VARIANT].update(sizes={"..": [1, 1]}), "sizes"),
    ],
)
def test_a_manifest_is_untrusted(copy, change, message):
    edit_manifest(copy, change)
    with pytest.raises(ValueError, match=message):
        load_partition("digits", "iid", 0, num_clients=2, repo=copy)


def test_a_release_cannot_point_at_local_images(copy, tmp_path):
    Image.new("L", (8, 8)).save(tmp_path / "private.png")
    table = pq.read_table(copy / FILE)
    pq.write_table(
        table.set_column(
            0, "image", columns.files(None, [str(tmp_path / "private.png")] * len(table))
        ),
        copy / FILE,
    )
    relist(copy, FILE)
    with pytest.raises(ValueError, match="outside the release"):
        load_partition("digits", "iid", 1, num_clients=2, repo=copy)


def test_the_card_describes_the_release(release):
    card, manifest = DatasetCard.load(release / "README.md"), verify(release).manifest
    assert card.data.license == "cc-by-4.0" and len(card.data["configs"]) == 66
    assert all(variant.fingerprint in card.text for variant in manifest.variants.values())
    assert "Alpaydin" in card.text and "Casella" in card.text and "| 9 | 143 / " in card.text
    assert Image.open(release / "labels.png").width > 500


def catalogue_stand_in(name):
    entry = CATALOGUE[name]
    rows = ArrayRows(np.zeros((8, *entry.shape), np.uint8), np.arange(8) % 2)
    return Source(name, {"train": rows}, dict(enumerate(entry.classes)), in_catalogue=True)


@pytest.mark.parametrize("name", CATALOGUE)
def test_every_catalogue_dataset_has_a_card(name, tmp_path, monkeypatch):
    monkeypatch.setattr("noniid_data.partitions.pins.read_pins", dict)
    monkeypatch.setattr("noniid_data.skew.plots.save", lambda figure, path: path.write_bytes(b""))
    manifest = build(catalogue_stand_in(name), tmp_path / "r", TWO)
    card = DatasetCard.load(tmp_path / "r/README.md")
    assert card.data.license == CATALOGUE[name].license
    assert len(card.text.split("## Citations")[1].strip().splitlines()) >= 2
    assert all(f"({file.url})" in card.text for file in CATALOGUE[name].files)
    assert ("clinical use" in card.text) == (CATALOGUE[name].reader == "medmnist")
    assert manifest.index_only == (CATALOGUE[name].license == "unknown")
    assert ("assert [source.targets" in card.text) == (name == "cifar10")
    if name == "cifar10":
        assert not build(catalogue_stand_in(name), tmp_path / "r", TWO, index_only=False).index_only


def test_the_cards_examples_run(tmp_path):
    build(
        "digits",
        tmp_path / "r",
        [Recipe.of("dirichlet", alpha=0.1, num_clients=2)],
        repo=str(tmp_path / "r"),
    )
    names = {}
    for code in re.findall(r"```python\n(.*?)```", (tmp_path / "r/README.md").read_text(), re.S):
        exec(code, names)
    assert list(names["share"]["row"]) == names["client"].indices.tolist()


def test_users_text_stays_text_in_the_card(tmp_path):
    nasty = ["<script>x</script>", "a|b\n# c", "[l](http://e.org) $\\x$", "`t`"]
    build(
        (np.eye(8), nasty * 2), tmp_path / "r", TWO, name="x: <b>\n---", description="<img src=x>"
    )
    card = DatasetCard.load(tmp_path / "r/README.md")
    prose = re.sub(r"```.*?```", "", card.text, flags=re.S)
    assert card.data.pretty_name.startswith("x: <b>")
    assert not re.search(r"<script|<b>|<img|a\|b|\n# c|\]\(http|\$|`t`", prose)


def test_columns_of_any_type_can_be_kept(tmp_path):
    picture = io.BytesIO()
    Image.new("RGB", (5, 3), "red").save(picture, "JPEG")
    (tmp_path / "sound.wav").write_bytes(b"RIFF")
    table = pa.table({
        "text": [f"row {k}" for k in range(8)],
        "audio": [{"bytes": None, "path": str(tmp_path / "sound.wav")}] * 8,
        "photo": [{"bytes": picture.getvalue(), "path": None}] * 8,
        "client_id": list("abababab"),
        "topic": [3, 7] * 4,
    })  # fmt: skip
    kept = ["text", "audio", "client_id"]
    build(table, tmp_path / "r", ["natural-by_client_id"], label="topic", keep_columns=kept)
    assert verify(tmp_path / "r", source=table, label="topic").regenerated
    share = datasets.load_dataset(str(tmp_path / "r"), "natural-by_client_id-client_1")["train"]
    assert share[0] | {"photo": share[0]["photo"].size} == {
        "text": "row 1",
        "audio": {"bytes": b"RIFF", "path": None},
        "photo": (5, 3),
        "source_client_id": "b",
        "topic": 7,
        "client_id": 1,
        "row": 1,
    }
    assert load_federation("data", "natural", by="client_id", repo=tmp_path / "r").client(
        0
    ).x.shape == (4, 3, 5, 3)


@pytest.mark.parametrize(
    ("x", "shift"),
    [
        (np.arange(8 * 48, dtype=np.uint8).reshape(8, 4, 4, 3), {"rotation": 90, "noise": 0.1}),
        (np.linspace(0, 1, 8 * 16, dtype=np.float32).reshape(8, 4, 4), {"rotation": 90}),
        (np.arange(24).reshape(8, 3), {"noise": 1}),
        ([np.full((2 + k, 3), k, np.uint8) for k in range(8)], {"noise": 0.1}),
        ([np.arange(1 + k) for k in range(8)], {}),
        (list("abcdefgh"), {}),
    ],
    ids=["images", "floats", "vectors", "mixed sizes", "tokens", "text"],
)
def test_any_features_come_back_from_a_release(x, shift, tmp_path):
    data = x, [0, 1] * 4
    build(data, tmp_path / "r", [Recipe.of("iid", num_clients=2, **shift)])
    assert verify(tmp_path / "r", source=data).regenerated
    read = load_partition("data", "iid", 1, num_clients=2, repo=tmp_path / "r", **shift)
    made = load_partition(data, "iid", 1, num_clients=2, **shift)
    assert read.x.dtype == made.x.dtype
    for ours, theirs in zip(read.x, made.x, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def test_mnist(real_data, tmp_path, cli):
    cli("build", "mnist", "--root", real_data, "--out", tmp_path / "r", "--scheme", "dirichlet")
    share = datasets.load_dataset(str(tmp_path / "r"), "dirichlet-client_3")["test"]
    ours = load_partition("mnist", "dirichlet", 3, "test", root=real_data)
    np.testing.assert_array_equal([np.asarray(image) for image in share["image"]], ours.x)
