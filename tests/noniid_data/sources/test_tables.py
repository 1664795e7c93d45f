"""What a table's x and y are, in whatever form it comes."""

import gzip
import hashlib
import json

import datasets
import numpy as np
import openpyxl
import pandas as pd
import pytest
import torch
from sklearn.datasets import dump_svmlight_file
from torch.utils.data import TensorDataset, random_split

from noniid_data import Recipe, load_federation
from noniid_data.publish import build, verify
from noniid_data.sources.names import is_identifier, is_subject

ROWS = 36
FRAME = pd.DataFrame({
    "PatientID": np.arange(ROWS) // 2,
    "body_mass_index": np.where(np.arange(ROWS) == 3, np.nan, np.arange(ROWS) / 4),
    "smoker": np.arange(ROWS) % 3 == 0,
    "ward": ["b", "a", None] * 12,
    "doors": ["2", "4", "more"] * 12,
    "seen": pd.to_datetime(["2026-01-02", "2026-03-04"] * 18),
    "note": [f"it's note, {k}" for k in range(ROWS)],
    "label": ["oak", "elm"] * 18,
})  # fmt: skip
NAMES = ["body_mass_index", "smoker", "ward=a", "ward=b", "doors=2", "doors=4", "doors=more"]


def load(data, **options):
    return load_federation(data, "iid", num_clients=2, **options)


def saved(suffix, method, **options):
    def save(folder):
        getattr(FRAME, method)(folder / f"t{suffix}", **options)
        return folder / f"t{suffix}"

    return save


FORMS = {
    "frame": lambda folder: FRAME,
    "categories": lambda folder: FRAME.astype({"ward": "category", "smoker": "boolean"}),
    "all text": lambda folder: FRAME.astype(str).where(FRAME.notna()),
    "features and labels": lambda folder: (FRAME.drop(columns="label"), FRAME.label),
    "datasets": lambda folder: datasets.Dataset.from_pandas(FRAME),
    "csv": saved(".csv", "to_csv"),
    "german": saved(".csv", "to_csv", sep=";", decimal=",", date_format="%d.%m.%Y", index=False),
    "unicode text": saved(".txt", "to_csv", sep="\t", encoding="utf-16", lineterminator="\r\n"),
    "gzip": saved(".CSV.GZ", "to_csv", compression="gzip"),
    "parquet": saved(".parquet", "to_parquet"),
    "xlsx": saved(".xlsx", "to_excel", startrow=2),
    "jsonl": saved(".jsonl", "to_json", orient="records", lines=True, date_format="iso"),
}


@pytest.mark.parametrize("form", FORMS)
def test_x_is_the_real_features_in_every_form(form, tmp_path):
    federation = load(FORMS[form](tmp_path))
    expected = pd.get_dummies(FRAME[["body_mass_index", "smoker", "ward", "doors"]])
    np.testing.assert_array_equal(federation.pooled().x, expected.to_numpy(float), strict=True)
    assert federation.feature_names == NAMES and federation.classes == {0: "elm", 1: "oak"}
    reasons = federation.stats()["left_out"]
    assert [reasons[name][:9] for name in ("PatientID", "seen", "note")] == [
        "an identi",
        "dates",
        "free text",
    ]


def test_the_commands_start_with_what_was_read(cli, tmp_path):
    path = FORMS["csv"](tmp_path)
    options = "--test-fraction", 0.25, "--keep-together", "patientid", "--clients", 2
    shown = cli("show", path, "iid", *options)
    built = cli("build", path, "--scheme", "iid", "--out", tmp_path / "r", *options)
    for output in (shown, built):
        assert " ".join(output.split()).startswith(
            f"data t: 36 train rows label label: 2 classes: elm, oak "
            f"features 7: {', '.join(NAMES)} left out (column 1) (an index without a name) "
            "left out PatientID (the keep_together column) left out seen (dates)"
        )


@pytest.mark.parametrize(("values", "is_category"), [(6, True), (7, False)])
def test_a_category_has_at_most_the_root_of_the_rows(values, is_category):
    frame = FRAME[["smoker", "label"]].assign(town=[f"t{k % values}" for k in range(ROWS)])
    assert len(load(frame).feature_names) == 1 + values * is_category
    assert load(frame, feature_columns=["town", "smoker"])[0].x.shape[1] == values + 1


def test_feature_columns_may_name_an_identifier_or_text():
    assert load(FRAME, feature_columns=["PatientID"]).pooled().x[:, 0].tolist() == list(
        FRAME.PatientID
    )
    assert load(FRAME, feature_columns="note").pooled().x.tolist() == list(FRAME.note)
    with pytest.raises(ValueError, match=r"'seen' .* dates"):
        load(FRAME, feature_columns=["seen", "smoker"])


