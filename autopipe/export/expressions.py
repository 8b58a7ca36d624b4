"""Print objects as the Python expressions that make them."""

import builtins
import datetime
import inspect
import keyword
import math
import re
from collections.abc import Callable, Collection, Mapping
from functools import partial

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline, make_pipeline

_LONG_STEP = 24  # characters, from which a step gets a variable of its own
_LIGHTGBM_DEFAULTS = {"extra_trees": False, "max_bin": 255, "objective": "l2"}  # that its signature does not show


class Printer:
    """Turns objects into expressions, and long steps and lists of columns into variables.

    `refer` gives the name by which the code knows a class or function, and `is_taken` says which names are in use.
    """

    def __init__(self, refer: Callable[[Callable[..., object]], str], is_taken: Callable[[str], bool]) -> None:
        self.refer = refer
        self.constants: dict[str, str] = {}  # the lists of columns, by their text
        self.variables: dict[str, str] = {}  # the steps, by their text
        self.has_shared_steps = False
        self.estimators: list[BaseEstimator] = []
        self.omitted: Mapping[type, Collection[str]] = {}  # the parameters that a copied class has lost
        self._is_taken = is_taken

    def expression(self, value: object) -> str:
        """Print a value, or raise a ValueError if no code would make it."""
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return f"float({str(value)!r})"
        if value is None or type(value) in (bool, int, float, str, bytes, range, slice):
            return repr(value)
        if isinstance(value, list):
            text = f"[{', '.join(map(self.expression, value))}]"
            return self.constants.get(text, text)
        if isinstance(value, tuple):
            return f"({', '.join(map(self.expression, value))}{',' * (len(value) == 1)})"
        if isinstance(value, dict):
            return "{" + ", ".join(f"{self.expression(k)}: {self._argument(k, v)}" for k, v in value.items()) + "}"
        if isinstance(value, np.ndarray):
            return self._call(np.array, [value.tolist()], {})
        if isinstance(value, datetime.datetime):
            return self._call(pd.Timestamp, [str(value)], {})
        if isinstance(value, datetime.date):
            return self._call(datetime.date, [value.year, value.month, value.day], {})
        if isinstance(value, partial):
            return self._call(partial, [value.func, *value.args], value.keywords)
        if inspect.isclass(value) or inspect.isroutine(value) or isinstance(value, np.ufunc):
            return self.refer(value)
        return self._constructor(value)

    def columns(self, name: str, names: Collection[object]) -> str:
        """Give a list of columns a constant, unless an equal list has one."""
        text = f"[{', '.join(map(self.expression, names))}]"
        if text not in self.constants:
            self.constants[text] = self._free_name(name.upper())
        return self.constants[text]

    def step(self, name: str, estimator: object) -> str:
        """Print an estimator, as a variable if it is long."""
        text = self.expression(estimator)
        if len(text) < _LONG_STEP:
            return text
        self.has_shared_steps |= text in self.variables
        if text not in self.variables:
            self.variables[text] = self._free_name(name.lower())
        return self.variables[text]

    def _free_name(self, wanted: str) -> str:
        name = stem = re.sub(r"\W|^(?=\d)", "_", wanted, flags=re.ASCII)
        taken = {*self.constants.values(), *self.variables.values(), "np", "fit", "exported_pipeline"}
        number = 1
        while name in taken or self._is_taken(name) or keyword.iskeyword(name) or hasattr(builtins, name):
            number += 1
            name = f"{stem}_{number}"
        return name

    def _constructor(self, value: object) -> str:
        """Print the call that makes an estimator, a splitter or a kernel, which keep their arguments as attributes."""
        signature = inspect.signature(type(value)).parameters
        if hasattr(value, "get_params"):
            params = value.get_params(deep=False)
            self.estimators.append(value)
        elif signature and all(hasattr(value, name) for name in signature):
            params = {name: getattr(value, name) for name in signature}
        else:
            raise ValueError(f"The pipeline holds {value!r}, which cannot be written as code.")
        defaults = {name: parameter.default for name, parameter in signature.items()}
        if type(value).__module__.startswith("lightgbm"):
            defaults |= _LIGHTGBM_DEFAULTS
        omitted = self.omitted.get(next(cls for cls in type(value).__mro__ if "__init__" in vars(cls)), ())
        names = [name for name in [*signature, *params] if name in params and name not in omitted]
        changed = {name: params[name] for name in names if not _is_same(params[name], defaults.get(name, self))}
        if (
            isinstance(value, Pipeline)
            and type(value) is Pipeline
            and len(changed) == 1
            and _has_automatic_names(value)
        ):
            return f"{self.refer(make_pipeline)}({', '.join(self.expression(step) for _, step in value.steps)})"
        first = next(iter(signature.values()), None)
        if first and first.default is first.empty and first.kind is first.POSITIONAL_OR_KEYWORD:
            leading = self._argument(first.name, changed.pop(first.name), isinstance(value, ColumnTransformer))
            return self._call(type(value), [], changed, leading)
        return self._call(type(value), [], changed)

    def _argument(self, name: object, value: object, has_columns: bool = False) -> str:
        """Print an argument. It may be a model, named steps, or the names of some columns."""
        if name in ("estimator", "regressor") and hasattr(value, "get_params"):
            return self.step("model" if name == "estimator" else "regressor", value)
        if name in ("numbers", "categories", "texts", "columns") and isinstance(value, list | tuple) and value:
            return self.columns(str(name), value)
        if name not in ("steps", "transformers", "estimators", "members", "transformer_list"):
            return self.expression(value)
        assert isinstance(value, list)
        entries = []
        for title, step, *rest in value:
            others = [
                self.columns(title, c) if has_columns and isinstance(c, list) else self.expression(c) for c in rest
            ]
            entries.append(f"({', '.join([repr(title), self.step(title, step), *others])})")
        return f"[{', '.join(entries)}]"

    def _call(
        self, function: Callable[..., object], arguments: list[object], keywords: dict[str, object], *printed: str
    ) -> str:
        items = [*printed, *map(self.expression, arguments)]
        items += [f"{name}={self._argument(name, value)}" for name, value in keywords.items()]
        return f"{self.refer(function)}({', '.join(items)})"


def _is_same(value: object, default: object) -> bool:
    return type(value) is type(default) and repr(value) == repr(default)


def _has_automatic_names(pipeline: Pipeline) -> bool:
    return list(pipeline.named_steps) == list(make_pipeline(*pipeline.named_steps.values()).named_steps)
