"""load_federation and load_partition: from a dataset and a scheme to clients' data."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

from .assignment import Partition, check_split
from .checks import whole_number
from .client_data import ClientData
from .generation import partition_of
from .recipe import Recipe
from .shifts import shifted
from .sources import PathLike, open_source
from .sources.source import Source

if TYPE_CHECKING:
    from flwr_datasets.partitioner import Partitioner
    from matplotlib.figure import Figure


class Federation:
    """All the clients of one partition of one dataset. Iterating gives their training shares."""

    def __init__(self, source: Source, assignment: Partition) -> None:
        self._source, self._assignment, self._recipe = source, assignment, assignment.recipe
        self.name, self.classes, self.splits = source.name, dict(source.classes), assignment.splits

    @cached_property
    def partition(self) -> Partition:
        # Not sooner: the digest of a user's data reads every feature.
        return self._assignment.of_source(self._source.digest)

    def __len__(self) -> int:
        return len(self._assignment)

    def __iter__(self) -> Iterator[ClientData]:
        return map(self.client, range(len(self)))

    def __repr__(self) -> str:
        return f"<Federation {self.name} {self._recipe.variant}: {len(self)} clients>"

    def client(self, client: int, split: str = "train") -> ClientData:
        check_split(split, self.splits)
        return self._load(whole_number("client", client, 0, len(self) - 1), split)

    def _load(self, client: int, split: str) -> ClientData:
        indices = self._assignment.indices(client, split)
        rows = self._source.splits[self._recipe.source_split(split)].take(indices)
        rows = shifted(rows, self._recipe, client, split)
        return ClientData(rows, indices, client, self.classes, self._source.label)

    def stats(self) -> dict[str, Any]:
        """The partition's identity and its skew, each measure beside its value for an IID split."""
        from .metrics import describe

        return describe(self)

    def plot(self, path: PathLike | None = None) -> "Figure":
        """Labels by client, sample images and the PCA view; saved to `path` if given."""
        from .plots import overview, save

        return save(overview(self), path)

    def to_flower(self, split: str = "train") -> "Partitioner":
        """A flwr-datasets Partitioner that deals the same rows."""
        from .flower import FlowerPartitioner

        return FlowerPartitioner(self, split)


def load_federation(
    dataset: Any,
    scheme: str,
    *,
    num_clients: int | None = None,
    seed: int = 0,
    root: PathLike | None = None,
    repo: PathLike | None = None,
    revision: str | None = None,
    label: str | None = None,
    **parameters: Any,
) -> Federation:
    """Split `dataset` among `num_clients` (default 10) clients by `scheme`.

    `dataset` is a catalogue name, a path, or data in memory (docs/own-data.md); `label` names
    a table's label column. `root` is a folder that already holds the official files. With
    `repo`, a Hub repository or a release folder, the partition is read instead of generated.
    docs/schemes.md lists the `parameters`.
    """
    recipe = Recipe.of(scheme, num_clients=num_clients, seed=seed, **parameters)
    if repo is not None:
        from .released import open_released

        return open_released(dataset, recipe, repo, revision, root, label)
    if revision is not None:
        raise ValueError("revision needs repo: without one, partitions are generated locally")
    source = open_source(dataset, root, label)
    return Federation(source, partition_of(source, recipe))


def load_partition(
    dataset: Any, scheme: str, client: int, split: str = "train", **options: Any
) -> ClientData:
    """One client's share of one split. `options` are those of `load_federation`."""
    return load_federation(dataset, scheme, **options).client(client, split)
