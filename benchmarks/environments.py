"""Each peer's own environment, installed on first use."""

import json
import subprocess
import sys
import venv
from pathlib import Path

from tables import CACHE

REQUIREMENTS = {
    "tpot0": ["tpot==0.12.2", "scikit-learn<1.6", "setuptools<80", "xgboost<3", "pandas<3"],
    "tpot1": ["tpot==1.1.0", "setuptools<80"],
    "flaml": ["flaml[automl]==2.8.0", "lightgbm", "xgboost", "catboost"],
    "autogluon": ["autogluon.tabular[lightgbm,catboost,xgboost]==1.6.3", "torch==2.13.0"],
    "catboost": ["catboost", "scikit-learn"],
    "ebm": ["interpret-core", "scikit-learn", "pandas"],
    "skrub": ["skrub"],
    "genetic-opt": ["sklearn-genetic-opt==0.12.0", "pandas"],
}
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


def python_for(name: str | None) -> Path:
    """The environment's interpreter. None is autopipe's own."""
    if name is None:
        return Path(sys.executable)
    folder = CACHE / name
    python, marker = folder / "bin" / "python", folder / "installed.json"
    wanted = json.dumps(REQUIREMENTS[name])
    if not marker.exists() or marker.read_text() != wanted:
        print(f"installing {name} in {folder}", flush=True)
        venv.create(folder, with_pip=True, clear=True)
        # pip compiles bytecode as it installs, so imports don't eat the peers' budgets.
        subprocess.run([python, "-m", "pip", "install", "-q", *REQUIREMENTS[name]], check=True)
        marker.write_text(wanted)
    return python
