"""A release's dataset card: the text of `hub_cards`, filled in."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import yaml

from ..common.markup import escaped, markdown_table
from ..common.results import Result
from ..partitions.partition import Partition
from ..release.manifest import CARD, FIGURE, Manifest, client_path
from ..sources.catalogue import CATALOGUE
from .card_results import result_tables, unseeded_name
from .hub_rules import check_license

MAX_CONFIGS = 1100  # at about 500 bytes each, so that the card stays small enough to push
_MAX_DRAWN, _MAX_LISTED_CLIENTS, _MAX_LISTED_CLASSES = 12, 100, 100


@dataclass(frozen=True)
class About:
    """What the owner adds to a card."""

    license: str | None
    description: str
    repo: str | None
    results: list[Result]

    def __post_init__(self) -> None:
        if self.license:
            check_license(self.license)


def write_card(
    folder: Path, manifest: Manifest, partitions: Sequence[Partition], about: About
) -> None:
    """Write README.md and its figure."""
    from ..skew.plots import label_grid, save

    first_seeds: dict[str, Partition] = {}
    for partition in partitions:
        first_seeds.setdefault(unseeded_name(partition.recipe), partition)
    save(label_grid(list(first_seeds.values())[:_MAX_DRAWN], manifest.classes), folder / FIGURE)
    texts = tomllib.loads(_text("datasets.toml"))
    entry = texts["datasets"].get(manifest.dataset, {}) if manifest.in_catalogue else {}
    family = texts["families"].get(entry.get("family"), {})
    title = entry.get("title", manifest.dataset)
    licence = CATALOGUE[manifest.dataset].license if entry else about.license or "unknown"
    paragraphs = [entry.get("description"), family.get("description")]
    paragraphs += map(escaped, about.description.split("\n\n"))
    cited = [*family.get("cite", []), *entry.get("cite", []), "casella"]
    configs = _configs(manifest)
    body = Template(_text("card.md")).substitute(
        title=escaped(title),
        description="\n\n".join(text.strip() for text in paragraphs if text),
        usage=_usage(manifest, configs, about.repo or "OWNER/NAME"),
        published="\n".join(f"- {escaped(line)}" for line in manifest.published()),
        classes=_classes(manifest),
        source_digest=manifest.source_digest,
        origin=_origin(manifest),
        schemes=_schemes(partitions),
        variants=_variants(manifest, partitions),
        sizes=_sizes(manifest),
        results=_results(partitions, about.results),
        licence=f"The data's licence is `{licence}`. {(family | entry).get('terms', '')}".strip(),
        citations="\n".join(f"- {texts['citations'][key]}" for key in cited),
    )
    is_image_classes = manifest.layout.images and manifest.task == "classification"
    metadata: dict[str, Any] = {
        "pretty_name": f"{title}: federated partitions",
        "license": licence,
        **({"task_categories": ["image-classification"]} if is_image_classes else {}),
        "tags": ["federated-learning", "non-iid", "noniid-data"],
        "configs": [config for config, _ in configs.values()],
        "dataset_info": [info for _, info in configs.values()],
    }
    header = yaml.dump(metadata, Dumper=yaml.CSafeDumper, sort_keys=False, width=2**20)
    (folder / CARD).write_bytes(f"---\n{header}---\n\n{body}".encode())


def _text(name: str) -> str:
    return files("hub_cards").joinpath(name).read_text("utf-8")


def _configs(manifest: Manifest) -> dict[str, tuple[dict[str, Any], dict[str, Any]]]:
    """By config name: its files, and its counts. One per variant, and per client if they fit."""
    groups: dict[str, tuple[str, dict[str, list[int]], int | str]] = {}
    per_client = sum(1 + len(v.sizes["train"]) for v in manifest.variants.values()) <= MAX_CONFIGS
    for variant in manifest.variants:
        for split, client in sorted(manifest.shares(variant), key=lambda share: share[1]):
            groups.setdefault(variant, (variant, {}, "*"))[1].setdefault(split, []).append(client)
            if per_client:
                own = groups.setdefault(f"{variant}-client_{client}", (variant, {}, client))
                own[1][split] = [client]
    configs: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {}
    for name, (variant, clients, pattern) in groups.items():
        sizes = manifest.variants[variant].sizes
        splits = [split for split in sizes if split in clients]
        paths = [{"split": split, "path": client_path(variant, split, pattern)} for split in splits]
        counts = [
            {
                "name": split,
                "num_bytes": sum(
                    manifest.files[client_path(variant, split, k)].bytes for k in clients[split]
                ),
                "num_examples": sum(sizes[split][k] for k in clients[split]),
            }
            for split in splits
        ]
        default = {} if configs else {"default": True}
        configs[name] = (
            {"config_name": name, "data_files": paths, **default},
            {"config_name": name, "splits": counts},
        )
    return configs


def _usage(manifest: Manifest, configs: dict[str, Any], repo: str) -> str:
    needs = {name: v.recipe.declaration.needs for name, v in manifest.variants.items()}
    variant = min(needs, key=lambda name: needs[name] != "labels")
    client = next(k for split, k in manifest.shares(variant) if split == "train")
    config = f"{variant}-client_{client}"
    own_copy = manifest.index_only and not manifest.in_catalogue
    values = {
        "repo": repr(repo),
        "dataset": repr(f"path/to/{manifest.dataset}" if own_copy else manifest.dataset),
        "arguments": f"{variant!r}, client={client}",
        "selection": repr(config)
        if config in configs
        else f"data_files={client_path(variant, 'train', client)!r}",
        "label": repr(manifest.label or "label"),
    }
    parts = ["usage.md"]
    if manifest.index_only:
        is_cifar = manifest.in_catalogue and manifest.dataset == "cifar10"
        parts += ["index_only.md", "join_torchvision.md" if is_cifar else "join.md"]
    return "\n".join(Template(_text(part)).substitute(values) for part in parts).strip()


def _classes(manifest: Manifest) -> str:
    if not manifest.classes:
        return f"The task is {manifest.task}, so there are no classes."
    shown = list(manifest.classes.items())[:_MAX_LISTED_CLASSES]
    names = [escaped(name if name == str(value) else f"{value}: {name}") for value, name in shown]
    if len(manifest.classes) > len(shown):
        names.append("…")
    heading = "Labels, several to a row" if manifest.task == "multilabel" else "Classes"
    return f"{heading}: {'; '.join(names)}"


def _origin(manifest: Manifest) -> str:
    official = CATALOGUE[manifest.dataset].files if manifest.in_catalogue else []
    links = ", ".join(f"[{escaped(file.name)}]({file.url})" for file in official)
    return f"\n\nThe source's official files: {links}." if links else ""


def _schemes(partitions: Sequence[Partition]) -> str:
    schemes = {each.recipe.scheme: each.recipe.declaration.assign.__doc__ for each in partitions}
    return "\n".join(f"- `{name}`: {text}" for name, text in schemes.items())


def _variants(manifest: Manifest, partitions: Sequence[Partition]) -> str:
    rows = []
    for name, partition in zip(manifest.variants, partitions, strict=True):
        recipe = partition.recipe
        options = {
            k: v for k, v in recipe.options.items() if v or k in (*recipe.parameters, "seed")
        }
        spelled = ", ".join(f"{option}={value}" for option, value in options.items())
        scheme = f"{recipe.scheme}, version {recipe.scheme_version}"
        rows.append([name, scheme, spelled, partition.moved_rows, partition.fingerprint])
    return markdown_table(["variant", "scheme", "recipe", "rows moved", "fingerprint"], rows)


def _sizes(manifest: Manifest) -> str:
    variants = manifest.variants
    clients = max(len(variant.sizes["train"]) for variant in variants.values())
    rows: list[list[object]] = [
        [client]
        + [
            " / ".join(f"{n[client]:,}" for n in v.sizes.values() if client < len(n))
            for v in variants.values()
        ]
        for client in range(min(clients, _MAX_LISTED_CLIENTS))
    ]
    splits = " / ".join(dict.fromkeys(split for v in variants.values() for split in v.sizes))
    more = f"; `manifest.json` has all {clients:,} clients" if clients > len(rows) else ""
    header = ["client", *variants]
    if len(variants) > len(rows):  # a page has more room down than across
        header = ["variant", *(f"client {client}" for client, *_ in rows)]
        rows = [list(line) for line in zip(variants, *(row[1:] for row in rows), strict=True)]
    return f"Rows as {splits}{more}.\n\n{markdown_table(header, rows)}"


def _results(partitions: Sequence[Partition], runs: list[Result]) -> str:
    tables = result_tables(partitions, runs)
    if not tables:
        return ""
    sections = [f"{_text(f'results_{kind}.md')}\n{table}" for kind, table in tables.items()]
    return Template(_text("results.md")).substitute(tables="\n\n".join(sections))
