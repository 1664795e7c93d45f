"""The `release` command."""

import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..common.markup import printable
from ..common.results import read_results

_SOMEONE = "OWNER"


def release(arguments: Namespace) -> None:
    """Build and verify the pinned datasets that are at hand, and print how to push them."""
    from huggingface_hub.utils import validate_repo_id

    from ..publish import build, verify
    from ..publish.catalogue import pinned_sources, release_recipes

    validate_repo_id(f"{arguments.owner}/noniid")
    runs = [run for folder in arguments.results for run in read_results(Path(folder))]
    sources, missing = pinned_sources(arguments.datasets, arguments.root)
    commands = []
    for source in sources:
        folder = Path(arguments.out).expanduser() / source.name
        repo, recipes = f"{arguments.owner}/noniid-{source.name}", release_recipes(source, runs)
        manifest = build(source, folder, recipes, repo=repo, results=arguments.results)
        verify(folder, source=source)
        size = sum(file.bytes for file in manifest.files.values()) / 1e6
        print(f"Built and verified {folder}: {len(recipes)} variants, {size:.1f} MB", flush=True)
        commands += [
            ["push", str(folder), repo, "--tag", arguments.tag, "--public"],
            ["verify", repo, "--revision", arguments.tag],
        ]
    for name, reason in missing.items():
        print(f"{name} is left out: {printable(reason)}")
    if arguments.owner == _SOMEONE:
        print(
            f"\nThe cards' examples say {_SOMEONE}. Before you push, build them again with your "
            "account: --owner NAME, or `make release OWNER=NAME`."
        )
    print("\nRead each folder's README.md. Then publish, and check what arrived:\n")
    for words in commands:
        print(shlex.join(["noniid-data", *words]))


def add_release_options(parser: ArgumentParser) -> None:
    """Give `parser` the arguments that `release` reads."""
    add = parser.add_argument
    add("datasets", nargs="*", metavar="DATASET", help="default: all that are pinned and at hand")
    add("--owner", default=_SOMEONE, help="your account or organisation on the Hub")
    add("--root", help="a folder that already holds the official files; none is downloaded")
    add("--results", nargs="+", default=[], metavar="DIR", help="folders of runs, for the cards")
    add("--out", default="release", metavar="DIR", help="default: %(default)s")
    add("--tag", default="v1", help="for the push commands; default: %(default)s")
