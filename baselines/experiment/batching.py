"""Which clients or chunks of rows share a task, which costs more than a small one's arithmetic."""

import math
from collections.abc import Sequence
from itertools import pairwise

_FEW_CLIENTS = 16  # so few go singly
_LEAST_BATCHES = 8
_ROWS_A_BATCH = 2000
_MOST_CHUNKS = 8
# What a batch's clients may hold together, counted in copies of the model.
_MODEL_BYTES = {"cpu": 2**26, "cuda": 2**29}


def batches(rows: Sequence[int], model_bytes: int, device: str) -> list[range]:
    """Runs of neighbours with about equal work, among clients that each process `rows`.

    They follow from the run alone, never from the number of workers: they fix the order of the
    sum, and so the weights.
    """
    kind, total = device.partition(":")[0], sum(rows)
    most = max(1, _MODEL_BYTES[kind] // max(1, model_bytes))
    if kind == "cuda":  # one worker, which runs a batch's clients side by side
        count = 1
    elif len(rows) <= _FEW_CLIENTS:
        count, most = 1, 1
    else:
        count = max(_LEAST_BATCHES, math.ceil(total / _ROWS_A_BATCH))
    starts: list[int] = []
    done, last_part = 0, -1
    for place, size in enumerate(rows):
        part = (2 * done + size) * count // max(1, 2 * total)  # where its middle row falls
        if part != last_part or place - starts[-1] == most:
            starts.append(place)
        done, last_part = done + size, part
    return list(map(range, starts, [*starts[1:], len(rows)]))


def chunk_batches(chunks: int, workers: int) -> list[range]:
    """Runs of chunks, one for each worker. A chunk's answers do not depend on its neighbours."""
    count = min(chunks, max(workers, math.ceil(chunks / _MOST_CHUNKS)))
    return [range(*ends) for ends in pairwise(chunks * k // count for k in range(count + 1))]
