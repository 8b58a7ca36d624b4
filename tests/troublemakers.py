"""Real estimators that misbehave."""

import ctypes
import os
import time

import numpy as np
from sklearn.linear_model import Ridge


class HangsInNativeCode(Ridge):
    def fit(self, X, y):
        ctypes.PyDLL(None).sleep(3600)  # holds the GIL


class Segfaults(Ridge):
    def fit(self, X, y):
        ctypes.string_at(0)


class Exits(Ridge):
    def fit(self, X, y):
        os._exit(3)


class Raises(Ridge):
    def fit(self, X, y):
        raise ArithmeticError("the moon is wrong")


class EatsMemory(Ridge):
    def fit(self, X, y):
        self.hoard_ = np.ones(2**27)
        time.sleep(3600)


class FailsOnEveryRow(Ridge):
    """Scores well on the folds of a 100-row table, and then cannot be refitted."""

    def fit(self, X, y):
        if len(y) == 100:
            raise ArithmeticError("too many rows")
        return super().fit(X, y)
