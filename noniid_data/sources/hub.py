"""Datasets on the Hugging Face Hub, named as hf://owner/name[@revision]."""

import re
from pathlib import Path

from .memory import read_object
from .options import ReadOptions
from .source import Source

PREFIX = "hf://"
_ADDRESS = re.compile(r"hf://(?:datasets/)?(\w[\w.-]*/([\w.-]+))(?:@(\S+))?")


def parse_address(address: str) -> tuple[str, str, str | None]:
    """The repository, the dataset's name, and the revision if there is one."""
    match = _ADDRESS.fullmatch(address)
    if not match:
        raise ValueError(
            f"{address} is not of the form hf://owner/name or hf://owner/name@revision"
        )
    return match[1], match[2], match[3]


def read_hub(address: str, options: ReadOptions) -> Source:
    """Every split of the repository's default config, as `datasets` loads it."""
    import datasets
    from huggingface_hub import HfApi, errors

    repo, name, revision = parse_address(address)
    if Path(repo).exists():
        raise ValueError(f"`datasets` would read the folder {repo} in place of {address}")
    try:
        # Offline, `datasets` takes the newest cached copy whatever revision was asked for.
        if revision is not None:
            revision = HfApi().dataset_info(repo, revision=revision).sha
        loaded = datasets.load_dataset(repo, revision=revision)
    except (errors.HfHubHTTPError, datasets.exceptions.DatasetsError) as error:
        raise ValueError(f"cannot read {address}: {error}") from error
    return read_object(loaded, options, name)