def test_names_of_identifiers_and_subjects():
    subjects = (
        "patient",
        "lesion_id",
        "Subject",
        "user_id",
        "patient_nbr",
        "USUBJID",
        "anonPatientID",
    )
    others = "id", "image_id", "Unnamed: 0", "client_id"
    features = "acid", "humidity", "body_mass_index", "patient_age", "user_rating", "inpatient"
    assert all(map(is_subject, subjects)) and not any(map(is_subject, others + features))
    assert all(map(is_identifier, subjects + others)) and not any(map(is_identifier, features))


@pytest.mark.parametrize("option", ["test_fraction", "local_test_fraction", "validation_fraction"])
@pytest.mark.parametrize("frame", [FRAME, FRAME.set_index("PatientID")], ids=["column", "index"])
def test_no_hold_out_splits_a_subject_by_default(option, frame):
    with pytest.raises(ValueError, match="keep_together='PatientID'"):
        load(frame, **{option: 0.25})
    independent = load(frame, keep_together=False, **{option: 0.25}).partition
    assert independent.recipe == Recipe.of("iid", num_clients=2, **{option: 0.25})
    kept = load(frame, keep_together="PatientID", **{option: 0.25}).partition
    for split in kept.splits:
        np.testing.assert_array_equal(kept.owners(split)[::2], kept.owners(split)[1::2])
    assert len(load_federation(frame, "natural", by="PatientID", **{option: 0.5})) == 18


def test_a_subject_in_two_splits_or_on_two_clients_is_refused():
    with pytest.raises(ValueError, match="PatientID 10 has rows in both the train and test"):
        load({"train": FRAME[:21], "test": FRAME[21:]}, keep_together="PatientID")
    with pytest.raises(ValueError, match="more than one client"):
        load_federation(FRAME, "natural", by="doors", keep_together="PatientID")


@pytest.mark.parametrize("cell", ['"a, b"', '"a\nb"'])
def test_a_first_quote_far_down_the_file(cell, tmp_path):
    rows = [f"{cell if k == 30_000 else 'plain'},{k},{'xy'[k % 2]}" for k in range(40_000)]
    (tmp_path / "t.csv").write_text("note,size,label\n" + "\n".join(rows))
    federation = load(tmp_path / "t.csv")
    assert federation.pooled().x[:, -1].tolist() == list(range(40_000))
    assert federation.classes == {0: "x", 1: "y"}


def test_each_sheet_is_read(tmp_path):
    book = openpyxl.Workbook()
    for title in ("north", "south"):
        for row in (["size", "label"], [1.5, "a"], [2, "b"]):
            (book[title] if title in book else book.create_sheet(title)).append(row)
    book.save(tmp_path / "t.xlsx")
    assert load_federation(tmp_path / "t.xlsx", "natural")["south"].x.tolist() == [[1.5], [2]]


def test_libsvm_files_share_their_columns(tmp_path):
    x, y = np.array([[1.5, 0, 2], [0, 3, 0], [0, 1, 0], [0, 4, 0]]), [1, -1, 1, -1]
    dump_svmlight_file(x, y, str(tmp_path / "train.libsvm"), zero_based=False)
    (tmp_path / "test.libsvm.gz").write_bytes(gzip.compress(b"1 2:7\n"))
    federation = load(tmp_path)
    assert federation.pooled().x.tolist() == x.tolist()
    assert federation.pooled("test").x.tolist() == [[0, 7, 0]]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.arff", "@relation"),
        ("t.json", json.dumps([{"label": 1}])),
        ("t.xls", "old"),
    ],
)
def test_any_other_format_says_to_pass_a_dataframe(name, content, tmp_path):
    (tmp_path / name).write_text(content)
    with pytest.raises(ValueError, match=f"{name}.*DataFrame"):
        load(tmp_path / name)


X = np.arange(40.0).reshape(20, 2)


@pytest.mark.parametrize("as_table", [False, True])
@pytest.mark.parametrize(
    ("train", "test", "message"),
    [
        (["a1", "b1"] * 10, ["a1.", "b1."], "no test label occurs in training"),
        ([0, 1] * 10, [-1, -1], "no test label occurs in training"),
        (["cat", "dog"] * 10, ["cat", "Dog"], "both 'Dog' and 'dog'"),
        (["M", "F"] * 10, ["M", "f"], "both 'F' and 'f'"),
        (list(range(0, 200, 10)), [0, 10], "task="),
    ],
)
def test_implausible_labels_are_refused_unless_stated(train, test, message, as_table):
    data = {"train": (X, train), "test": (X[:2], test)}
    if as_table:
        data = {split: pd.DataFrame(x).assign(label=y) for split, (x, y) in data.items()}
    with pytest.raises(ValueError, match=message):
        load(data)
    assert len(load(data, task="classification").classes) == len({*train, *test})


