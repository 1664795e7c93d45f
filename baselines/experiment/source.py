"""The source text of a loaded function, where that text is still what the function runs."""

import ast
import linecache
import textwrap
import warnings
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType, FunctionType
from typing import NamedTuple

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


class UnidentifiedError(Exception):
    """Nothing tells whether this code or value is the same as in an earlier run."""


class Source(NamedTuple):
    """A function's text, and the import statements in it."""

    text: str
    imports: list[ast.Import | ast.ImportFrom]


def source_of(function: FunctionType) -> Source:
    """The function's source, with its decorators. Raises UnidentifiedError if there is none."""
    code = function.__code__
    linecache.checkcache(code.co_filename)
    lines = linecache.getlines(code.co_filename, function.__globals__)
    tree, compilations = _parsed("".join(lines))
    for compiled in compilations:
        on_its_line = [each for each in compiled if each.co_firstlineno == code.co_firstlineno]
        if code in on_its_line:
            break
    else:
        raise UnidentifiedError(
            f"{code.co_qualname} has no source file, or the file changed after it was loaded"
        )
    nodes = [
        node
        for node in ast.walk(tree)
        if isinstance(node, Definition) and _first_line(node) == code.co_firstlineno
    ]
    last_line = max((node.end_lineno or 0 for node in nodes), default=len(lines))
    text = textwrap.dedent("".join(lines[code.co_firstlineno - 1 : last_line]))
    lambdas = [each for each in on_its_line if each.co_name == "<lambda>"]
    if code in lambdas:  # several may share a line
        text += f"lambda {lambdas.index(code)}"
    imports = [
        inner
        for node in nodes
        for inner in ast.walk(node)
        if isinstance(inner, ast.Import | ast.ImportFrom)
    ]
    return Source(text, imports)


def with_nested(code: CodeType) -> Iterator[CodeType]:
    """`code`, and the code of every function, class and comprehension inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from with_nested(constant)


def _first_line(node: Definition) -> int:
    decorators = [] if isinstance(node, ast.Lambda) else node.decorator_list
    return min([node.lineno, *(decorator.lineno for decorator in decorators)])


@lru_cache(maxsize=32)
def _parsed(text: str) -> tuple[ast.Module, list[list[CodeType]]]:
    """The text's tree and code: compiled whole, as a file is, and by statement, as a cell is."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
            parts = [tree, *(ast.Module([statement], []) for statement in tree.body)]
            flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
            codes = [compile(part, "", "exec", flags, dont_inherit=True) for part in parts]
    except SyntaxError:
        return ast.Module([], []), []
    return tree, [list(with_nested(code)) for code in codes]
