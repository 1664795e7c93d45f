"""The fingerprints that ship with the package, checked whenever a pinned recipe is generated."""

import json
from pathlib import Path

from .assignment import Partition
from .sources.source import Source

PINS_FILE = Path(__file__).with_name("pins.json")
PINNED_SEEDS = (0, 1, 2)


class PinError(RuntimeError):
    """A generated partition differs from the published one."""


def read_pins() -> dict[str, dict[str, str]]:
    """Per dataset: each variant's fingerprint, and `source_digest` where it is known."""
    pins: dict[str, dict[str, str]] = json.loads(PINS_FILE.read_bytes())
    return pins


def check_pins(source: Source, made: Partition) -> None:
    pins = read_pins().get(source.name, {}) if source.in_catalogue else {}
    if not pins:
        return
    for key, found in (("source_digest", source.digest), (made.recipe.variant, made.fingerprint)):
        if pins.get(key, found) != found:
            raise PinError(
                f"{source.name} {key} came out as {found}, not the published {pins[key]}. Delete "
                "noniid-data's cache and retry; if it recurs, report it with your NumPy version"
            )
