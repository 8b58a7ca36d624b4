"""Every use of another library's private names, so that there is one file to check after an upgrade.

A worker imports this before it sets itself up, so scikit-learn is imported only inside the functions.
"""

import sys
from collections.abc import Callable
from multiprocessing.process import BaseProcess
from typing import TYPE_CHECKING

from joblib.externals.loky import ProcessPoolExecutor, process_executor

if TYPE_CHECKING:
    import numpy as np
    from sklearn.base import BaseEstimator


def disable_leak_detection() -> None:
    """Stop loky from replacing this worker when its memory grows."""
    process_executor._MAX_MEMORY_LEAK_SIZE = sys.maxsize


def worker_process(executor: ProcessPoolExecutor) -> BaseProcess | None:
    """Return the process of an executor that has one worker, or None if loky has already found it dead."""
    return next(iter(executor._processes.copy().values()), None)


def close_result_pipe(executor: ProcessPoolExecutor) -> None:
    """Close this process's writing end of the pipe on which the executor's workers send their results."""
    executor._result_queue._writer.close()


def accepts_value(estimator_class: type, parameter: str, value: object) -> bool:
    """Tell whether scikit-learn's table of allowed values has this one. A class with no table accepts all."""
    from sklearn.utils._param_validation import validate_parameter_constraints

    constraints = getattr(estimator_class, "_parameter_constraints", {})
    try:
        validate_parameter_constraints(constraints, {parameter: value}, caller_name="")
    except ValueError:
        return False
    return True


def scorer_parts(scorer: object) -> tuple[Callable[..., float], int, dict[str, object]] | None:
    """Return a scikit-learn scorer's metric, sign and keyword arguments, or None for any other callable."""
    from sklearn.metrics._scorer import _Scorer

    if not isinstance(scorer, _Scorer):
        return None
    return scorer._score_func, scorer._sign, dict(scorer._kwargs)


def transform_output(transformer: object) -> str:
    """Tell what a transformer's `set_output`, or else the global setting, asks it to give."""
    from sklearn import get_config

    return getattr(transformer, "_sklearn_output_config", {}).get("transform", get_config()["transform_output"])


def kernel_width(machine: "BaseEstimator") -> float:
    """Return the number that a fitted support vector machine's `gamma` stands for."""
    return machine._gamma


def training_rows(neighbours: "BaseEstimator") -> "tuple[np.ndarray, np.ndarray]":
    """Return the rows that a nearest neighbours model keeps, and their targets or the codes of their classes."""
    return neighbours._fit_X, neighbours._y
