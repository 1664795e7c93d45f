import runpy
from pathlib import Path

import datasets
import matplotlib
import numpy as np
import pytest
import torch
from flwr.app import ArrayRecord, Context, Message, Metadata, RecordDict
from flwr_datasets import FederatedDataset
from flwr_datasets.partitioner import Partitioner
from flwr_datasets.visualization import plot_comparison_label_distribution, plot_label_distributions
from PIL import Image
from torch.utils.data import DataLoader
from torchvision import transforms

from noniid_data import load_federation, load_partition

EXAMPLES = Path(__file__).parents[3] / "examples"
matplotlib.use("agg")


@pytest.mark.parametrize("start", ["fork", "spawn"])
@pytest.mark.filterwarnings("ignore:.*fork")
def test_to_torch_in_a_loader_with_workers(start):
    client = load_partition("digits", "dirichlet", 3)
    share = client.to_torch(transforms.Compose([transforms.Resize(12), transforms.ToTensor()]))
    batches = list(DataLoader(share, 32, num_workers=1, multiprocessing_context=start))
    expected = [
        transforms.ToTensor()(Image.fromarray(x).resize((12, 12), Image.BILINEAR)) for x in client.x
    ]
    assert torch.equal(torch.cat([images for images, _ in batches]), torch.stack(expected))
    assert torch.cat([labels for _, labels in batches]).tolist() == client.y.tolist()


@pytest.mark.parametrize("shape", [(5, 4), (5, 4, 3)])
def test_without_a_transform_images_come_as_to_tensor_gives_them(shape):
    x = np.random.RandomState(0).randint(0, 256, (4, *shape), np.uint8)
    share = load_partition((x, [0, 1, 0, 1]), "iid", 0, num_clients=1).to_torch(
        target_transform=str
    )
    assert torch.equal(share[-1][0], transforms.ToTensor()(x[-1])) and share[-1][1] == "1"
    assert len(list(share)) == 4


def test_to_hf_is_a_normal_dataset(tmp_path):
    client = load_partition("digits", "dirichlet", 3)
    client.to_hf().filter(lambda row: row["label"] < 5).save_to_disk(tmp_path)
    kept = datasets.load_from_disk(tmp_path).with_format("numpy")[:]
    np.testing.assert_array_equal(kept["image"], client.x[client.y < 5])
    np.testing.assert_array_equal(kept["row"], client.indices[client.y < 5])


@pytest.fixture(scope="module")
def digits_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("digits")
    for split in ("train", "test"):
        whole = load_partition("digits", "iid", 0, split, num_clients=1).to_hf()
        whole.select_columns(["image", "label"]).to_parquet(folder / f"{split}.parquet")
    return str(folder)


@pytest.mark.parametrize("shift", [{}, {"rotation": 90}])
def test_flower_deals_our_rows(digits_folder, shift):
    federation = load_federation("digits", "dirichlet", **shift)
    partitioners = {split: federation.to_flower(split) for split in federation.splits}
    theirs = FederatedDataset(dataset=digits_folder, partitioners=partitioners, shuffle=False)
    for split in federation.splits:
        dealt = theirs.load_partition(3, split).with_format("numpy")[:]
        np.testing.assert_array_equal(dealt["image"], federation.client(3, split).x)


@pytest.mark.parametrize(("split", "shuffle"), [("train", True), ("test", False)])
def test_flower_refuses_other_rows(digits_folder, split, shuffle):
    partitioners = {split: load_federation("digits", "dirichlet").to_flower()}
    with pytest.raises(ValueError, match="shuffle=False"):
        FederatedDataset(
            dataset=digits_folder, partitioners=partitioners, shuffle=shuffle
        ).load_partition(0)


def test_flowers_plots_take_our_partitioner():
    federation = load_federation("digits", "dirichlet", num_clients=4)
    partitioner = federation.to_flower()
    assert isinstance(partitioner, Partitioner)
    *_, counts = plot_label_distributions(partitioner, "label")
    np.testing.assert_array_equal(counts, federation.partition.label_counts())
    assert (
        len(
            plot_comparison_label_distribution(
                [partitioner, federation.to_flower("test")], "label"
            )[2]
        )
        == 2
    )


def test_the_pytorch_example_learns(capsys):
    runpy.run_path(EXAMPLES / "plain_pytorch.py")
    assert float(capsys.readouterr().out.split()[-1]) > 0.85


def test_the_flower_example_trains():
    example = runpy.run_path(EXAMPLES / "flower_client.py")
    before = example["make_model"]().state_dict()
    metadata = Metadata(1, "id", 0, 1, "", "", 0.0, 1e12, "train")
    message = Message(content=RecordDict({"arrays": ArrayRecord(before)}), metadata=metadata)
    context = Context(1, 1, {"partition-id": 3, "num-partitions": 10}, RecordDict(), {})
    reply = example["app"](message, context).content
    assert reply["metrics"]["num-examples"] == len(load_partition("digits", "dirichlet", 3))
    assert not torch.equal(reply["arrays"].to_torch_state_dict()["2.weight"], before["2.weight"])


def test_the_csv_example_builds_a_release(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(EXAMPLES / "release_from_csv.py")
    assert capsys.readouterr().out.endswith(
        "2) {0: 'ill', 1: 'well'} ['age', 'pressure', 'outcome', 'client_id', 'row']\n"
    )


def test_flower_shifts_the_dataset_that_it_is_assigned():
    federation = load_federation("digits", "iid", num_clients=3, rotation=180, label_noise=0.5)
    whole = load_federation("digits", "iid").pooled()
    brighter = load_federation((whole.x | 1, whole.y), "iid").pooled()
    partitioner = federation.to_flower()
    partitioner.dataset = brighter.to_hf().select_columns(["image", "label"])
    share = partitioner.load_partition(2).with_format("numpy")[:]
    np.testing.assert_array_equal(share["image"], brighter.x[federation[2].indices, ::-1, ::-1])
    np.testing.assert_array_equal(share["label"], federation[2].y)
