import io
import os

import datasets
import medmnist
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from PIL import Image
from torch.utils.data import Dataset, Subset, TensorDataset
from torchvision import datasets as vision
from torchvision.transforms import ToTensor
from torchvision.transforms import functional as transform

from noniid_data import PAPER_SCHEMES, load_federation, load_partition, partition
from noniid_data.common.images import decode, encode_pngs

RANDOM = np.random.RandomState(0)
X, Y = RANDOM.randint(0, 256, (60, 6, 5, 3), np.uint8), np.repeat(np.arange(3), 20)
TEST_X, TEST_Y = RANDOM.randint(0, 256, (12, 6, 5, 3), np.uint8), np.repeat(np.arange(3), 4)
SPLITS = {"train": (X, Y), "test": (TEST_X, TEST_Y)}
NAMES = ["ant", "bee", "cat"]


def hugging_face():
    features = datasets.Features(img=datasets.Image(), kind=datasets.ClassLabel(names=NAMES))
    return datasets.DatasetDict(
        {
            split: datasets.Dataset.from_dict(
                {"img": list(map(Image.fromarray, x)), "kind": y}, features
            )
            for split, (x, y) in SPLITS.items()
        }
    )


def image_folder(folder):
    for split, (x, y) in SPLITS.items():
        for row, (image, label) in enumerate(zip(x, y, strict=True)):
            (folder / split / NAMES[label]).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(folder / split / NAMES[label] / f"{row:03}.PNG")
    return folder


def cluttered_image_folder(folder):
    image_folder(folder)
    for clutter in ("train/.DS_Store", "train/ant/._000.png", "train/ant/notes.txt", "labels.csv"):
        (folder / clutter).write_bytes(b"clutter")
    return folder


def npz(folder, **arrays):
    np.savez(folder / "data.npz", **arrays)
    return folder / "data.npz"


def parquet(folder):
    for split, rows in hugging_face().items():
        for number in range(12):
            rows.shard(12, number).to_parquet(folder / "data" / f"{split}-{number}.parquet")
    return folder


def med(folder):
    arrays = {
        f"{s}_{k}": v
        for s, (x, y) in SPLITS.items()
        for k, v in (("images", x), ("labels", y[:, None]))
    }
    np.savez(folder / "bloodmnist.npz", **arrays)
    return {
        split: medmnist.BloodMNIST(split, root=str(folder), transform=ToTensor())
        for split in SPLITS
    }


class Custom(Dataset):
    def __init__(self, x, y):
        self.x, self.y = x, y

    def __len__(self):
        return len(self.y)

    def __getitem__(self, row):
        return Image.fromarray(self.x[row]), torch.tensor(self.y[row])


def each(make):
    return lambda folder: {split: make(x, y) for split, (x, y) in SPLITS.items()}


