"""Real estimators that misbehave."""

import ctypes
import faulthandler
import os
import sys
import time

import numpy as np
from sklearn.linear_model import Ridge

CRASH = "ACCESS_VIOLATION" if sys.platform == "win32" else "SIGSEGV"


class HangsInNativeCode(Ridge):
    def fit(self, X, y):
        # Both hold the GIL.
        if sys.platform == "win32":
            ctypes.PyDLL("kernel32").Sleep(3_600_000)
        else:
            ctypes.PyDLL(None).sleep(3600)


class Segfaults(Ridge):
    def fit(self, X, y):
        if sys.platform == "win32":  # where ctypes would catch it
            faulthandler._raise_exception(0xC0000005)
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
