"""The `noniid-data` command. The names here are public, for commands that take the same options."""

from ..clients.defaults import default_schemes, feasible
from ..loading import source_for
from .arguments import (
    add_recipe_options,
    add_source_options,
    expand,
    recipe_options,
    run_command,
    source_options,
)
from .commands import main

__all__ = [
    "add_recipe_options",
    "add_source_options",
    "default_schemes",
    "expand",
    "feasible",
    "main",
    "recipe_options",
    "run_command",
    "source_for",
    "source_options",
]