FORMS = {
    "keras tuples": lambda folder: tuple(SPLITS.values()),
    "keras npz": lambda folder: npz(folder, x_train=X, y_train=Y, x_test=TEST_X, y_test=TEST_Y),
    "medmnist npz": lambda folder: str(
        npz(
            folder,
            train_images=X * 1.0,
            train_labels=Y[:, None] * 1.0,
            test_images=TEST_X,
            test_labels=TEST_Y,
        )
    ),
    "parquet": parquet,
    "image folder": cluttered_image_folder,
    "DatasetDict": lambda folder: hugging_face(),
    "ImageFolder": lambda folder: {
        s: vision.ImageFolder(image_folder(folder) / s, ToTensor()) for s in SPLITS
    },
    "medmnist": med,
    "tensors": each(lambda x, y: (torch.tensor(x).permute(0, 3, 1, 2), torch.tensor(y))),
    "Subset": each(
        lambda x, y: Subset(
            TensorDataset(torch.tensor(x).flip(0), torch.tensor(y).flip(0)), range(len(y))[::-1]
        )
    ),
    "any torch Dataset": each(Custom),
    "PIL lists": each(lambda x, y: (list(map(Image.fromarray, x)), [NAMES[k] for k in y])),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_partition_digest_and_rows(form, tmp_path):
    data = FORMS[form](tmp_path)
    for scheme in ("dirichlet", "covariate"):
        federation = load_federation(data, scheme, num_clients=4)
        assert federation.partition == load_federation(SPLITS, scheme, num_clients=4).partition
        for split, (x, y) in SPLITS.items():
            client = federation.client(1, split)
            np.testing.assert_array_equal(client.x, x[client.indices], strict=True)
            np.testing.assert_array_equal(client.y, y[client.indices], strict=True)


@pytest.mark.parametrize("scheme", PAPER_SCHEMES)
def test_a_csv_of_pixels_gives_the_images_partition(scheme, tmp_path):
    pd.DataFrame(X.reshape(60, -1)).assign(label=Y).to_csv(tmp_path / "pixels.csv")
    expected = partition(Y, scheme, features=X, num_clients=4).fingerprint
    assert (
        load_federation(tmp_path / "pixels.csv", scheme, num_clients=4).partition.fingerprint
        == expected
    )


def test_a_shuffled_dataset_is_read_in_its_new_order():
    shuffled = hugging_face()["train"].shuffle(seed=0)
    assert load_partition(shuffled, "iid", 0, num_clients=1).y.tolist() == list(shuffled["kind"])


def test_torchvision_mnist(real_data, tmp_path):
    for file in (real_data / "MNIST/raw").glob("*.gz"):
        (tmp_path / "MNIST/raw").mkdir(parents=True, exist_ok=True)
        vision.utils.extract_archive(str(file), str(tmp_path / "MNIST/raw"))
    theirs = vision.MNIST(tmp_path), vision.MNIST(tmp_path, train=False)
    assert (
        load_federation(theirs, "dirichlet").partition
        == load_federation("mnist", "dirichlet", root=real_data).partition
    )


@pytest.mark.parametrize("scheme", PAPER_SCHEMES)
def test_both_copies_of_breastmnist_agree(real_data, scheme):
    first, second = (
        load_federation(path, scheme) for path in (real_data / "breastmnist").glob("*.npz")
    )
    assert first.partition == second.partition and first.splits == ("train", "test", "validation")
    assert first.client(0).x.dtype == np.uint8


def test_the_jpeg_copy_of_cifar10(real_data):
    client = load_partition(real_data / "cifar10-jpeg", "dirichlet", 3, "test")
    assert client.x.shape == (len(client), 32, 32, 3) and client.classes[0] == "airplane"


def test_an_edited_file_is_read_again(tmp_path):
    path = npz(tmp_path, x=X, y=Y)
    before, stamp = load_federation(path, "covariate").partition, path.stat()
    npz(tmp_path, x=X[::-1], y=Y)
    os.utime(path, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert load_federation(path, "covariate").partition.fingerprint != before.fingerprint


def test_label_only_schemes_never_decode(tmp_path):
    table = pa.table({"image": [{"bytes": b"no image", "path": "a.png"}] * 8, "label": [0, 1] * 4})
    features = datasets.Features(image=datasets.Image(), label=datasets.Value("int64"))
    federation = load_federation(datasets.Dataset(table).cast(features), "dirichlet", num_clients=2)
    assert len(federation.partition.fingerprint) == 64 and len(federation.client(0).to_hf()) >= 2
    with pytest.raises(ValueError, match=r"cannot read the image a\.png"):
        _ = federation.client(0).x


def test_text_keeps_its_columns():
    frame = pd.DataFrame(
        {"text": list("abcdefgh"), "tags": [["t"]] * 8, "label": pd.Categorical(["no", "yes"] * 4)}
    )
    client = load_partition(frame, "iid", 1, num_clients=2)
    assert client.x.tolist() == frame.text[client.indices].tolist()
    assert client.to_hf().column_names == ["text", "tags", "label", "client_id", "row"]
    assert client.to_hf().features["label"].names == ["no", "yes"]
    with pytest.raises(ValueError, match="test_fraction"):
        load_partition(frame, "iid", 1, "test", num_clients=2)


def test_images_of_mixed_sizes_and_modes(tmp_path):
    for number in range(8):
        (tmp_path / f"{number % 2}").mkdir(exist_ok=True)
        Image.new("L" if number == 3 else "RGB", (4 + number, 5)).save(
            tmp_path / f"{number % 2}/{number}.jpg"
        )
    client = load_partition(tmp_path, "iid", 0, num_clients=1)
    assert sorted(image.shape for image in client.x) == [(5, 4 + number, 3) for number in range(8)]
    with pytest.raises(ValueError, match="one shape"):
        load_federation(tmp_path, "covariate", num_clients=2)


def test_integer_labels_keep_their_values():
    client = load_partition((X, np.array([3, 7, 42])[Y]), "iid", 0)
    assert client.classes == {3: "3", 7: "7", 42: "42"} and set(client.y) <= {3, 7, 42}


@pytest.mark.parametrize(
    ("make", "options", "message"),
    [
        (lambda folder: (X, Y[:-1]), {}, "60 rows of features for 59 labels"),
        (lambda folder: {"train": (X, Y), "extra": (X, Y)}, {}, "'extra'"),
        (lambda folder: X, {}, "cannot read a ndarray"),
        (lambda folder: hugging_face()["train"].to_iterable_dataset(), {}, "not streamed"),
        (lambda folder: hugging_face().map(lambda row: {"kind": -1}), {}, "missing in row 0"),
        (lambda folder: hugging_face(), {"label": "knid"}, "Did you mean 'kind'"),
        (lambda folder: pa.table({"a": [1], "b": [2]}), {}, "which column is the label.*a, b"),
        (lambda folder: pa.table({"label": [[0, 1]] * 9}), {}, "multi-label"),
        (lambda folder: pa.table({"label": [0, None]}), {}, "missing in row 1"),
        (lambda folder: npz(folder, x=X, z=Y), {}, "found x, z"),
        (lambda folder: npz(folder, x=X, y=Y.astype(object)), {}, "pickle"),
        (lambda folder: folder / "absent.csv", {}, "no file or folder"),
        (lambda folder: folder, {}, "holds no data"),
    ],
)
def test_bad_data_names_its_cause(make, options, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        load_federation(make(tmp_path), "iid", **options)


@pytest.mark.parametrize("name", ["a.npz", "a.parquet", "a.csv", "a.xlsx"])
@pytest.mark.parametrize("content", [b"", b"PK\x03\x04\x00\xff" * 9])
def test_files_that_are_not_what_they_say(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=name):
        load_federation(tmp_path / name, "iid")


def test_noise_grows_with_the_client_number_and_is_recorded():
    data = np.full((5000, 8, 8), 128, np.uint8), np.arange(5000) % 2
    plain, noisy = (load_federation(data, "iid", num_clients=5, noise=noise) for noise in (0, 0.1))
    assert [client.x.std() / 255 for client in noisy] == pytest.approx(
        [0, 0.025, 0.05, 0.075, 0.1], abs=0.001
    )
    np.testing.assert_array_equal(noisy.client(3).x, noisy.client(3).x)
    assert (
        noisy.partition.fingerprint == plain.partition.fingerprint
        and noisy.partition != plain.partition
    )


def test_rotation_is_torchvisions():
    images = np.random.RandomState(0).randint(0, 256, (40, 9, 9), np.uint8)
    for client in load_federation((images, np.arange(40) % 2), "iid", num_clients=4, rotation=51):
        expected = transform.rotate(torch.tensor(images[client.indices]), 17 * client.client_id)
        np.testing.assert_array_equal(client.x, expected)


@pytest.mark.parametrize("shape", [(1, 1), (7, 5), (7, 5, 3), (7, 5, 4), (300, 300, 3)])
def test_png_files_agree_with_pillow_both_ways(shape):
    for image in (
        np.random.RandomState(0).randint(0, 256, shape, np.uint8),
        np.zeros(shape, np.uint8),
    ):
        (ours,), theirs = encode_pngs(image[None]), io.BytesIO()
        Image.fromarray(image).save(theirs, "PNG")
        for decoded in (
            np.asarray(Image.open(io.BytesIO(ours))),
            decode(ours),
            decode(theirs.getvalue()),
        ):
            np.testing.assert_array_equal(decoded, image, strict=True)
