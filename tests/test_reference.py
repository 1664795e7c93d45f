"""docs/reference.md is what `make reference` writes, and leaves no public name out."""

import importlib
import runpy
from dataclasses import make_dataclass
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[1] / "docs"
REFERENCE = runpy.run_path(str(DOCS / "reference.py"))


def test_the_page_is_current():
    page = (DOCS / "reference.md").read_text("utf-8")
    assert page == REFERENCE["page"](), "run `make reference`"


@pytest.mark.parametrize("module", REFERENCE["MODULES"])
def test_every_public_name_is_described(module):
    page = REFERENCE["page"]()
    section = page.partition(f"\n## `{module}`\n")[2].partition("\n## ")[0]
    for name in importlib.import_module(module).__all__:
        assert f"### `{name}`" in section or f"`{module}.{name}`" in page, name


@pytest.mark.parametrize(
    "bare", [lambda: None, make_dataclass("Point", ["x"]), type("Fault", (ValueError,), {})]
)
def test_a_public_name_without_a_docstring_stops_the_page(bare):
    with pytest.raises(ValueError, match="no docstring"):
        REFERENCE["docstring_of"](bare)