TARGETS = {
    "regression": ({"label": np.linspace(0, 1, 20, dtype=np.float32) ** 2}, {}),
    "counts": ({"label": np.arange(20) * 7}, {"task": "regression"}),
    "lists": ({"label": [["a", "b"], ["b"], [], ["c", "b"]] * 5}, {}),
    "columns": ({"p": [1, 1, 0, 0] * 5, "q": [1, 0, 1, 0] * 5}, {"label": ["p", "q"]}),
    "unlabelled": ({}, {"task": "unlabelled"}),
}


@pytest.mark.parametrize("index_only", [False, True])
@pytest.mark.parametrize("target", TARGETS)
def test_y_comes_back_as_it_is(target, index_only, tmp_path):
    columns, options = TARGETS[target]
    frame = pd.DataFrame({"size": X[:, 0], "topic": list("uv") * 10, **columns})
    recipe = Recipe.of("dirichlet", num_clients=2, test_fraction=0.2, stratify="topic")
    build(frame, tmp_path / "r", [recipe], index_only=index_only, **options)
    assert verify(tmp_path / "r", source=frame).regenerated
    local = load_federation(frame, recipe, **options)
    released = load_federation(frame if index_only else "data", recipe, repo=tmp_path / "r")
    y = frame[list(columns)].to_numpy()
    for federation in (local, released):
        client = federation[1]
        expected = y[client.indices, 0] if len(columns) == 1 else y[client.indices]
        assert client.y.tolist() == expected.tolist() and client.x.shape == (len(client), 1)
        assert len(client.to_hf()) == len(client.to_torch()) == len(client)
        assert federation.plot(panel="labels").axes
    assert local.stats()["strata"]["names"] == ["u", "v"]


