"""Turn a `config_dict` that was written for TPOT into one of ours."""

import os
import runpy
from collections.abc import Hashable, Iterable, Mapping, Sequence
from inspect import signature
from pathlib import Path

import numpy as np
import pandas as pd

from autopipe import steps
from autopipe.messages import did_you_mean, quietly, warn
from autopipe.private_apis import accepts_value
from autopipe.space.component import Fixed, nested_path, resolve, takes_any_parameter
from operator_configs import PRESETS
from operator_configs.classic import CLASSIC, SCALING
from operator_configs.models import Config

_OTHER_LIBRARIES = {
    "TPOT MDR": '{"mdr.MDR": {"tie_break": [0, 1]}, "skrebate.ReliefF": {"n_neighbors": [2, 10]}, '
    '"sklearn.linear_model.LogisticRegression": {}}',
    "TPOT cuML": '{"cuml.ensemble.RandomForestClassifier": {"max_depth": [8, 16]}, "cuml.svm.SVC": {"C": [1, 10]}}',
}
_SAME_NAMES = ("ZeroCount", "OneHotEncoder", "FeatureSetSelector", "CategoricalSelector", "ContinuousSelector")
_BUILTINS = {name: getattr(steps, name) for name in _SAME_NAMES} | {"StackingEstimator": steps.Stacked}
_CHOSEN_BY_US: dict[object, tuple[str, ...]] = {steps.OneHotEncoder: ("sparse", "categorical_features", "dtype")}


def translate(config: object, columns: Sequence[Hashable], *, strict: bool) -> object:
    """Translate a TPOT `config_dict`: a preset's name, a file or a dict.

    What the installed libraries lack is left out with a warning. If `strict`, a missing operator is an error.
    """
    if config is None or (isinstance(config, Mapping) and not config):
        return None
    if isinstance(config, str) and config in (*PRESETS, "TPOT NN"):
        return None if config == "TPOT NN" else config
    if isinstance(config, str) and config in _OTHER_LIBRARIES:
        raise ValueError(
            f"config_dict={config!r} needs libraries that autopipe does not install. Install them, and list their "
            f"classes, as in config_dict={_OTHER_LIBRARIES[config]}."
        )
    if isinstance(config, str | os.PathLike):
        config = _read_file(config)
    if not isinstance(config, Mapping):
        return config  # for the space to refuse
    translated: dict[object, object] = {}
    left_out: list[str] = []
    for path, params in config.items():
        try:
            translated |= {path: params} if path == "@starts" else _entry(path, params, columns, left_out)
        except ImportError as error:
            if strict:
                raise
            left_out.append(f"{path} ({error})")
    if left_out:
        warn(f"Left out of config_dict, because the installed libraries lack or reject them: {'; '.join(left_out)}.")
    return translated


def for_template(preset: str, template: object, task: str) -> Config:
    """Extend a preset with scalers, since none is added by itself, and with the classes that the template names."""
    named = {step.strip() for step in str(template).split("-")}
    pool = CLASSIC[task] | PRESETS["default"][task]
    return SCALING | {path: pool[path] for path in pool if path.rpartition(".")[2] in named} | PRESETS[preset][task]


def _read_file(path: str | os.PathLike[str]) -> object:
    if not Path(path).is_file():
        presets = [*PRESETS, "TPOT NN", *_OTHER_LIBRARIES]
        raise ValueError(
            f"config_dict={str(path)!r} is neither a file nor one of {presets}.{did_you_mean(path, presets)}"
        )
    names = runpy.run_path(str(path))
    if "tpot_config" not in names:
        raise ValueError(f"{path} must define a dict named tpot_config.")
    return names["tpot_config"]


def _entry(path: object, params: object, columns: Sequence[Hashable], left_out: list[str]) -> dict[object, object]:
    """Translate one class and its parameters, adding what it rejects to `left_out`."""
    factory = _load(path)
    if not isinstance(params, Mapping) or not isinstance(factory, type):
        return {factory: params or None}
    params = {name: values for name, values in params.items() if name not in _CHOSEN_BY_US.get(factory, ())}
    if factory is steps.FeatureSetSelector:
        return {factory: _feature_sets(params, columns)}
    accepted = signature(factory).parameters
    kept: dict[str, object] = {}
    for name, values in params.items():
        if name.startswith("@"):
            kept[name] = values
        elif name not in accepted and not takes_any_parameter(factory):
            left_out.append(f"{factory.__name__}'s {name}")
        elif inner := nested_path(values):
            kept[name] = _entry(inner, values[inner], columns, left_out)
        elif isinstance(values, list | tuple | range | np.ndarray):
            values = _as_list(values)
            with quietly():
                good = [value for value in values if accepts_value(factory, name, value)]
                bad = [value for value in values if not accepts_value(factory, name, value)]
            if bad:
                left_out.append(f"{factory.__name__}'s {name} in {bad}")
            if good or not values:
                kept[name] = good
        else:
            kept[name] = values
    return {factory: kept}


def _load(path: object) -> object:
    """Import what a path names, with our stand-ins for `tpot.builtins`. Raise ImportError if it is missing."""
    if isinstance(path, str) and path.startswith("tpot.builtins."):
        if (name := path.rpartition(".")[2]) not in _BUILTINS:
            raise ImportError(f"autopipe has only {', '.join(_BUILTINS)}")
        return _BUILTINS[name]
    try:
        return resolve(path, "config_dict")
    except ValueError as error:
        if "." not in str(path):
            raise
        raise ImportError(str(error).removeprefix("config_dict: ").rstrip(".")) from None


def _as_list(values: object) -> list:
    """List some values, or a single one."""
    if isinstance(values, np.ndarray):
        return values.tolist()
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


def _feature_sets(params: Mapping[str, object], columns: Sequence[Hashable]) -> Config:
    """Translate FeatureSetSelector's parameters. Its file is read now, so that the model and its export need none."""
    paths = _as_list(params.get("subset_list"))
    if len(paths) != 1 or paths[0] is None or params.get("sel_subset") is None:
        raise ValueError("FeatureSetSelector needs subset_list, with the path of one file, and sel_subset.")
    table = pd.read_csv(paths[0], dtype=str, keep_default_na=False, skipinitialspace=True).rename(columns=str.title)
    if not {"Subset", "Features"} <= set(table):
        raise ValueError(f"{paths[0]} must be comma-separated with the header Subset,Size,Features, not {list(table)}.")
    known = {str(column): column for column in columns}
    subsets = {}
    for name, text in zip(table["Subset"], table["Features"], strict=True):
        features = [feature.strip() for feature in text.split(";")]
        subsets[name] = [known[feature] for feature in features if feature in known]
    picks = _as_list(params["sel_subset"])
    try:
        usable = [pick for pick in picks if steps.FeatureSetSelector(subsets, pick).chosen(columns)]
    except LookupError as error:
        raise ValueError(
            f"sel_subset names a subset that {paths[0]} lacks ({error}). It has {list(subsets)}."
        ) from None
    if not usable:
        raise ValueError(f"X has none of the features of the chosen subsets in {paths[0]}.")
    return {"subsets": Fixed(subsets), "sel_subset": usable}
