"""The `noniid-data` command."""

import argparse
import json
from argparse import Namespace
from collections.abc import Callable, Sequence

from .. import __version__
from ..clients.defaults import default_schemes, feasible
from ..clients.exports import FORMATS
from ..clients.federation import plot_federations
from ..clients.generation import GeneratedFederation, generate
from ..common.checks import known_name
from ..common.markup import printable, text_table
from ..loading import source_for
from ..partitions.pins import PINNED_SEEDS, PINS_FILE, add_pins, read_pins
from ..partitions.recipe import Recipe
from ..schemes import PAPER_SCHEMES, SCHEMES
from ..sources import open_source
from ..sources.catalogue import CATALOGUE
from ..sources.reading import Reading
from ..sources.source import Source
from .arguments import (
    add_recipe_options,
    add_source_options,
    expand,
    recipe_options,
    run_command,
    source_options,
)
from .pushing import add_push_options, push
from .releasing import add_release_options, release
from .summary import comparison, one_partition, published

_DATASET = "a name from `noniid-data list`, hf://owner/name, or the path of your own data"
_CARD_OPTIONS = ("name", "license", "description", "repo", "results")
_SCHEME = "a scheme's or variant's name, or the path of a split that was made elsewhere"


def list_choices(arguments: Namespace) -> None:
    """List the datasets and schemes."""
    pins = read_pins()
    datasets = [
        [
            name,
            "x".join(map(str, entry.shape)),
            len(entry.classes),
            *(entry.rows.get(split, "") for split in ("train", "test", "validation")),
            entry.license,
            len(pins.get(name, {}).keys() - {"source_digest"}),
        ]
        for name, entry in CATALOGUE.items()
    ]
    header = ["dataset", "row", "classes", "train", "test", "validation", "licence", "pinned"]
    schemes = [
        [
            name,
            ", ".join(k if v is None else f"{k}={v}" for k, v in scheme.defaults.items()),
            scheme.assign.__doc__,
        ]
        for name, scheme in SCHEMES.items()
    ]
    print(text_table(header, datasets), text_table(["scheme", "defaults", ""], schemes), sep="\n\n")


def show(arguments: Namespace) -> None:
    """Show what was read, and a partition's sizes, labels and skew; or compare several."""
    source, recipes = _source_and_recipes(arguments, is_quiet=arguments.json)
    federations = [GeneratedFederation(source, recipe) for recipe in recipes]
    stats = [federation.stats() for federation in federations]
    if arguments.plot:
        plot_federations(federations, arguments.plot)
    if arguments.json:
        print(json.dumps(stats[0] if len(stats) == 1 else stats))
    else:
        print(one_partition(stats[0]) if len(stats) == 1 else comparison(stats))


def export(arguments: Namespace) -> None:
    """Write a partition for another tool."""
    source, recipes = _source_and_recipes(arguments)
    if len(recipes) > 1:
        raise ValueError(f"export takes one recipe, and these options make {len(recipes)}")
    federation = GeneratedFederation(source, recipes[0])
    federation.export(arguments.out, arguments.format)
    print(f"Wrote {len(federation):,} clients as {arguments.format} in {arguments.out}")
    print(printable(federation.citation))


def build(arguments: Namespace) -> None:
    """Write a release folder."""
    from ..publish import build

    source, recipes = _source_and_recipes(arguments)
    names = "index_only", "keep_columns", "client_names"
    options = {k: getattr(arguments, k) for k in (*names, *_CARD_OPTIONS)}
    manifest = build(source, arguments.out, recipes, **options, **source_options(arguments))
    rows = [[name, variant.fingerprint] for name, variant in manifest.variants.items()]
    size = sum(file.bytes for file in manifest.files.values()) / 1e6
    kind = "index-only release" if manifest.index_only else "release"
    print(published(manifest.published()), text_table(["variant", "fingerprint"], rows), sep="\n\n")
    print(f"Wrote the {kind} {arguments.out}: {len(manifest.files) + 1} files, {size:.1f} MB")


def verify(arguments: Namespace) -> None:
    """Check a release folder or Hub repository."""
    from ..publish import verify

    checked = verify(
        arguments.release, arguments.revision, source=arguments.source, **source_options(arguments)
    )
    files, variants = len(checked.manifest.files), len(checked.manifest.variants)
    print(
        f"OK: {files} files match their hashes, "
        f"and hold the rows that were assigned in {variants} variants."
    )
    if checked.has_source:
        print("Every published column agrees with the source.")
        print(f"{len(checked.regenerated)} variants were regenerated from the source, and agree.")
    else:
        print("Nothing was regenerated: --root or --source says where the source is.")


