"""Write a trained model as a Python package that runs without autopipe."""

import inspect
import io
import json
import pickle
import re
import sys
from collections.abc import Hashable, Iterable
from importlib import metadata
from pathlib import Path

from sklearn.pipeline import Pipeline

from autopipe.export.definitions import Definitions, is_copied
from autopipe.export.formatting import formatted
from autopipe.inspection.parts import reader_of
from autopipe.messages import warn
from autopipe.records import Summary
from autopipe.steps import PerTarget, ReadTable
from autopipe.steps.batches import Scorer
from autopipe.steps.reading import Reader
from autopipe.writing import write_together

_MODEL_FILE = "model.pickle"

_INIT = f'''"""A trained model, which runs without autopipe.

    model = load()
    model.predict(rows)  # a DataFrame, a dict, or a list of dicts

schema.json describes the rows, and requirements.txt has the libraries that it was trained with.
"""

import pickle
from pathlib import Path

from . import steps


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, name):
        return getattr(steps, name)


def load():
    """Load the model. It has `predict`, and for classes also `predict_proba` and `classes_`."""
    with Path(__file__).with_name("{_MODEL_FILE}").open("rb") as file:
        return _Unpickler(file).load()
'''


class _Pickler(pickle.Pickler):
    """Stores our classes by their bare names, for the package to look up in its own copy of them."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=5)
        self.definitions = Definitions()
        self.modules: set[str] = set()  # of all other classes and functions

    def persistent_id(self, value: object) -> str | None:
        if (inspect.isclass(value) or inspect.isfunction(value)) and is_copied(value.__module__):
            return self.definitions.refer(value)
        # Compiled functions count too: one of pyarrow's restores pandas' strings.
        is_named = inspect.isclass(value) or (inspect.isroutine(value) and not inspect.ismethod(value))
        if is_named and (module := getattr(value, "__module__", None)):
            self.modules.add(module)
        return None


def write_package(models: list[tuple[Hashable, Pipeline, Summary]], folder: Path) -> None:
    """Write the package for one or several targets, each given as (name, fitted pipeline, summary)."""
    pipelines = [(name, pipeline) for name, pipeline, _ in models]
    pickler = _Pickler(pickled := io.BytesIO())
    try:
        pickler.dump(Scorer(PerTarget.from_fitted(pipelines) if len(models) > 1 else pipelines[0][1]))
    except (pickle.PicklingError, AttributeError) as error:
        raise ValueError(f"The model cannot be saved: {error}. Define that at the top of a module.") from error
    definitions = pickler.definitions
    parts = ['"""The steps of the model that scikit-learn does not have."""', "\n".join(definitions.imports)]
    steps = formatted("\n\n".join([*parts, *definitions.ours.values(), *definitions.theirs.values()]))
    imported = re.findall(r"^(?:from|import) (\w+)", steps, flags=re.MULTILINE)
    contents = {
        "__init__.py": _INIT.encode(),
        "steps.py": steps.encode(),
        _MODEL_FILE: pickled.getvalue(),
        "requirements.txt": _requirements([*imported, *pickler.modules]).encode(),
        "schema.json": json.dumps(_schema(models), indent=2, default=str).encode(),
    }
    if not (folder / _MODEL_FILE).exists() and (present := [name for name in contents if (folder / name).exists()]):
        raise FileExistsError(f"{folder} already has {present[0]}, which is not from an earlier model. Name another.")
    write_together({folder / name: lambda path, data=data: path.write_bytes(data) for name, data in contents.items()})


def _requirements(modules: Iterable[str]) -> str:
    """Pin the distributions that these modules come from."""
    packages = {module.partition(".")[0] for module in modules} - sys.stdlib_module_names
    if "autopipe" in packages:
        raise ValueError("The model holds one of autopipe's own estimators as a step, so it needs autopipe.")
    distributions = metadata.packages_distributions()
    if own := sorted(packages - distributions.keys()):
        warn(f"The model also needs your modules {own}, which are not installed packages. Deploy them with it.")
    names = sorted({name for package in packages for name in distributions.get(package, ())})
    lines = [f"# Python {sys.version_info.major}.{sys.version_info.minor}"]
    return "\n".join([*lines, *(f"{name}=={metadata.version(name)}" for name in names)]) + "\n"


def _schema(models: list[tuple[Hashable, Pipeline, Summary]]) -> dict[str, object]:
    """Describe the columns that the model needs, and what it predicts."""
    columns = {}
    for _, pipeline, _ in models:
        reader = reader_of(pipeline)
        for name in reader.needed_columns() if isinstance(reader, Reader) else ():
            columns[name] = _column(reader, name)
    targets = []
    for name, pipeline, summary in models:
        is_regression = summary.task == "regression"
        output = {} if is_regression else {"classes": pipeline.classes_.tolist()}
        targets.append({"name": name, "task": summary.task, **output})
    reader = reader_of(models[0][1])
    layout = "by name" if getattr(reader, "named_", False) else f"by position, among {reader.n_features_in_}"
    return {"columns_are_matched": layout, "columns": list(columns.values()), "targets": targets}


def _column(reader: Reader, name: Hashable) -> dict[str, object]:
    if not isinstance(reader, ReadTable):
        return {"name": name, "kind": "as given"}
    kind = next(kind.name for kind, names in reader.columns_by_kind().items() if name in names)
    column: dict[str, object] = {"name": name, "kind": kind}
    if kind == "number" and reader.decimal:
        column["decimal"] = reader.decimal
    if kind == "date":
        column["format"] = (reader.dates or {})[name]
    if name in reader.levels_ and kind == "category":
        column["levels"] = sorted(reader.levels_[name].known - {""})
    return column | dict(reader.spelling(name))
