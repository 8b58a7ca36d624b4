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
from types import CodeType
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

_LIBRARIES = ("sklearn.", "numpy", "scipy.", "pandas.")  # their functions are known by name
_DATA = (
    bool,
    int,
    float,
    str,
    bytes,
    tuple,
    list,
    dict,
    set,
    frozenset,
    np.generic,
    np.ndarray,
    pd.Series,
    pd.DataFrame,
)


def fingerprint(*values: Any) -> str:
    return hashlib.sha256(describe(values).encode(errors="backslashreplace")).hexdigest()[:16]


def describe(value: Any, within: tuple[int, ...] = ()) -> str:
    """`within` has the ids of the objects that hold it, in case it holds one of them."""
    if value is None or isinstance(value, int | float | str | bytes):
        return repr(value)
    if id(value) in within or len(within) > 80:
        return "..."
    inner = partial(describe, within=(*within, id(value)))
    if isinstance(value, np.ndarray) and value.dtype.kind != "O":
        return f"{value.shape} {hashlib.sha256(np.ravel(value).view(np.uint8).data).hexdigest()}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(inner, value))}]"
    if isinstance(value, set | frozenset):
        return f"{{{', '.join(sorted(map(inner, value)))}}}"
    parts = _parts(value)
    return re.sub(r" at 0x\w+", "", repr(value)) if parts is None else inner(parts)


def _global_names(code: CodeType) -> set[str]:
    names = {instruction.argval for instruction in dis.get_instructions(code) if instruction.opname == "LOAD_GLOBAL"}
    return names.union(*(_global_names(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def _is_helper(value: Any, function: Any) -> bool:
    return inspect.isfunction(value) and value.__module__ == function.__module__


def _parts(value: Any) -> Any:
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, pd.DataFrame):
        is_float = (value.dtypes == np.float64).to_numpy()
        others = [value.iloc[:, i] for i in np.flatnonzero(~is_float)]
        return [str(value.columns.tolist()), value.loc[:, is_float].to_numpy().T, others]
    if isinstance(value, pd.Series | np.ndarray):
        column = pd.Series(value.ravel()) if isinstance(value, np.ndarray) else value
        return pd.util.hash_pandas_object(column.astype(str) if column.dtype == object else column, False).to_numpy()
    if sparse.issparse(value):
        return [(matrix := value.tocsr()).shape, matrix.data, matrix.indices, matrix.indptr]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if inspect.ismethod(value):
        return [value.__func__, getattr(value.__self__, "__dict__", None)]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_names, value.co_consts]
    if inspect.isclass(value) or (inspect.isfunction(value) and str(value.__module__).startswith(_LIBRARIES)):
        is_scripts = inspect.isclass(value) and value.__module__ == "__main__"
        methods = [v for _, v in sorted(vars(value).items()) if inspect.isfunction(v)] if is_scripts else []
        return [str(value.__module__).partition(".")[0], value.__qualname__, *methods]
    if inspect.isfunction(value):
        used = {name: value.__globals__.get(name) for name in sorted(_global_names(value.__code__))}
        data = {name: v for name, v in used.items() if isinstance(v, _DATA) or _is_helper(v, value)}
        closure = inspect.getclosurevars(value).nonlocals
        return [value.__name__, value.__code__, value.__defaults__, value.__kwdefaults__, closure, data]
    if hasattr(value, "get_params"):
        return [type(value), value.get_params(deep=False)]
    if dataclasses.is_dataclass(value):
        return [getattr(value, field.name) for field in dataclasses.fields(value) if field.compare]
    return (
        [type(value), vars(value)]
        if callable(value) and (getattr(value, "__dict__", None) or type(value).__module__ == "__main__")
        else None
    )