def pin(arguments: Namespace) -> None:
    """Add datasets' fingerprints to the package's pins, from their official files."""
    for dataset in [known_name("dataset", name, CATALOGUE) for name in arguments.datasets]:
        source = open_source(dataset, arguments.root)
        recipes = expand(PAPER_SCHEMES, {"seed": list(PINNED_SEEDS)})
        found = {recipe.variant: generate(source, recipe).fingerprint for recipe in recipes}
        add_pins(dataset, found | {"source_digest": source.digest})
        print(f"Pinned {len(found)} fingerprints of {dataset} in {PINS_FILE}")


def _source_and_recipes(
    arguments: Namespace, is_quiet: bool = False
) -> tuple[Source, list[Recipe]]:
    """Read the data, and say what was read."""
    options = recipe_options(arguments)
    recipes = expand(arguments.scheme or default_schemes(options), options)
    source = source_for(recipes, arguments.dataset, **source_options(arguments))
    if not is_quiet:
        print(Reading.of(source).in_words(), end="\n\n")
    return source, recipes if arguments.scheme else feasible(source, recipes)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "noniid-data", description="Dataset partitions for federated learning."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, action: Callable[[Namespace], None]) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=action.__doc__, description=action.__doc__)
        sub.set_defaults(action=action)
        return sub

    command("list", list_choices)

    sub = command("show", show)
    sub.add_argument("dataset", help=_DATASET)
    sub.add_argument("scheme", nargs="*", help=f"{_SCHEME}; default: the paper's six")
    sub.add_argument("--json", action="store_true", help="print everything as JSON")
    sub.add_argument("--plot", metavar="FILE", help="also draw it, as PNG, PDF or SVG")
    add_source_options(sub)
    add_recipe_options(sub)

    sub = command("export", export)
    sub.add_argument("dataset", help=_DATASET)
    sub.add_argument("scheme", nargs=1, help=_SCHEME)
    sub.add_argument("--out", required=True, metavar="DIR")
    sub.add_argument("--format", choices=FORMATS, default="json")
    add_source_options(sub)
    add_recipe_options(sub)

    sub = command("build", build)
    sub.add_argument("dataset", help=_DATASET)
    sub.add_argument("--out", required=True, metavar="DIR")
    sub.add_argument("--scheme", nargs="+", help=f"{_SCHEME}; default: the paper's six")
    pixels = sub.add_mutually_exclusive_group()
    pixels.add_argument(
        "--index-only",
        action="store_true",
        default=None,
        help="leave the features out, as is the default for a dataset without a licence",
    )
    pixels.add_argument("--with-images", dest="index_only", action="store_false", default=None)
    sub.add_argument(
        "--keep-columns",
        nargs="+",
        default=[],
        metavar="COLUMN",
        help="publish these columns too, beside the label and the features",
    )
    sub.add_argument("--client-names", action="store_true", help="publish the clients' names")
    card = sub.add_argument_group("card")
    card.add_argument("--name", help="of your own data; default: its file's")
    card.add_argument("--license", help="of your own data, such as cc-by-4.0")
    card.add_argument("--description", default="", metavar="TEXT")
    card.add_argument("--repo", metavar="OWNER/NAME", help="for the usage examples")
    card.add_argument("--results", nargs="+", default=[], metavar="DIR", help="folders of runs")
    add_source_options(sub)
    add_recipe_options(sub)

    sub = command("verify", verify)
    sub.add_argument("release", metavar="DIR-OR-REPO")
    sub.add_argument("--revision", help="a tag or commit of the repository")
    sub.add_argument("--source", metavar="PATH", help="your own data that it was built from")
    add_source_options(sub)

    add_push_options(command("push", push))
    add_release_options(command("release", release))

    sub = command("pin", pin)
    sub.add_argument("datasets", nargs="+", metavar="DATASET")
    sub.add_argument("--root", help="a folder that already holds the official files")
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    """Run the `noniid-data` command on `argv`, and exit."""
    arguments = _parser().parse_args(argv)
    run_command(lambda: arguments.action(arguments))
