"""A hash of what an object contains and computes, which is equal for equal objects in any process."""

import functools
import hashlib
import inspect
import pickle
import secrets
import site
import sys
import sysconfig
import types
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

_SCALAR_TYPES = (type(None), bool, int, float, complex, str, type(Ellipsis))
_PICKLE_PROTOCOL = 4  # Protocol 5 reduces arrays to opaque buffers.


def compute_content_hash(value: object) -> str:
    """Return a hexadecimal digest of `value`.

    It covers array and tensor contents, object attributes, and for the user's functions and classes their bytecode,
    defaults, closures and the globals that they read. Installed code is identified by name and package version.
    An object can define `__content_state__()` to return the part of itself that counts.
    """
    hasher = _ContentHasher()
    hasher.add_value(value)
    return hasher.digest.hexdigest()


class _ContentHasher:
    def __init__(self) -> None:
        self.digest = hashlib.sha256()
        # Each entry keeps its object alive, so that no temporary can reuse the id.
        self._visited: dict[int, tuple[int, object]] = {}

    def _add_bytes(self, tag: str, content: bytes | memoryview = b"") -> None:
        self.digest.update(f"{tag}:{len(content)}:".encode(errors="surrogatepass"))
        self.digest.update(content)

    def add_value(self, value: object) -> None:
        if type(value) in _SCALAR_TYPES:
            self._add_bytes(repr(value))
        elif isinstance(value, bytes | bytearray):
            self._add_bytes("bytes", bytes(value))
        elif type(value) is tuple:
            self._add_sequence("tuple", value)
        elif isinstance(value, np.dtype):
            self._add_bytes(str(value))
        elif id(value) in self._visited:
            self._add_bytes(f"reference {self._visited[id(value)][0]}")
        else:
            self._visited[id(value)] = len(self._visited), value
            self._add_object(value)

    def _add_sequence(self, tag: str, values: Sequence[object]) -> None:
        self._add_bytes(f"{tag} {len(values)}")
        for value in values:
            self.add_value(value)

    def _add_object(self, value: object) -> None:
        torch = sys.modules.get("torch")
        if type(value) is list:
            self._add_sequence("list", value)
        elif type(value) in (dict, types.MappingProxyType):
            assert isinstance(value, Mapping)
            self._add_sequence("dict", list(value.items()))
        elif isinstance(value, set | frozenset):
            self._add_sequence("set", sorted(map(compute_content_hash, value)))
        elif isinstance(value, np.ndarray):
            self._add_array(value)
        elif torch and isinstance(value, torch.Tensor) and not torch.nn.parameter.is_lazy(value):
            raw_bytes = value.detach().cpu().to_dense().flatten().contiguous().view(torch.uint8).numpy()
            self._add_bytes(f"tensor {value.dtype} {tuple(value.shape)} {value.requires_grad}", raw_bytes.data)
        elif isinstance(value, types.CodeType):
            self._add_sequence("code", (value.co_code, value.co_consts, value.co_names, value.co_varnames))
        elif isinstance(value, types.FunctionType):
            self._add_function(value)
        elif isinstance(value, type):
            self._add_class(value)
        elif isinstance(value, types.ModuleType):
            self._add_bytes(_get_versioned_name(value.__name__, ""))
        elif hasattr(type(value), "__content_state__"):
            self._add_sequence("state", (type(value), value.__content_state__()))  # type: ignore[attr-defined]
        else:
            self._add_instance(value)

    def _add_array(self, array: np.ndarray) -> None:
        if array.dtype.hasobject:
            self._add_sequence(f"array {array.shape}", array.ravel().tolist())
        else:
            self._add_bytes(f"array {array.dtype} {array.shape}", np.ascontiguousarray(array).ravel().view("u1").data)
        self.add_value(getattr(array, "__dict__", None))

    def _add_function(self, function: types.FunctionType) -> None:
        self._add_bytes(_get_versioned_name(function.__module__, function.__qualname__))
        self._add_sequence("closure", [_get_cell_contents(cell) for cell in function.__closure__ or ()])
        self._add_sequence("defaults", (function.__code__, function.__defaults__, function.__kwdefaults__))
        if _is_installed(function.__module__):
            return
        names = list(dict.fromkeys(_iterate_names(function.__code__)))
        for name in names:
            if name in function.__globals__:
                self._add_global(function.__globals__[name], names, set())

    def _add_global(self, value: object, names: list[str], visited_modules: set[str]) -> None:
        """For a module of the user's, as in `config.SCALE`, add the attributes that the function names."""
        self.add_value(value)
        if not isinstance(value, types.ModuleType) or _is_installed(value.__name__):
            return
        if value.__name__ not in visited_modules:
            for name in names:
                if name in vars(value):
                    self._add_global(vars(value)[name], names, visited_modules | {value.__name__})

    def _add_class(self, class_: type) -> None:
        self._add_bytes(_get_versioned_name(class_.__module__, class_.__qualname__))
        if _is_installed(class_.__module__):
            return
        self._add_sequence("bases", class_.__bases__)
        for name, member in vars(class_).items():
            member = getattr(member, "__func__", None) or getattr(member, "fget", None) or member
            is_data = not name.startswith(("__", "_abc_")) and not inspect.isdatadescriptor(member)
            if is_data or (inspect.isfunction(member) and "annotate" not in name):
                self._add_sequence("member", (name, member))

    def _add_instance(self, value: object) -> None:
        try:
            reduction = value.__reduce_ex__(_PICKLE_PROTOCOL)
        except TypeError, ValueError, AttributeError, RuntimeError, pickle.PicklingError:
            # A lock, stream or connection determines no result. Any other opaque object might, so it never matches.
            is_resource = type(value).__module__ in ("_thread", "_io", "socket", "sqlite3", "weakref")
            self._add_bytes(type(value).__qualname__ if is_resource else secrets.token_hex())
            return
        if isinstance(reduction, str):
            # A wrapper, such as that of functools.cache, pickles by name.
            self._add_sequence(reduction, (type(value), getattr(value, "__wrapped__", None)))
            return
        self._add_sequence("object", [list(part) if isinstance(part, Iterator) else part for part in reduction])


def _get_cell_contents(cell: types.CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:  # The variable is not yet assigned.
        return None


def _iterate_names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _iterate_names(constant)


def _get_versioned_name(module_name: str | None, qualified_name: str) -> str:
    package = sys.modules.get((module_name or "").partition(".")[0])
    version = vars(package).get("__version__", "") if package else ""
    return f"{module_name}.{qualified_name} {version}"


@functools.cache
def _is_installed(module_name: str | None) -> bool:
    """Return whether the module belongs to augfit, the standard library or an installed package."""
    package_name = (module_name or "").partition(".")[0]
    if package_name == "augfit" or package_name in sys.builtin_module_names:
        return True
    module_path = getattr(sys.modules.get(package_name), "__file__", None)
    if module_path is None or package_name == "__main__":
        return False
    directories = sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()
    return any(Path(module_path).is_relative_to(directory) for directory in directories)
