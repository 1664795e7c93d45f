"""The one statement of "as published": where the authors' code differs from their text."""

from typing import Any, NamedTuple

_SETTINGS = {"replay": True}
_BY_ALGORITHM = {"fedcurv": {"fisher": "last-batch", "lambda_": 1000.0}}
# Keyed by scheme and by the paper's dataset, where None stands for any data.
_BY_SCHEME: dict[tuple[str, str | None], dict[str, Any]] = {
    ("dirichlet", None): {"capped": True},
    ("pathological", "mnist"): {"shards_per_client": 3},
    ("pathological", "cifar10"): {"shards_per_client": 3},
}


class Published(NamedTuple):
    """The options that make one run follow the authors' code."""

    settings: dict[str, Any]
    hyperparameters: dict[str, Any]
    recipe_options: dict[str, Any]

    def together(self) -> dict[str, Any]:
        """All of them in one dict, as a result's `departures` would have them."""
        return self.settings | self.hyperparameters | self.recipe_options


def as_published(paper_dataset: str | None, scheme: str, algorithm: str) -> Published:
    """The options for a scheme and an algorithm, on a dataset of the paper's or (None) another."""
    recipe_options = _BY_SCHEME.get((scheme, None), {}) | _BY_SCHEME.get(
        (scheme, paper_dataset), {}
    )
    return Published(dict(_SETTINGS), dict(_BY_ALGORITHM.get(algorithm, {})), recipe_options)
