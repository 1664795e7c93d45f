"""Print reference.md from the docstrings of the public names: `make reference`."""

import importlib
import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

MODULES = ("noniid_data", "noniid_data.publish", "baselines", "baselines.boosting")
INTRODUCTION = """# Reference

`make reference` writes this page from the docstrings. These public names have no entry below:

| name | what it is |
|---|---|
| `noniid_data.CATALOGUE` | the entry of each [dataset](datasets.md), by name; read-only |
| `noniid_data.PAPER_SCHEMES` | the names of the paper's six [schemes](schemes.md) |
| `baselines.ALGORITHMS` | the classes of the built-in [algorithms](algorithms.md), by name |
| `baselines.boosting.ALGORITHMS` | the same for [boosting](boosting.md) |
| `baselines.Tensors`, `baselines.Layers` | types: dicts from names to tensors, and to modules |

`noniid_data.cli` and `noniid_data.common` hold the options, checks and file helpers that the
baselines share with `noniid-data`."""


def signature_of(function: Any) -> str:
    """The parameters and their defaults. Types are left out: they print differently by version."""
    parameters = [
        parameter.replace(annotation=inspect.Parameter.empty)
        for name, parameter in inspect.signature(function).parameters.items()
        if name != "self"
    ]
    return re.sub(r"=<[^>]*>+", "=...", str(inspect.Signature(parameters)))


def docstring_of(value: Any) -> str:
    """Raises ValueError if there is none, or only the signature that a dataclass is given."""
    text = value.__doc__ if inspect.isclass(value) else inspect.getdoc(value)
    if not text or (inspect.isclass(value) and text.startswith(f"{value.__name__}(")):
        raise ValueError(f"{value!r} is public, and has no docstring")
    return inspect.cleandoc(text)


def members_of(kind: type) -> Iterator[tuple[str, str]]:
    """Each public method and property that the project defines, with its docstring."""
    for name in dir(kind):
        member = inspect.getattr_static(kind, name)
        is_property = isinstance(member, property | cached_property)
        if name.startswith("_") or not (is_property or inspect.isroutine(member)):
            continue
        owner = next(base for base in kind.__mro__ if name in vars(base))
        if owner.__module__.startswith(MODULES):
            called = "" if is_property else signature_of(getattr(kind, name))
            yield name + called, docstring_of(getattr(kind, name))


def sections() -> Iterator[tuple[str, str]]:
    """Each heading, and the text below it."""
    for module in map(importlib.import_module, MODULES):
        yield f"## `{module.__name__}`", (inspect.getdoc(module) or "").partition("\n")[0]
        values = {name: getattr(module, name) for name in module.__all__}
        for name, value in values.items():
            if inspect.isfunction(value):
                yield f"### `{name}`", f"`{name}{signature_of(value)}`\n\n{docstring_of(value)}"
            elif inspect.isclass(value) and value.__module__ != "builtins":
                yield f"### `{name}`", docstring_of(value)
                for member, text in members_of(value):
                    yield f"**`{name}.{member}`**", text


def page() -> str:
    return "\n\n".join([INTRODUCTION, *(f"{head}\n\n{text}" for head, text in sections())]) + "\n"


if __name__ == "__main__":
    print(page(), end="")
