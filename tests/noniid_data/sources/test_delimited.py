import numpy as np
import pytest

from noniid_data import load_federation, load_partition

CLEAN = "site,age,dose,label\nZürich,31,1.5,NA\nLyon,45,2.25,EU\n007,28,0.5,NA\nLyon,60,3,EU\n"


def whole(tmp_path, text, name="table.csv", encoding="utf-8", **options):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return load_partition(tmp_path / name, "iid", 0, num_clients=1, **options)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (CLEAN, {}),
        (CLEAN.replace(",", ";"), {}),
        (CLEAN.replace(",", ";").replace(".", ","), {}),
        (CLEAN.replace(",", "\t"), {"name": "table.TSV", "encoding": "utf-16"}),
        (CLEAN.replace(",", "|"), {"name": "a [1]*.csv"}),
        (CLEAN.replace(",", " , "), {}),
        (CLEAN.replace("\n", "\r\n"), {"encoding": "utf-8-sig"}),
        (CLEAN, {"encoding": "cp1252"}),
        (CLEAN.replace("\n", "\r\n", 2), {}),
        (CLEAN.replace("ü", "u\u0308"), {}),
        (CLEAN.replace("\n", "\n\n"), {}),
        (CLEAN.replace("\n", "\n,,,\n"), {}),
        (CLEAN.replace("\n", ",\n"), {}),
        (CLEAN.replace("label", "LABEL"), {}),
        (CLEAN.replace("label", "Region"), {"label": "region"}),
        ("Visits in 2026\n\n" + CLEAN, {}),
        ("Visits in 2026,,,\n" + CLEAN, {}),
        ("Visits, by site\n" + CLEAN.replace(",", ";"), {}),
        ("sep=;\n" + CLEAN.replace(",", ";"), {}),
        ("\n".join('"' + line.replace(",", '","') + '"' for line in CLEAN.split()), {}),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_result(tmp_path, text, options):
    client = whole(tmp_path, text, **options)
    assert client.x.tolist() == [[31, 1.5], [45, 2.25], [28, 0.5], [60, 3]]
    assert client.y.tolist() == [1, 0, 1, 0] and client.classes == {0: "EU", 1: "NA"}
    assert list(client.to_hf()["site"]) == ["Zürich", "Lyon", "007", "Lyon"]


def test_quoted_text_keeps_its_separators_and_lines(tmp_path):
    client = whole(tmp_path, 'text,label\n"a, ""b""\nc",x\n# d,y\nit\'s,x\n')
    assert client.x.tolist() == ['a, "b"\nc', "# d", "it's"]


