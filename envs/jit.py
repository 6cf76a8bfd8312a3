"""How rlsys compiles and caches its Numba kernels."""

import hashlib
import logging
import re
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar, cast

import filelock
import numba
from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., object])

_PACKAGES = Path(__file__).parents[1]
_COMPILING = "compiling for this machine, which can take half a minute; later calls start quickly"


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep the machine code on disk.

    That is beside the source or, if rlsys is installed read-only, in the user's cache folder.
    """
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    try:
        compiled.enable_caching()
    except RuntimeError:
        _log_once("no folder can hold compiled code, so each call compiles; set NUMBA_CACHE_DIR")
        return cast(Function, compiled)
    # Numba watches only the kernel's own file, and would keep stale copies of its callees.
    compiled._cache._cache_file._source_stamp = _stamp(Path(function.__code__.co_filename))
    cache, save = compiled._cache, compiled._cache.save_overload

    def load(signature: object, context: object) -> object:
        """Without importing all that Numba can compile, which only hashing text would need."""
        rtsys.initialize(context)
        with cache._guard_against_spurious_io_errors():
            if found := cache._load_overload(signature, context):
                return found
        _log_once(_COMPILING)
        return None

    def save_alone(*arguments: object) -> None:
        """Workers that compile at the same time could mix up the cache's index."""
        Path(cache.cache_path).mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(Path(cache.cache_path, "kernels.lock")):
            save(*arguments)

    cache.load_overload, cache.save_overload = load, save_alone
    return cast(Function, compiled)


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return _compile_for_kernels(function)


def leaf(function: Function) -> Function:
    """Compile a subroutine that allocates nothing, which spares it all reference counting."""
    return _compile_for_kernels(function, _nrt=False)


def inlined(function: Function) -> Function:
    """Compile a leaf into its callers, where passing it tuples of arrays costs nothing."""
    return _compile_for_kernels(function, _nrt=False, forceinline=True)


class _LinkedLate(JITCodeLibrary):
    """A subroutine's code, which is joined to that of its own subroutines only in a kernel.

    Numba would optimise and assemble all the callees anew at each level of a chain of calls.
    """

    _linking_libraries: list[Any]
    _shared_module: Any

    def finalize(self) -> None:
        libraries = dict.fromkeys(self._linking_libraries)
        self._callees = [own for own in libraries if isinstance(own, _LinkedLate)]
        self._linking_libraries = [own for own in libraries if own not in self._callees]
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


@lru_cache
def _log_once(message: str) -> None:
    logging.getLogger("rlsys").info(message)


def _widen(argument: types.Type) -> types.Type:
    return types.int64 if isinstance(argument, types.Integer) else types.unliteral(argument)


@lru_cache
def _stamp(path: Path) -> str:
    """A hash of a module's source, and of all the modules of ours that it imports."""
    source = path.read_text("utf-8")
    modules = [
        _PACKAGES.joinpath(*f"{package} {name}".replace(".", " ").split()).with_suffix(".py")
        for package, names in re.findall(r"^from rlsys\.(\S+) import (.*)", source, re.MULTILINE)
        for name in ("", *names.split(", "))
    ]
    stamps = "".join(_stamp(module) for module in modules if module.is_file())
    return hashlib.sha256((source + stamps).encode()).hexdigest()
