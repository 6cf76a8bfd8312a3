"""How rlsys compiles and caches its Numba kernels."""

import ast
import hashlib
import logging
import pickle
import re
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba import types
from numba.core import serialize
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., object])

_PACKAGE = Path(__file__).parents[1]
_COMPILING = "compiling for this machine, which can take half a minute; later calls start quickly"
_UNCACHED = "no folder can hold compiled code, so each call compiles; set NUMBA_CACHE_DIR"
# The largest kernel takes about a megabyte.
_ROOM_BYTES = 2 << 20
_IMPORT = re.compile(r"^ *((?:from [\w.]+ )?import (?:\([^)]*\)|.*))", re.MULTILINE)

_has_spoken = False


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep the machine code on disk.

    That is beside the source or, if rlsys is installed read-only, in the user's cache folder.
    """
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    try:
        compiled.enable_caching()
    except RuntimeError:
        _say_first(_UNCACHED)
        return cast(Function, compiled)
    store = compiled._cache
    folder, stamp = Path(store.cache_path), _stamp(Path(function.__code__.co_filename))
    store._cache_file = _KernelFiles(folder, store._impl.filename_base, stamp)

    def load(signature: object, context: object) -> object:
        """Without importing all that Numba can compile, which only hashing text would need."""
        rtsys.initialize(context)
        if found := store._load_overload(signature, context):
            return found
        _say_first(_COMPILING if _has_room(folder) else _UNCACHED)
        return None

    def save(signature: object, code: object) -> None:
        # The kernel works all the same, and the next process compiles it again.
        with suppress(OSError):
            store._save_overload(signature, code)

    store.load_overload, store.save_overload = load, save
    return cast(Function, compiled)


class _KernelFiles:
    """A kernel's machine code: a file for each signature, sealed by a hash of it and of the source.

    Numba watches only the kernel's own module, and so keeps stale copies of its callees. It also
    writes an index before the code, so that after a failed save the new index names old code.
    """

    def __init__(self, folder: Path, name: str, stamp: str) -> None:
        self._folder, self._name, self._stamp = folder, name, stamp

    def load(self, key: tuple[Any, ...]) -> Any:
        try:
            with self._path(key).open("rb") as file:
                seal, content = file.readline(), file.read()
        except OSError:
            return None
        if seal != self._seal(content):
            return None
        try:
            saved_key, code = pickle.loads(content)
        except (AttributeError, ImportError):
            # The class of an argument has moved, from a module that the kernel does not import.
            return None
        return code if saved_key == key else None

    def save(self, key: tuple[Any, ...], code: object) -> None:
        content = serialize.dumps((key, code))
        # Several workers may compile at the same time.
        draft = self._folder / f"{uuid.uuid4().hex}.tmp"
        try:
            draft.write_bytes(self._seal(content) + content)
            draft.replace(self._path(key))
        finally:
            draft.unlink(missing_ok=True)

    def _path(self, key: tuple[Any, ...]) -> Path:
        signature, processor, _ = key
        variant = hashlib.sha256(f"{signature} {processor}".encode()).hexdigest()[:16]
        return self._folder / f"{self._name}.{variant}.nbc"

    def _seal(self, content: bytes) -> bytes:
        return f"{numba.__version__} {self._stamp} {hashlib.sha256(content).hexdigest()}\n".encode()


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return _compile_for_kernels(function)


def leaf(function: Function) -> Function:
    """Compile a subroutine that allocates nothing, which spares it all reference counting."""
    return _compile_for_kernels(function, _nrt=False)


def inlined(function: Function) -> Function:
    """Compile a leaf into its callers, where passing it tuples of arrays costs nothing."""
    return _compile_for_kernels(function, _nrt=False, forceinline=True)


def slicing(function: Function) -> Function:
    """Write a short function into its callers. Only so can a leaf be given a slice of an array."""
    return cast(Function, numba.njit(inline="always")(function))


class _LinkedLate(JITCodeLibrary):
    """A subroutine's code, which is joined to that of its own subroutines only in a kernel.

    Numba would optimise and assemble all the callees anew at each level of a chain of calls.
    """

    _linking_libraries: list[Any]
    _shared_module: Any

    def finalize(self) -> None:
        libraries = dict.fromkeys(self._linking_libraries)
        self._callees = [library for library in libraries if isinstance(library, _LinkedLate)]
        self._linking_libraries = [library for library in libraries if library not in self._callees]
        super().finalize()

    def _get_module_for_linking(self) -> Any:
        if self._shared_module is None:
            module = super()._get_module_for_linking().clone()
            for callee in self._callees:
                module.link_in(callee._get_module_for_linking(), preserve=True)
            self._shared_module = module
        return self._shared_module


class _SubroutineCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        codegen = self.state.targetctx.codegen()
        self.state.library = _LinkedLate(codegen, function.__qualname__)
        return super().compile_extra(function)


def _compile_for_kernels(function: Function, **options: bool) -> Function:
    compiled = numba.njit(
        error_model="numpy",
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
        pipeline_class=_SubroutineCompiler,
        **options,
    )(function)
    # Numba would compile a copy for each width of integer, and for each constant, that is passed.
    resolve = compiled.get_call_template
    compiled.get_call_template = lambda args, kws: resolve(tuple(map(_widen, args)), kws)
    return cast(Function, compiled)


def _widen(argument: types.Type) -> types.Type:
    return types.int64 if isinstance(argument, types.Integer) else types.unliteral(argument)


def _say_first(message: str) -> None:
    """One line about compiling is enough for a process, however many kernels it has."""
    global _has_spoken
    if not _has_spoken:
        logging.getLogger("rlsys").info(message)
    _has_spoken = True


def _has_room(folder: Path) -> bool:
    try:
        return shutil.disk_usage(folder).free >= _ROOM_BYTES
    except OSError:
        # Someone has cleared the cache, and saving makes the folder again.
        return True


@cache
def _stamp(module: Path) -> str:
    """A hash of a module's source, and of all the modules of ours that it leads to by imports."""
    hashes: dict[Path, str] = {}
    waiting = [module]
    while waiting:
        if (path := waiting.pop()) not in hashes:
            hashes[path], imported = _read_module(path)
            waiting += imported
    return hashlib.sha256("".join(hashes.values()).encode()).hexdigest()