def test_a_label_column_alone(tmp_path):
    assert whole(tmp_path, "label\nbig cat\ndog\n").classes == {0: "big cat", 1: "dog"}


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CLEAN.replace("2.25,EU", "2.25,"), {}, "missing in row 1"),
        (CLEAN, {"label": "lable"}, "unknown column 'lable'. Did you mean 'label'"),
        (CLEAN.replace("label", "zone"), {}, "which column is the label"),
        (CLEAN.replace("3,EU", "3,eu"), {}, "both 'EU' and 'eu'"),
        (CLEAN.replace("60", "60,9"), {}, "row 3"),
        (CLEAN.replace("dose", "age"), {}, "two columns are named 'age'"),
        (CLEAN.replace("45", "45y"), {}, "'age' .* '45y' in row 1"),
        (CLEAN.replace("45", '"1,045"'), {}, "'age' .* '1,045' in row 1"),
        (CLEAN.replace(",NA\nLyon,60", "\nLyon,60"), {}, "row 2 .* has 3 cells"),
        (CLEAN.replace("2.25,EU", '2.25,"EU'), {}, "row 1 .* not closed"),
        (CLEAN.replace("label\n", "label\n-,years,mg,-\n"), {}, "header or units"),
        (CLEAN, {"label": -1}, "header=True"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(tmp_path, text, options, message):
    with pytest.raises(ValueError, match=message):
        _ = whole(tmp_path, text, **options).x


@pytest.mark.parametrize("cell", ["", "NA", "?"])
def test_a_missing_feature_matters_only_to_covariate(tmp_path, cell):
    assert np.isnan(whole(tmp_path, CLEAN.replace("0.5", cell)).x[2, 1])
    with pytest.raises(ValueError, match=r"column 'dose' .* row 2"):
        load_federation(tmp_path / "table.csv", "covariate", num_clients=2)


def test_natural_clients_and_chosen_features(tmp_path):
    assert whole(tmp_path, CLEAN, feature_columns=["dose"]).x.tolist() == [
        [1.5],
        [2.25],
        [0.5],
        [3],
    ]
    federation = load_federation(tmp_path / "table.csv", "natural", by="site")
    assert federation.partition.client_names == ("007", "Lyon", "Zürich")
    assert federation.client(1).indices.tolist() == [1, 3]
    with pytest.raises(ValueError, match="unknown column 'ward'"):
        load_federation(tmp_path / "table.csv", "natural", by="ward")


def test_a_folder_of_train_and_test_files(tmp_path):
    (tmp_path / "train.csv").write_text("a,label\n1,x\n2,y\n")
    (tmp_path / "Test.csv").write_text("a;label\n1.5;y\n")
    test = load_partition(tmp_path, "iid", 0, "test", num_clients=1)
    assert (test.x.tolist(), test.y.tolist()) == ([[1.5]], [1])


def test_no_column_decides_how_another_is_read(tmp_path):
    text = "day;dose;cost;label\n15.01.2024;1,5;1.250;a\n16.01.2024;2;2.500;b\n"
    for dose in ("1,5", "1.5"):
        assert whole(tmp_path, text.replace("1,5", dose)).x.tolist() == [[1.5, 1.25], [2, 2.5]]


@pytest.mark.parametrize("spelling", ["LYON", "Lyon.", "\uff2cyon"])
def test_two_spellings_of_a_client_are_refused(tmp_path, spelling):
    whole(tmp_path, CLEAN.replace("Lyon", spelling, 1))
    with pytest.raises(ValueError, match="'site': there is both"):
        load_federation(tmp_path / "table.csv", "natural", by="site")


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["\u22121.5", "\u22122.5", "3", "\u22124"], "looks numeric"),
        (["1.5-", "2.5-", "3", "4-"], "looks numeric"),
        (["clay", "sand", "Clay", "sand"], "both 'Clay' and 'clay'"),
    ],
)
def test_a_feature_in_doubt_is_never_just_left_out(tmp_path, cells, message):
    text = "age,soil,label\n" + "".join(f"3,{cell},x\n" for cell in cells)
    with pytest.raises(ValueError, match=message):
        _ = whole(tmp_path, text).x


@pytest.mark.parametrize(
    "text",
    [
        'text\tlabel\n"Hello\tu\nplain\tv\nshe said"\tu\nmore\tv\nagain\tu\n',
        'label,text\nu,"Hello\nv,she said"\nv,more\nu,again\n',
    ],
)
def test_a_stray_quote_swallows_no_rows(tmp_path, text):
    with pytest.raises(ValueError, match=r"quote .* in row 0"):
        whole(tmp_path, text)


def test_a_header_above_words_is_no_class(tmp_path):
    text = "cap,edible\n" + "flat,yes\nbell,no\n" * 4
    with pytest.raises(ValueError, match="only the first row has the label 'edible'"):
        whole(tmp_path, text, label=-1)
    assert len(whole(tmp_path, text, label=-1, header=True)) == 8
    assert len(whole(tmp_path, text, label=-1, header=False)) == 9


def test_a_header_that_was_appended_with_its_byte_order_mark(tmp_path):
    with pytest.raises(ValueError, match=r"row 4 .* repeats the header"):
        whole(tmp_path, f"\ufeff{CLEAN}" * 2)


@pytest.mark.parametrize("mark", "|;")
def test_another_separator_within_the_cells_of_a_headerless_file(tmp_path, mark):
    client = whole(tmp_path, f"a{mark}b,1,x\na{mark}b,2,y\n", label=-1)
    assert client.x.tolist() == [[1], [2]] and client.classes == {0: "x", 1: "y"}


def test_classes_that_are_equal_only_as_numbers_stay_apart(tmp_path):
    client = whole(tmp_path, "age,label\n1,250.1\n2,250.10\n", task="classification")
    assert list(client.classes.values()) == ["250.1", "250.10"]
    assert len(whole(tmp_path, "age,label\n1,1\n2,1.0\n", task="classification").classes) == 1


def test_a_lone_dot_among_numbers_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"'\.' in row 1"):
        _ = whole(tmp_path, CLEAN.replace("45", ".")).x
