"""A user's algorithm or model as a digest: its attributes, and the user's code that it reaches.

Code is taken as source text, which unlike bytecode is the same under every Python. What belongs
to a library goes by its name.
"""

import ast
import copyreg
import dis
import functools
import hashlib
import importlib
import importlib.util
import inspect
import json
import math
import re
import site
import sys
import sysconfig
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from types import FunctionType, MethodType, ModuleType
from typing import Any

import torch
from torch import nn

from .source import UnidentifiedError, source_of, with_nested

_NEVER_OWN = ("baselines", "noniid_data", "torch", "torchvision", "builtins", "abc", "typing")
_MODULE_INTERNALS = frozenset(vars(nn.Module()))
_OF_NAMED_TUPLES = ("__new__", "__replace__", "_replace", "_make")
_HOOKS = ("_forward_pre_hooks", "_forward_hooks", "_backward_pre_hooks", "_backward_hooks")


def digest(value: Any) -> str:
    """Twelve hexadecimal digits that stand for a JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def is_built_in(kind: type) -> bool:
    """Whether the class is one of this package's."""
    return _package(kind.__module__) == "baselines"


def identify(value: Any) -> str:
    """A digest that changes with anything in `value`. Raises UnidentifiedError if none can."""
    parts = value.modules() if isinstance(value, nn.Module) else [value]
    speller = _Speller(type(part) for part in parts)
    try:
        if isinstance(value, nn.Module):
            return digest(speller.model(value))
        return digest(speller.spell(value))
    except RecursionError as error:
        raise UnidentifiedError("it reaches values that are nested too deeply") from error