@cache
def _read_module(path: Path) -> tuple[str, list[Path]]:
    """The hash of a module's source, and the files of ours that it imports."""
    source = path.read_text("utf-8")
    places = dict.fromkeys(_imported_places(_parse_imports(source), path))
    files = [file for at in places for file in (at.with_suffix(".py"), at / "__init__.py")]
    return hashlib.sha256(source.encode()).hexdigest(), [file for file in files if file.is_file()]


def _parse_imports(source: str) -> ast.Module:
    """The import statements alone, where they are sure to be found: parsing all is far slower."""
    statements = _IMPORT.findall(source)
    if len(statements) == source.count("import "):
        with suppress(SyntaxError):
            return ast.parse("\n".join(statements))
    return ast.parse(source)


def _imported_places(tree: ast.Module, path: Path) -> Iterator[Path]:
    """Where each name that is imported from rlsys would be, if it were a module or a package."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                package, *parts = alias.name.split(".")
                if package == "rlsys":
                    # Without `as`, the packages on the way can be reached too.
                    lengths = range(1, len(parts) + 1)
                    for length in lengths[-1:] if alias.asname else lengths:
                        yield _PACKAGE.joinpath(*parts[:length])
        elif isinstance(node, ast.ImportFrom):
            parts = node.module.split(".") if node.module else []
            if node.level:
                base = path.parents[node.level - 1].joinpath(*parts)
            elif parts[0] == "rlsys":
                base = _PACKAGE.joinpath(*parts[1:])
            else:
                continue
            yield base
            if base.is_dir():
                yield from (base / alias.name for alias in node.names)
