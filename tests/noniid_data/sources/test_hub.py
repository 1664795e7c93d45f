import datasets
import numpy as np
import pytest
from huggingface_hub import HfApi
from PIL import Image

from noniid_data import load_federation


def upload(repo, folder, rows, splits):
    """FEMNIST's columns."""
    kinds = {
        "image": datasets.Image(),
        "writer_id": datasets.Value("string"),
        "character": datasets.ClassLabel(names=list("0Aa")),
    }
    columns = {
        "image": [Image.new("L", (28, 28), k) for k in range(rows)],
        "writer_id": [f"f{k % 4:04}_14" for k in range(rows)],
        "character": np.arange(rows) % 3,
    }
    for split in splits:
        name = f"data/{split}-00000-of-00001.parquet"
        datasets.Dataset.from_dict(columns, datasets.Features(kinds)).to_parquet(folder / name)
        HfApi().upload_file(
            path_or_fileobj=folder / name, path_in_repo=name, repo_id=repo, repo_type="dataset"
        )


def test_a_hub_dataset_at_a_revision(repo, tmp_path):
    HfApi().create_repo(repo, repo_type="dataset")
    upload(repo, tmp_path, 40, ["train"])
    HfApi().create_tag(repo, tag="v1", repo_type="dataset")
    upload(repo, tmp_path, 48, ["train", "valid"])

    options = {"label": "character", "by": "writer_id", "local_test_fraction": 0.2}
    writers = load_federation(f"hf://{repo}@v1", "natural", **options)
    assert writers.name == repo.split("/")[1] and writers["f0001_14"].x.shape == (8, 28, 28)
    assert writers["f0001_14"].x[:, 0, 0].tolist() == writers[1].indices.tolist()
    assert load_federation(f"hf://{repo}", "iid").stats()["rows"] == {"train": 48, "validation": 48}
    for address in (f"hf://{repo}@v9", "hf://owner/absent", "hf://name"):
        with pytest.raises(ValueError, match=address):
            load_federation(address, "iid")
