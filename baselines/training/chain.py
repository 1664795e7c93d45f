"""A plain chain's passes on a CPU, without autograd.

For small batches, autograd and the changes of layout cost as much as the arithmetic. Here an SGD
step is also part of the product that finds the gradient.
"""

from collections.abc import Mapping, Sequence
from itertools import takewhile

import torch
from torch import Tensor

from ..models.plain import Operation
from .linking import layout_for, linked, takes_maps, values_a_row
from .links import Dense, Link, Weighted, filled

_CACHED_VALUES = 2**18
_LEAST_ROWS = 16  # fewer make runs too short to vectorise, and products too thin

# The links that a backward pass goes through, last first, with where each one's gradient goes.
Route = list[tuple[Link, Tensor | None]]


class _Pass:
    """The links of `operations`, for batches of about `rows`."""

    def __init__(self, operations: Sequence[Operation], rows: int, only_forward: bool) -> None:
        self._layout, self._takes_maps = layout_for(operations, rows), takes_maps(operations)
        self._links = linked(operations, self._layout, only_forward)

    def _begin(self, training: bool) -> None:
        for link in self._links:
            link.begin(training)

    def _arranged(self, x: Tensor) -> Tensor:
        return self._layout.maps(x) if self._takes_maps else x.flatten(1)


class Scoring(_Pass):
    """The forward pass of `operations`, which hold the model's own parameters."""

    def __init__(self, operations: Sequence[Operation]) -> None:
        super().__init__(operations, _LEAST_ROWS, only_forward=True)
        # Links with few weights gain nothing from many rows, so they take few, within the cache.
        values = max(values_a_row(each, self._layout) for each in operations)
        self._rows_in_cache = max(_LEAST_ROWS, _CACHED_VALUES // values)
        light = takewhile(lambda link: not isinstance(link, Dense), self._links)
        self._light_links = len(list(light)) if self._takes_maps else 0

    def logits(self, x: Tensor) -> Tensor:
        """The model's output for a batch, in eval mode."""
        light, heavy = self._links[: self._light_links], self._links[self._light_links :]
        with torch.inference_mode():
            self._begin(training=False)
            if not light:
                return _through(heavy, self._arranged(x))
            parts = [_through(light, self._arranged(each)) for each in x.split(self._rows_in_cache)]
            return _through(heavy, torch.cat(parts))


class Chain(_Pass):
    """Both passes of `operations`, for batches of about `rows`, and their `scoring`."""

    def __init__(self, operations: Sequence[Operation], rows: int) -> None:
        super().__init__(operations, rows, only_forward=False)
        self.scoring = Scoring(operations)

    def route(self, places: Mapping[int, Tensor]) -> Route:
        """The way back to some parameters. `places` has a flat tensor for each one's `id`."""
        route: Route = [
            (link, places[link.key].view_as(link.values))
            if isinstance(link, Weighted) and link.key in places
            else (link, None)
            for link in reversed(self._links)
        ]
        while route and route[-1][1] is None:
            route.pop()
        return route

    def add_gradient(
        self, x: Tensor, y: Tensor, training: bool, route: Route, keep: int, scale: float
    ) -> None:
        """Make each place `keep` times itself, plus `scale` times the mean loss's gradient.

        A place may be the parameter itself.
        """
        with torch.inference_mode():
            self._begin(training)
            gradient, rows = _through(self._links, self._arranged(x)).softmax(1), y.shape[0]
            gradient.scatter_add_(1, y.unsqueeze(1), filled((rows, 1), -1, gradient.dtype))
            for link, place in route:
                at_output = gradient
                if link is not route[-1][0]:
                    gradient = link.backward(at_output)  # before its weights move
                if isinstance(link, Weighted) and place is not None:
                    link.add_gradient(at_output, place, keep, scale / rows)


def _through(links: Sequence[Link], x: Tensor) -> Tensor:
    for link in links:
        x = link.forward(x)
    return x