def test_strata_of_other_tasks():
    made = load((np.zeros((100, 1)), np.arange(100) + 0.5)).partition
    assert made.labels().tolist() == (np.arange(100) // 10).tolist()
    made = load((X[:8], [[1, 1, 0], [1, 0, 0], [1, 1, 1], [0, 0, 0]] * 2)).partition
    assert [made.classes[k] for k in made.labels()[:4]] == ["1", "0", "2", "no label"]
    with pytest.raises(ValueError, match="stratify="):
        load_federation(X, "dirichlet", task="unlabelled")
    with pytest.raises(ValueError, match="label_noise needs classes"):
        load((X, X[:, 0] / 3), label_noise=0.1)


@pytest.mark.parametrize("kind", [np.float32, np.int64, np.uint8])
def test_one_hot_arrays_are_no_images(kind, tmp_path):
    x = np.eye(4, dtype=kind)[np.random.RandomState(0).randint(4, size=(40, 50))]
    build((x, np.arange(40) % 2), tmp_path / "r", ["iid"])
    for client in (
        load((x, np.arange(40) % 2))[0],
        load_federation("data", "iid", repo=tmp_path / "r")[0],
    ):
        assert client.x.dtype == kind and client.to_torch()[0][0].max() == 1


def test_numbers_and_booleans_make_a_float_matrix():
    dummies = pd.get_dummies(FRAME[["body_mass_index", "ward"]].fillna({"body_mass_index": 0}))
    for x in (dummies, dummies.to_numpy()):
        federation = load((x, FRAME.label))
        np.testing.assert_array_equal(federation.pooled().x, dummies.to_numpy(float), strict=True)
        assert federation[0].to_torch()[0][0].dtype == torch.float32
        assert len(federation[0].to_hf()) == 18 and federation.stats()["rows"] == {"train": 36}


def test_two_splits_in_memory():
    y = np.arange(20) % 2
    parts = random_split(TensorDataset(torch.tensor(X), torch.tensor(y)), [15, 5])
    frame = pd.DataFrame(X).assign(label=y)
    keyed = {"train": {"x": X[:15], "y": y[:15]}, "test": {"x": X[15:], "y": y[15:]}}
    for data in (parts, (frame[:15], frame[15:]), keyed):
        assert load(data).stats()["rows"] == {"train": 15, "test": 5}
    with pytest.raises(ValueError, match="use a dict"):
        load([frame] * 3)


def test_class_labels_are_matched_by_name():
    def split(names):
        kinds = datasets.Features(
            size=datasets.Value("int64"), label=datasets.ClassLabel(names=names)
        )
        return datasets.Dataset.from_dict({"size": [1, 2, 3, 4], "label": [0, 1, 1, 1]}, kinds)

    federation = load({"train": split(["cat", "dog"]), "test": split(["dog", "cat"])})
    assert [federation.classes[k] for k in federation.pooled("test").y] == ["dog", *["cat"] * 3]


@pytest.mark.parametrize("as_table", [False, True])
def test_an_edit_after_loading_does_not_show(as_table):
    x, y = X.copy(), np.arange(20) % 2
    data = pd.DataFrame({"a": x[:, 0].copy(), "label": y}, copy=False) if as_table else (x, y)
    federation, twin = load(data), load(data)
    digest, before = twin.partition.source_digest, twin[0].x
    x[:], y[:] = 0, 0
    if as_table:
        data.iloc[:, 0] = 0.0
    assert federation.partition.source_digest == digest
    np.testing.assert_array_equal(federation[0].x, before)


def pooled(data, **options):
    federation = load_federation(data, "iid", num_clients=2, **options)
    return federation, federation.pooled()


def test_the_label_under_another_name_is_no_feature():
    frame = FRAME[["note", "label"]].assign(label_text=FRAME.label.str.upper())
    federation, rows = pooled(frame)
    assert rows.x.tolist() == FRAME.note.tolist()
    assert federation.stats()["left_out"] == {"label_text": "the label again"}
    assert pooled(frame.assign(label_text=FRAME.doors))[1].x.shape == (ROWS, 3)
    with pytest.raises(ValueError, match="also the column 'smoker'"):
        pooled((FRAME[["smoker", "doors"]], FRAME.smoker))


def test_a_column_of_splits_is_pointed_out():
    assert "'fold' names splits" in pooled(FRAME.assign(fold=["train", "val"] * 18))[0].summary()


def test_bins_periods_and_sparse_columns():
    sizes = np.arange(ROWS)
    frame = pd.DataFrame({
        "bin": pd.cut(sizes, [0, 17, 99]),
        "count": pd.arrays.SparseArray(sizes % 2),
        "label": pd.PeriodIndex(["2026-01", "2026-02"] * 18, freq="M"),
    })  # fmt: skip
    _, rows = pooled(frame)
    assert rows.x[[0, 1, 18]].tolist() == [[0, 0, 0], [1, 0, 1], [0, 1, 0]]
    assert rows.to_hf().features["label"].names == ["2026-01", "2026-02"]


def test_features_that_were_shuffled_without_their_labels():
    shuffled = FRAME[["smoker"]].sample(frac=1, random_state=0)
    with pytest.raises(ValueError, match="one index in two orders"):
        pooled((shuffled, FRAME.label))
    assert len(pooled((shuffled, FRAME.label.loc[shuffled.index]))[1]) == ROWS


def test_what_is_masked_is_missing():
    x, y = np.ma.masked_equal([[1, -99], [3, 4]] * 2, -99), np.array([0, 1, 0, 9])
    assert np.array_equal(pooled((x, y))[1].x[0], [1, np.nan], equal_nan=True)
    with pytest.raises(ValueError, match="missing in row 3"):
        pooled((x, np.ma.masked_equal(y, 9)))


def test_big_endian_arrays_are_the_same_data():
    x, y = np.arange(8.0).reshape(4, 2), [0, 1, 0, 1]
    federation, rows = pooled((x.astype(">f8"), y))
    assert federation.citation == pooled((x, y))[0].citation
    assert rows.to_hf()["features"][3] == [6, 7]


def test_splits_on_different_scales_are_pointed_out():
    x, y = np.full((4, 6, 6), 200, np.uint8), [0, 1, 0, 1]
    assert "test rows are float64" in pooled({"train": (x, y), "test": (x / 255, y)})[0].summary()


def test_the_digest_of_other_columns_is_a_line_of_json_for_each_cell():
    others = {"id": [7, 8], "note": ['a, "b"\n', "é"], "more": [{"z": 1, "a": [2]}] * 2}
    frame = pd.DataFrame({"size": [0.5, 2], "label": [0, 1]} | others)
    federation = load_federation(frame, "iid", num_clients=1, feature_columns=["size"])
    content = b"noniid-data source 1\ntrain 2\n" + np.array([0, 1], "<i8").tobytes()
    content += b"float64 1\n" + np.array([0.5, 2], "<f8").tobytes()
    for name, cells in others.items():
        content += "".join(json.dumps(v, sort_keys=True) + "\n" for v in (name, *cells)).encode()
    assert federation.partition.source_digest == hashlib.sha256(content).hexdigest()
