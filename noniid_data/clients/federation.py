"""Federation: all the clients of one partition of one dataset."""

import os
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np

from ..skew.measures import measure_skew, strata_counts
from ..skew.sampling import Sample, draw_sample
from .shares import Shares

if TYPE_CHECKING:
    from flwr_datasets.partitioner import Partitioner
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Federation(Shares):
    """The clients of one partition, made by `load_federation`.

    Iterating gives their training shares, and `fed[3]` or `fed["north"]` gives one. `task` is
    classification, regression, multilabel or unlabelled. `classes` names each value of `y`,
    `feature_names` each column of a table's `x`, and `label` the label's column in `to_hf()`.
    """

    def __repr__(self) -> str:
        return f"<Federation {self.name} {self._recipe.variant}: {len(self)} clients>"

    def summary(self) -> str:
        """What was read, in a few lines: rows, the label, the features, and what was left out."""
        return self._reading.in_words()

    @property
    def citation(self) -> str:
        """One line that identifies the data as the clients see it."""
        partition = self.partition
        return (
            f"noniid-data {self.name}/{self._recipe.variant}, fingerprint "
            f"{partition.fingerprint[:16]}, source {str(partition.source_digest)[:16]}"
        )

    def stats(self) -> dict[str, Any]:
        """What was read, the partition's identity and counts, and its skew beside IID's."""
        ours = self.partition
        strata, counts = strata_counts(ours, self.classes)
        return {
            **asdict(self._reading),
            "variant": ours.recipe.variant,
            **ours.identity,
            "citation": self.citation,
            "moved_rows": ours.moved_rows,
            "unused_rows": {k: int(np.count_nonzero(n == 0)) for k, n in ours.holders().items()},
            "classes": [self.classes.get(value, str(value)) for value in ours.classes],
            "client_names": list(ours.client_names),
            "unseen": self.unseen,
            "sizes": {split: ours.sizes(split).tolist() for split in ours.splits},
            "label_counts": ours.label_counts().tolist(),
            "changed_labels": {split: ours.changed_labels(split).tolist() for split in ours.splits},
            "strata": {"names": strata, "counts": counts.tolist()} if ours.strata else None,
            "skew": measure_skew(ours, self._sample()),
        }

    def _sample(self) -> Sample | None:
        return draw_sample(self.partition, self._rows_at, {})

    def plot(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        panel: str | None = None,
        ax: "Axes | None" = None,
    ) -> "Figure":
        """A figure of labels by client, sample images and the PCA view; saved to `path` if given.

        `panel` draws just one: "labels", "images" or "features". With `ax` it goes on your own
        axes, and is "labels" by default. The suffix of `path` picks PNG, PDF or SVG.
        """
        if panel is None and ax is None:
            return plot_federations([self], path)
        from ..skew.plots import one_panel, save

        panel = panel or "labels"
        sample = None if panel == "labels" else self._sample()
        return save(one_panel(panel, self.partition, self.classes, sample, ax), path)

    def export(self, folder: str | os.PathLike[str], format: str = "json") -> None:
        """Write the partition into `folder` as "json", or for "nvflare", "leaf" or "pfllib"."""
        from .exports import export

        export(self, folder, format)

    def to_flower(self, split: str = "train") -> "Partitioner":
        """A flwr-datasets Partitioner that deals the same rows of `split`."""
        from .flower import FlowerPartitioner

        return FlowerPartitioner(self, split)


def plot_federations(
    federations: Sequence[Federation], path: str | os.PathLike[str] | None
) -> "Figure":
    """Several partitions of one dataset in one figure."""
    from ..skew.plots import overview, save

    partitions = [federation.partition for federation in federations]
    samples = [federation._sample() for federation in federations]
    return save(overview(federations[0].name, federations[0].classes, partitions, samples), path)