class _Speller:
    """Turns values into JSON that is the same in every process."""

    def __init__(self, roots: Iterable[type]) -> None:
        # The packages that define the algorithm or model are the user's, even if installed.
        self._packages = {_package(base.__module__) for kind in roots for base in kind.__mro__}
        self._seen: dict[int, tuple[int, Any]] = {}

    def spell(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (str, int, bool):
            return value
        if kind is float:
            return value if math.isfinite(value) else repr(value)
        if kind in (bytes, bytearray):
            return hashlib.sha256(value).hexdigest()
        if kind in (list, tuple):
            return [self.spell(item) for item in value]
        if kind in (set, frozenset):
            return [self.spell(item) for item in sorted(value, key=repr)]
        if kind is dict or isinstance(value, type(vars(object))):
            return self.spell(list(value.items()))
        if id(value) in self._seen:
            return {"again": self._seen[id(value)][0]}
        self._seen[id(value)] = len(self._seen), value  # held, so that its id is not reused
        return self._object(value)

    def model(self, model: nn.Module) -> list[Any]:
        """For stock layers with no hooks this is format 1's list, on which stored names rest."""
        layers = list(model.modules())
        public = [
            {
                name: self.spell(value)
                for name, value in vars(layer).items()
                if not name.startswith("_") and name != "training"
            }
            for layer in layers
        ]
        additions = [self._additions(layer) for layer in layers]
        return [
            re.sub(r" at 0x[0-9a-fA-F]+", "", repr(model)),
            additions if any(additions) else None,
            public,
            [not parameter.requires_grad for parameter in model.parameters()],
            {
                name: _tensor_hash(value) if torch.is_tensor(value) else self.spell(value)
                for name, value in model.state_dict().items()
            },
        ]

    def _additions(self, layer: nn.Module) -> list[Any]:
        """What a layer's public attributes and saved weights do not show."""
        found = [hook for name in _HOOKS for hook in getattr(layer, name).values()]
        found += [layer._buffers.get(name) for name in sorted(layer._non_persistent_buffers_set)]
        if self._is_own(type(layer).__module__):
            private = {
                name: value
                for name, value in vars(layer).items()
                if name.startswith("_") and name not in _MODULE_INTERNALS
            }
            found += [type(layer), private]
        return [self.spell(each) for each in found]

    def _object(self, value: Any) -> Any:
        if isinstance(value, nn.Module):
            return self.model(value)
        if isinstance(value, torch.Tensor):
            return [str(value.dtype), list(value.shape), _tensor_hash(value)]
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, ModuleType):
            return self._module(value)
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, MethodType):
            return self.spell([value.__func__, value.__self__])
        if isinstance(value, property):
            return self.spell([value.fget, value.fset, value.fdel])
        if isinstance(value, functools.cached_property):
            return self.spell(value.func)
        if isinstance(value, weakref.ref):
            return self.spell(value())
        if not self._is_own(type(value).__module__) and hasattr(value, "__wrapped__"):
            return [type(value).__name__, self.spell(value.__wrapped__)]  # staticmethod, cache
        return self._state(value)

    def _state(self, value: Any) -> Any:
        """Any other object, by what pickling would keep of it."""
        kind = type(value)
        try:
            reducer = copyreg.dispatch_table.get(kind)
            parts: Any = reducer(value) if reducer else value.__reduce_ex__(4)
        except Exception as error:
            raise UnidentifiedError(f"it reaches a {kind.__name__}: {error}") from error
        if isinstance(parts, str):
            return parts
        contents = [list(part) if isinstance(part, Iterator) else part for part in parts[1:]]
        return [self.spell(kind), getattr(parts[0], "__name__", ""), self.spell(contents)]

    def _class(self, kind: type) -> Any:
        if not self._is_own(kind.__module__):
            return _library_name(kind)
        members = {
            name: self.spell(value)
            for name, value in sorted(vars(kind).items())
            if not _is_generated(kind, name, value)
        }
        return [kind.__name__, self.spell(kind.__bases__), members]

    def _module(self, module: ModuleType) -> Any:
        if not self._is_own(module.__name__):
            return module.__name__
        return self._named({k: v for k, v in vars(module).items() if not k.startswith("__")})

    def _function(self, function: FunctionType) -> Any:
        cells = {}
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            with suppress(ValueError):  # a variable that has no value yet
                cells[name] = cell.cell_contents
        if not self._is_own(function.__globals__.get("__name__", "__main__")):
            # A library's decorator or factory may hold the user's function and settings.
            return [_library_name(function), self._named(cells)]
        source = source_of(function)
        return [
            source.text,
            self.spell([function.__defaults__, function.__kwdefaults__, vars(function)]),
            self._named(cells),
            self._named(self._globals_used(function)),
            self._named(self._imported(source.imports, function.__globals__.get("__package__"))),
        ]

    def _globals_used(self, function: FunctionType) -> dict[str, Any]:
        """The globals that it reads; of the user's modules, only the attributes that it names."""
        used = {}
        for code in with_nested(function.__code__):
            steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
            for position, step in enumerate(steps):
                name = step.argval
                if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and name in function.__globals__:
                    value = function.__globals__[name]
                    for following in steps[position + 1 :]:
                        if not self._reads_own_module(following, value):
                            break
                        name, value = f"{name}.{following.argval}", vars(value)[following.argval]
                    used[name] = value
        return used

    def _reads_own_module(self, step: dis.Instruction, value: Any) -> bool:
        return (
            step.opname in ("LOAD_ATTR", "LOAD_METHOD")
            and isinstance(value, ModuleType)
            and self._is_own(value.__name__)
            and step.argval in vars(value)
        )

    def _imported(
        self, statements: Iterable[ast.Import | ast.ImportFrom], package: str | None
    ) -> dict[str, ModuleType]:
        """The user's modules that a function imports in its body."""
        names = []
        for statement in statements:
            if isinstance(statement, ast.Import):
                names += [alias.name for alias in statement.names]
            else:
                relative = "." * statement.level + (statement.module or "")
                parent = importlib.util.resolve_name(relative, package)
                names += [parent, *(f"{parent}.{alias.name}" for alias in statement.names)]
        modules = {}
        for name in filter(self._is_own, names):
            with suppress(ImportError):  # an attribute, which its module covers, or optional
                modules[name] = importlib.import_module(name)
        return modules

    def _named(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self.spell(values[name]) for name in sorted(values)}

    def _is_own(self, module: str) -> bool:
        package = _package(module)
        if package in _NEVER_OWN:
            return False
        return package == "__main__" or package in self._packages or not _is_installed(package)


def _package(module: str | None) -> str:
    return (module or "builtins").partition(".")[0]


def _is_installed(package: str) -> bool:
    if package in sys.modules:
        spec = getattr(sys.modules[package], "__spec__", None)
    else:
        spec = importlib.util.find_spec(package)
    if spec is None:
        return package in sys.stdlib_module_names
    if spec.origin in ("built-in", "frozen"):
        return True
    places = [spec.origin] if spec.origin else spec.submodule_search_locations or []
    libraries = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return any(Path(place).is_relative_to(folder) for place in places for folder in libraries)


def _library_name(value: type | FunctionType) -> str:
    """Without the path inside the package, which its releases change."""
    return f"{_package(value.__module__)}.{value.__qualname__}"


def _is_generated(kind: type, name: str, value: Any) -> bool:
    """Whether Python put this member in the class. Such members differ between its versions."""
    if name == "_abc_impl" or inspect.ismemberdescriptor(value):
        return True
    if issubclass(kind, tuple) and name in (*_OF_NAMED_TUPLES, *getattr(kind, "_fields", ())):
        return True
    if not (name.startswith("_") and name.endswith("_")):
        return False
    function = inspect.unwrap(value) if callable(value) else None
    if not isinstance(function, FunctionType):
        return True
    from_dataclass = function.__code__.co_qualname.startswith("__create_fn__")
    return from_dataclass or function.__module__ in ("dataclasses", "enum", "typing")


def _tensor_hash(tensor: torch.Tensor) -> str:
    raw = tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy()
    return hashlib.sha256(raw.data).hexdigest()
