"""`Federation.stats()` as text for a terminal."""

from collections.abc import Sequence
from typing import Any

from ..common.markup import printable, text_table

_MAX_CLIENTS, _MAX_CLASSES = 50, 20
_MEASURES = {
    "size_gini": "size Gini",
    "jensen_shannon": "Jensen-Shannon",
    "hellinger": "Hellinger",
    "feature_distance": "feature distance",
}


def one_partition(stats: dict[str, Any]) -> str:
    recipe = {**stats["recipe"]["parameters"], **stats["recipe"]}
    spelled = [f"{k}={v}" for k, v in recipe.items() if k != "parameters" and (v or k == "seed")]
    facts = {
        "dataset": stats["dataset"],
        "recipe": ", ".join(spelled),
        "fingerprint": stats["fingerprint"],
        "source digest": stats["source_digest"],
        "rows moved": stats["moved_rows"],
    }
    sizes, clients, classes = stats["sizes"], len(stats["label_counts"]), stats["classes"]
    names = stats["client_names"]
    rows = [
        [
            f"{k} {names[k]}" if names else k,
            *(split[k] for split in sizes.values()),
            "|",
            *counts[:_MAX_CLASSES],
        ]
        for k, counts in enumerate(stats["label_counts"][:_MAX_CLIENTS])
    ]
    table = text_table(
        ["client", *sizes, "|", *(name[:12] for name in classes[:_MAX_CLASSES])], rows
    )
    if clients > _MAX_CLIENTS or len(classes) > _MAX_CLASSES:
        table += f"\n(--json gives all {clients:,} clients and {len(classes):,} classes)"
    skew = [[_MEASURES[name], *map(_number, pair.values())] for name, pair in stats["skew"].items()]
    head = "\n".join(f"{name:<15}{printable(value)}" for name, value in facts.items())
    return "\n\n".join([head, table, text_table(["skew", "value", "IID"], skew)])


def comparison(all_stats: Sequence[dict[str, Any]]) -> str:
    rows = [
        [
            stats["variant"],
            min(stats["sizes"]["train"]),
            max(stats["sizes"]["train"]),
            *(
                f"{_number(pair['value'])} ({_number(pair['iid'])})"
                for pair in stats["skew"].values()
            ),
            stats["fingerprint"],
        ]
        for stats in all_stats
    ]
    header = ["variant", "smallest", "largest", *_MEASURES.values(), "fingerprint"]
    return text_table(header, rows) + "\n(in brackets: the value for an IID split)"


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"
