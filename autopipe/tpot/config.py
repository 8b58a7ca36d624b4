"""Turn a `config_dict` that was written for TPOT into one of ours."""

import os
import runpy
from collections.abc import Mapping, Sequence
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from autopipe import steps
from autopipe.messages import did_you_mean, quietly, warn
from autopipe.space.component import Fixed, resolve
from operator_configs import PRESETS
from operator_configs.classic import CLASSIC, SCALING

_OTHER_LIBRARIES = {
    "TPOT MDR": '{"mdr.MDR": {"tie_break": [0, 1]}, "skrebate.ReliefF": {"n_neighbors": [2, 10]}, '
    '"sklearn.linear_model.LogisticRegression": {}}',
    "TPOT cuML": '{"cuml.ensemble.RandomForestClassifier": {"max_depth": [8, 16]}, "cuml.svm.SVC": {"C": [1, 10]}}',
}
_SAME_NAMES = ("ZeroCount", "OneHotEncoder", "FeatureSetSelector", "CategoricalSelector", "ContinuousSelector")
_BUILTINS = {name: getattr(steps, name) for name in _SAME_NAMES} | {"StackingEstimator": steps.Stacked}
_CHOSEN_BY_US: dict[Any, tuple[str, ...]] = {steps.OneHotEncoder: ("sparse", "categorical_features", "dtype")}


def translate(config: Any, columns: Sequence[Any], *, strict: bool) -> Any:
    """If `strict`, an operator that cannot be imported is an error."""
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
    translated, left_out = dict[Any, Any](), list[str]()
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


def for_template(preset: str, template: Any, task: str) -> dict[Any, Any]:
    """The preset, with scalers since none is added by itself, and with the classes that the template names."""
    named = {step.strip() for step in str(template).split("-")}
    pool = CLASSIC[task] | PRESETS["default"][task]
    return SCALING | {path: pool[path] for path in pool if path.rpartition(".")[2] in named} | PRESETS[preset][task]


def _read_file(path: Any) -> Any:
    if not Path(path).is_file():
        presets = [*PRESETS, "TPOT NN", *_OTHER_LIBRARIES]
        raise ValueError(
            f"config_dict={str(path)!r} is neither a file nor one of {presets}.{did_you_mean(path, presets)}"
        )
    names = runpy.run_path(str(path))
    if "tpot_config" not in names:
        raise ValueError(f"{path} must define a dict named tpot_config.")
    return names["tpot_config"]


def _entry(path: Any, params: Any, columns: Sequence[Any], left_out: list[str]) -> dict[Any, Any]:
    factory = _load(path)
    if not isinstance(params, Mapping) or not isinstance(factory, type):
        return {factory: params or None}
    params = {name: values for name, values in params.items() if name not in _CHOSEN_BY_US.get(factory, ())}
    if factory is steps.FeatureSetSelector:
        return {factory: _feature_sets(params, columns)}
    accepted, kept = signature(factory).parameters, dict[str, Any]()
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in accepted.values())
    for name, values in params.items():
        if name not in accepted and not takes_any and not name.startswith("@"):
            left_out.append(f"{factory.__name__}'s {name}")
        elif (
            isinstance(values, Mapping)
            and len(values) == 1
            and "." in str(inner := next(iter(values)))
            and name[0] != "@"
        ):
            kept[name] = _entry(inner, values[inner], columns, left_out)
        elif isinstance(values, list | tuple | range | np.ndarray) and name[0] != "@":
            values = values.tolist() if isinstance(values, np.ndarray) else list(values)
            good, bad = list[Any](), list[Any]()
            for value in values:
                (good if _accepts(factory, name, value) else bad).append(value)
            if bad:
                left_out.append(f"{factory.__name__}'s {name} in {bad}")
            if good or not values:
                kept[name] = good
        else:
            kept[name] = values
    return {factory: kept}


def _load(path: Any) -> Any:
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


def _accepts(factory: Any, name: str, value: Any) -> bool:
    """By scikit-learn's own table of allowed values, where the class has one."""
    from sklearn.utils._param_validation import validate_parameter_constraints

    try:
        with quietly():
            validate_parameter_constraints(getattr(factory, "_parameter_constraints", {}), {name: value}, "")
    except ValueError:
        return False
    return True


def _feature_sets(params: dict[str, Any], columns: Sequence[Any]) -> dict[str, Any]:
    """The file is read now, so that neither the model nor its export needs it."""
    paths, picks = params.get("subset_list"), params.get("sel_subset")
    paths = [paths] if isinstance(paths, str | os.PathLike) else paths
    if paths is None or len(paths) != 1 or picks is None:
        raise ValueError("FeatureSetSelector needs subset_list, with the path of one file, and sel_subset.")
    table = pd.read_csv(paths[0], dtype=str, keep_default_na=False, skipinitialspace=True).rename(columns=str.title)
    if not {"Subset", "Features"} <= set(table):
        raise ValueError(f"{paths[0]} must be comma-separated with the header Subset,Size,Features, not {list(table)}.")
    known = {str(column): column for column in columns}
    features = ([feature.strip() for feature in text.split(";")] for text in table["Features"])
    subsets = {
        name: [known[f] for f in listed if f in known] for name, listed in zip(table["Subset"], features, strict=True)
    }
    picks = (
        [picks] if isinstance(picks, str | int) else picks.tolist() if isinstance(picks, np.ndarray) else list(picks)
    )
    try:
        usable = [pick for pick in picks if steps.FeatureSetSelector(subsets, pick).chosen(columns)]
    except LookupError as error:
        raise ValueError(
            f"sel_subset names a subset that {paths[0]} lacks ({error}). It has {list(subsets)}."
        ) from None
    if not usable:
        raise ValueError(f"X has none of the features of the chosen subsets in {paths[0]}.")
    return {"subsets": Fixed(subsets), "sel_subset": usable}
