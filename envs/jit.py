"""How rlsys compiles and caches its Numba kernels."""

import hashlib
import re
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import TypeVar, cast

import filelock
import numba
from numba import types

Function = TypeVar("Function", bound=Callable[..., object])

_PACKAGES = Path(__file__).parents[1]


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep the machine code on disk."""
    compiled = numba.njit(cache=True, nogil=True, error_model="numpy")(function)
    # Numba watches only the kernel's own file, and would keep stale copies of its callees.
    compiled._cache._cache_file._source_stamp = _stamp(Path(function.__code__.co_filename))
    cache, save = compiled._cache, compiled._cache.save_overload

    def save_alone(*arguments: object) -> None:
        """Workers that compile at the same time could mix up the cache's index."""
        Path(cache.cache_path).mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(Path(cache.cache_path, "kernels.lock")):
            save(*arguments)

    cache.save_overload = save_alone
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


def _compile_for_kernels(function: Function, **options: bool) -> Function:
    compiled = numba.njit(
        error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, **options
    )(function)
    # Numba would compile a copy for each width of integer, and for each constant, that is passed.
    resolve = compiled.get_call_template
    compiled.get_call_template = lambda args, kws: resolve(tuple(map(_widen, args)), kws)
    return cast(Function, compiled)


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
