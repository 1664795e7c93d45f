"""The fingerprints that ship with the package, checked whenever a pinned recipe is used."""

import json
from pathlib import Path

from ..common.files import atomic_path
from .recipe import Recipe

PINS_FILE = Path(__file__).parents[1] / "pins.json"
PINNED_SEEDS = (0, 1, 2)


class PinError(RuntimeError):
    """A partition differs from the published one."""


def read_pins() -> dict[str, dict[str, str]]:
    """Per dataset: each variant's fingerprint, and `source_digest` where it is known."""
    pins: dict[str, dict[str, str]] = json.loads(PINS_FILE.read_bytes())
    return pins


def add_pins(dataset: str, found: dict[str, str]) -> None:
    """Add to a dataset's pins. Those that exist are never replaced."""
    pins = read_pins()
    pins[dataset] = found | pins.get(dataset, {})
    with atomic_path(PINS_FILE) as partial:
        partial.write_text(json.dumps(pins, indent=1, sort_keys=True) + "\n")


def check_pins(dataset: str, source_digest: str, recipe: Recipe, fingerprint: str) -> None:
    """Raise a PinError if the digest, or this variant's fingerprint, is not the pinned one."""
    pins, found = read_pins().get(dataset, {}), {"source_digest": source_digest}
    if recipe.is_reproducible:
        found[recipe.variant] = fingerprint
    for key, value in found.items():
        if pins.get(key, value) != value:
            raise PinError(
                f"{dataset} {key} is {value}, not the published {pins[key]}. If it was generated "
                "here, delete noniid-data's cache; if it recurs, report it with your NumPy version"
            )
