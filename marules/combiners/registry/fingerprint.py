"""A digest of the parameters, state and code of an estimator or function, for run hashes and checkpoints."""

import hashlib
import inspect
import sys
import sysconfig
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

lazy import numpy as np

from marules.combiners.registry.serializer import ADDRESS_PATTERN, hash_text, is_estimator
from marules.combiners.registry.spec_parser import find_imported_modules

_INSTALLATION_DIRECTORIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def fingerprint_object(value: Any) -> str:
    """Return a SHA-256 digest of the parameters, state and code of `value` that can affect a result.

    A string is taken as a spec, and its digest covers the source of each module that it names.
    """
    serializer = _ExactSerializer()
    text = serializer.serialize_value(value)
    if isinstance(value, str):
        text += "".join(serializer.serialize_module(name) for name in find_imported_modules(value))
    return hash_text(text)


class _ExactSerializer:
    """Writes values without loss, for a digest. Installed code is identified by version, other code by content."""

    def __init__(self) -> None:
        # Maps the id of each visited object to its visit order. The reference keeps the id from being reused.
        self._visited: dict[int, tuple[int, Any]] = {}
        self._modules: set[str] = set()

    def serialize_value(self, value: Any) -> str:
        """Return `value` as text, with a back reference in place of an object that contains itself."""
        if value is None or type(value) in (bool, int, float, complex, str, bytes):
            return repr(value)
        if id(value) in self._visited:
            return f"@{self._visited[id(value)][0]}"
        self._visited[id(value)] = len(self._visited), value
        try:
            return self._serialize_object(value)
        finally:
            if not isinstance(value, type | FunctionType):  # code is written once, however often it is referenced
                self._visited.pop(id(value))

    def serialize_module(self, name: str) -> str:
        """Return the version of the module `name` if it is installed, and else a digest of its source and imports."""
        if name in self._modules:
            return name
        self._modules.add(name)
        path = _find_source_path(name)
        if path is None or _is_installed(name):
            return f"{name} {getattr(sys.modules.get(name.partition('.')[0]), '__version__', '')}"
        with suppress(OSError):
            imports = ",".join(map(self.serialize_module, _find_user_imports(name)))
            return f"{name} {hashlib.sha256(path.read_bytes()).hexdigest()} [{imports}]"
        return name

    def _serialize_object(self, value: Any) -> str:
        if isinstance(value, ModuleType):
            return self.serialize_module(value.__name__)
        if isinstance(value, type):
            return self._serialize_class(value)
        if isinstance(value, FunctionType):
            return self._serialize_function(value)
        if isinstance(value, CodeType):
            return self._serialize_items("code", (value.co_code, value.co_names, value.co_consts))
        return self._serialize_items(self.serialize_value(type(value)), self._get_state(value))

    def _get_state(self, value: Any) -> Iterable[Any]:
        """Return the values that define the instance `value`."""
        if is_estimator(value):
            return sorted(value.get_params(deep=False).items())
        if isinstance(value, Mapping):
            return list(value.items())
        if isinstance(value, set | frozenset):
            return sorted(map(self.serialize_value, value))
        if isinstance(value, list | tuple):
            return value
        if isinstance(value, partial):
            return value.func, value.args, value.keywords
        if isinstance(value, MethodType):
            return value.__func__, value.__self__
        if isinstance(value, property | staticmethod | classmethod):
            return [value.fget if isinstance(value, property) else value.__func__]
        if hasattr(value, "dtype") and hasattr(value, "tobytes"):
            content = value.tolist() if value.dtype.hasobject else hashlib.sha256(value.tobytes()).hexdigest()
            return str(value.dtype), value.shape, content
        if hasattr(value, "axes") and hasattr(value, "to_numpy"):
            return value.to_numpy(), [
                (str(axis.dtype), np.asarray(axis.asi8 if axis.dtype.kind == "M" else axis)) for axis in value.axes
            ]
        if hasattr(value, "py_func"):  # a numba dispatcher
            return [value.py_func]
        try:
            reduction = value.__reduce_ex__(4)
        except Exception:  # an object that cannot be pickled, such as a lock or an open file
            return [ADDRESS_PATTERN.sub("", repr(value))]
        if isinstance(reduction, str):
            return [reduction]
        return [*reduction[1:3], *(list(items or ()) for items in reduction[3:5])]

    def _serialize_items(self, title: str, items: Iterable[Any]) -> str:
        return f"{title}({','.join(map(self.serialize_value, items))})"

    def _serialize_class(self, value: type) -> str:
        title = f"{self._serialize_owner(value)}:{value.__qualname__}"
        if _is_installed(value.__module__):
            return title
        members = [(name, member) for name, member in vars(value).items() if _is_behavior(name, member)]
        return self._serialize_items(title, (value.__bases__, members))

    def _serialize_function(self, function: FunctionType) -> str:
        title = f"{self._serialize_owner(function)}:{function.__qualname__}"
        cell_values = []
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # an empty cell
                cell_values.append(cell.cell_contents)
        if _is_installed(function.__module__):
            return self._serialize_items(title, cell_values)
        namespace = function.__globals__
        global_values = [(name, namespace[name]) for name in _find_names(function.__code__) if name in namespace]
        state = function.__code__, function.__defaults__, function.__kwdefaults__, cell_values, global_values
        return self._serialize_items(title, state)

    def _serialize_owner(self, value: type | FunctionType) -> str:
        """Return the module of a class or function. A script is left out, since it also holds unrelated code."""
        return "__main__" if value.__module__ in ("__main__", None) else self.serialize_module(value.__module__)


def _is_behavior(name: str, member: Any) -> bool:
    """Return whether the class attribute `name` is code or data, and not the interpreter's bookkeeping."""
    if name.startswith("__"):
        return isinstance(member, FunctionType) and name != "__annotate_func__"
    return not name.startswith("_abc") and not inspect.ismemberdescriptor(member)


def _find_names(code: CodeType) -> list[str]:
    """Return the global and attribute names that `code` and the code nested in it use."""
    nested_names = [name for item in code.co_consts if isinstance(item, CodeType) for name in _find_names(item)]
    return list(dict.fromkeys([*code.co_names, *nested_names]))


def _find_user_imports(module_name: str) -> list[str]:
    """Return the modules, other than installed ones, whose objects the imported module `module_name` holds."""
    namespace = getattr(sys.modules.get(module_name), "__dict__", {})
    origins = [
        value.__name__ if isinstance(value, ModuleType) else value.__module__
        for value in namespace.values()
        if isinstance(value, ModuleType | FunctionType | type)
    ]
    return sorted({origin for origin in origins if origin not in ("__main__", None) and not _is_installed(origin)})


def _find_source_path(module_name: str) -> Path | None:
    """Return the source file of the module `module_name`, importing at most its parent packages."""
    origin = getattr(sys.modules.get(module_name), "__file__", None)
    if origin is None:
        with suppress(Exception):  # the factory reports a module that fails to import
            origin = getattr(find_spec(module_name), "origin", None)
    return Path(origin) if origin else None


def _is_installed(module_name: str | None) -> bool:
    """Return whether the module `module_name` belongs to marules, the standard library or an installed package."""
    if module_name in ("__main__", None):
        return False
    package_name = str(module_name).partition(".")[0]
    if package_name == "marules" or package_name in sys.stdlib_module_names:
        return True
    return str(_find_source_path(package_name)).startswith(_INSTALLATION_DIRECTORIES)
