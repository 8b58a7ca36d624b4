"""Tell whether data, a scorer or an estimator is the same as in another process.

Pickles won't do: they hold addresses and hash order, and leave out the code of importable functions.
"""

import dataclasses
import dis
import hashlib
import inspect
import re
from collections.abc import Mapping
from functools import partial
from types import CodeType, FunctionType

import numpy as np
import pandas as pd
from scipy import sparse

_LIBRARIES = ("sklearn.", "numpy", "scipy.", "pandas.")  # their functions are known by name
_BLOCK_VALUES = 50_000
_SCALARS = (int, float, str, bytes, np.generic)
_CONTAINERS = (tuple, list, dict, set, frozenset, np.ndarray, pd.Series, pd.DataFrame)


def fingerprint(*values: object) -> str:
    """Hash the values' descriptions to 16 hexadecimal digits."""
    return hashlib.sha256(describe(values).encode(errors="backslashreplace")).hexdigest()[:16]


def describe(value: object, within: tuple[int, ...] = ()) -> str:
    """Write a value as text that is the same in every process. `within` has the ids of the objects that hold it."""
    if value is None or isinstance(value, int | float | str | bytes):
        return repr(value)
    if id(value) in within or len(within) > 80:
        return "..."
    inner = partial(describe, within=(*within, id(value)))
    if isinstance(value, np.ndarray) and value.dtype.kind != "O":
        return f"{value.shape} {_digest(np.atleast_1d(value))}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(inner, value))}]"
    if isinstance(value, set | frozenset):
        return f"{{{', '.join(sorted(map(inner, value)))}}}"
    parts = _parts(value)
    return re.sub(r" at 0x\w+", "", repr(value)) if parts is None else inner(parts)


def _digest(array: np.ndarray) -> str:
    """Hash an array's bytes row by row. In blocks, so that one stored by column is not copied whole."""
    digest = hashlib.sha256()
    n_rows = max(1, _BLOCK_VALUES * len(array) // max(1, array.size))
    for start in range(0, len(array), n_rows):
        digest.update(np.ravel(array[start : start + n_rows]).view(np.uint8).data)
    return digest.hexdigest()


def _global_names(code: CodeType) -> set[str]:
    names = {instruction.argval for instruction in dis.get_instructions(code) if instruction.opname == "LOAD_GLOBAL"}
    return names.union(*(_global_names(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def _function_parts(function: FunctionType) -> list[object]:
    """List a function's code and defaults, and the data and the helpers from its own module that it uses."""
    used = {}
    for name in sorted(_global_names(function.__code__)):
        value = function.__globals__.get(name)
        is_helper = inspect.isfunction(value) and value.__module__ == function.__module__
        if is_helper or isinstance(value, _SCALARS + _CONTAINERS):
            used[name] = value
    closure = inspect.getclosurevars(function).nonlocals
    return [function.__name__, function.__code__, function.__defaults__, function.__kwdefaults__, closure, used]


def _parts(value: object) -> object:
    """Break a value into simpler ones that identify it, or return None if only its repr can."""
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, pd.DataFrame):
        is_float = (value.dtypes == np.float64).to_numpy()
        others = [value.iloc[:, i] for i in np.flatnonzero(~is_float)]
        return [str(value.columns.tolist()), value.loc[:, is_float].to_numpy().T, others]
    if isinstance(value, pd.Series | np.ndarray):
        column = pd.Series(value.ravel()) if isinstance(value, np.ndarray) else value
        return pd.util.hash_pandas_object(column.astype(str) if column.dtype == object else column, False).to_numpy()
    if isinstance(value, sparse.sparray | sparse.spmatrix):
        matrix = value.tocsr()
        return [matrix.shape, matrix.data, matrix.indices, matrix.indptr]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if inspect.ismethod(value):
        return [value.__func__, getattr(value.__self__, "__dict__", None)]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_names, value.co_consts]
    if inspect.isclass(value) or (inspect.isfunction(value) and str(value.__module__).startswith(_LIBRARIES)):
        is_from_script = inspect.isclass(value) and value.__module__ == "__main__"
        methods = [v for _, v in sorted(vars(value).items()) if inspect.isfunction(v)] if is_from_script else []
        return [str(value.__module__).partition(".")[0], value.__qualname__, *methods]
    if inspect.isfunction(value):
        return _function_parts(value)
    if hasattr(value, "get_params"):
        return [type(value), value.get_params(deep=False)]
    if dataclasses.is_dataclass(value):
        return [getattr(value, field.name) for field in dataclasses.fields(value) if field.compare]
    if callable(value) and (getattr(value, "__dict__", None) or type(value).__module__ == "__main__"):
        return [type(value), vars(value)]
    return None
