"""`Federation.stats()` as text for a terminal."""

from collections.abc import Sequence
from typing import Any

from ..common.markup import printable, shortened, text_table
from ..sources.reading import listed

_MAX_CLIENTS, _MAX_CLASSES = 50, 20
_MEASURES = {
    "size_gini": "size Gini",
    "jensen_shannon": "Jensen-Shannon",
    "hellinger": "Hellinger",
    "feature_distance": "feature distance",
}


def published(lines: Sequence[str]) -> str:
    """What a release gives away, under a heading."""
    return "\n".join(["Published:", *(f"- {printable(line)}" for line in lines)])


def one_partition(stats: dict[str, Any]) -> str:
    """The partition's identity, a line for each client, and the measures of skew."""
    recipe = {**stats["recipe"]["parameters"], **stats["recipe"]}
    spelled = [f"{k}={v}" for k, v in recipe.items() if k != "parameters" and (v or k == "seed")]
    changed = {split: sum(counts) for split, counts in stats["changed_labels"].items()}
    facts = {
        "recipe": ", ".join(spelled),
        "fingerprint": stats["fingerprint"],
        "source digest": stats["source_digest"],
        "rows moved": stats["moved_rows"],
        "rows unused": _by_split(stats["unused_rows"]),
        "labels changed": _by_split(changed),
        "unseen clients": listed(list(map(str, stats["unseen"]))),
        "cite as": stats["citation"],
    }
    head = "\n".join(
        f"{name:<15}{printable(value)}" for name, value in facts.items() if value != ""
    )
    skew = [[_MEASURES[name], *map(_number, pair.values())] for name, pair in stats["skew"].items()]
    return "\n\n".join([head, _clients(stats), text_table(["skew", "value", "IID"], skew)])


def _by_split(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} in {split}" for split, count in counts.items() if count)


def _clients(stats: dict[str, Any]) -> str:
    strata = stats["strata"] or {"names": stats["classes"], "counts": stats["label_counts"]}
    names, counts = strata["names"], strata["counts"]
    clients, columns = range(len(counts)), dict(stats["sizes"])
    if groups := stats["recipe"].get("concept_groups"):
        columns["concept"] = [client % groups for client in clients]
    if any(stats["changed_labels"]["train"]):
        columns["changed"] = stats["changed_labels"]["train"]
    rows = []
    for client in clients[:_MAX_CLIENTS]:
        words = [client, *stats["client_names"][client : client + 1]]
        if client in stats["unseen"]:
            words.append("(unseen)")
        cells = [column[client] for column in columns.values()]
        rows.append([" ".join(map(str, words)), *cells, "|", *counts[client][:_MAX_CLASSES]])
    header = ["client", *columns, "|", *(shortened(name, 18) for name in names[:_MAX_CLASSES])]
    table = text_table(header, rows)
    if len(clients) > _MAX_CLIENTS or len(names) > _MAX_CLASSES:
        table += f"\n(--json gives all {len(clients):,} clients and {len(names):,} classes)"
    return table


def comparison(all_stats: Sequence[dict[str, Any]]) -> str:
    """A line for each partition, and then one to cite for each."""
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
    lines = [text_table(header, rows), "(in brackets: the value for an IID split)", "", "cite as"]
    return "\n".join(lines + [printable(stats["citation"]) for stats in all_stats])


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"
