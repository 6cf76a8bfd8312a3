"""How rlsys compiles and caches its Numba kernels."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar, cast

import numba
from numba import types

Function = TypeVar("Function", bound=Callable[..., object])

_KERNEL_SOURCES = hashlib.sha256(
    b"".join(
        source
        for package in ("envs", "actors")
        for path in sorted((Path(__file__).parents[1] / package).rglob("*.py"))
        if b"envs.jit import" in (source := path.read_bytes())
    )
).hexdigest()


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep the machine code on disk."""
    compiled = numba.njit(cache=True, nogil=True, error_model="numpy")(function)
    # Numba watches only the kernel's own file, and would keep stale copies of its callees.
    compiled._cache._cache_file._source_stamp = _KERNEL_SOURCES
    return cast(Function, compiled)


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return _compile_for_kernels(function)


def leaf(function: Function) -> Function:
    """Compile a subroutine that allocates nothing, which spares it all reference counting."""
    return _compile_for_kernels(function, _nrt=False)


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
