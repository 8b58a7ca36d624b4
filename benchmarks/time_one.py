"""Time one path at one size, and write the figures as a sentence. `interfaces.py` starts this.

AutoGluon's environment runs it too, so autopipe is imported only where it is used.
"""

import json
import statistics
import subprocess
import sys
import time
import warnings
from functools import partial
from itertools import count
from pathlib import Path

import generated
import numpy as np
import pandas as pd
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from systems import autogluon


def timed(call, *arguments):
    started = time.perf_counter()
    return call(*arguments), time.perf_counter() - started


def in_turn(calls, repeats: int) -> list[float]:
    """Each call's median seconds. They take turns, so that drift affects all alike."""
    rounds = [[timed(call)[1] for call in calls] for _ in range(repeats)]
    return [statistics.median(seconds) for seconds in zip(*rounds, strict=True)]


def importing() -> str:
    lines = ["import sklearn.base", "import autopipe", "from autopipe import AutoPipe"]
    seconds = in_turn([partial(subprocess.run, [sys.executable, "-c", line], check=True) for line in lines], 7)
    return "; ".join(f"`{line}` {taken:.2f} s" for line, taken in zip(lines, seconds, strict=True))


def first_model(rows: int) -> str:
    from autopipe import AutoPipe

    model = AutoPipe(callbacks=lambda record: record.status == "ok", random_state=0)
    seconds = timed(model.fit, *generated.mixed(rows))[1]
    return f"{seconds:.2f} s for `fit`, told to stop at the first scored pipeline"


def _megabytes(folder: str) -> str:
    return f"{sum(path.stat().st_size for path in Path(folder).rglob('*') if path.is_file()) / 1e6:.1f} MB"


def predicting(rows: int) -> str:
    import onnxruntime

    from autopipe import AutoPipe
    from autopipe.export.onnx import onnx_inputs

    model, many = AutoPipe(random_state=0).fit(*generated.mixed(rows)), generated.mixed(100_000, seed=8)[0]
    [one], [all_rows] = in_turn([partial(model.predict, many[:1])], 100), in_turn([partial(model.predict, many)], 3)
    model.export_model("scorer")
    model.to_onnx("onnx/model.onnx")
    session = onnxruntime.InferenceSession("onnx/model.onnx")
    [by_onnx] = in_turn([partial(session.run, None, onnx_inputs(model.fitted_pipeline_, many[:1]))], 100)
    return (
        f"One row {1000 * one:.1f} ms, or {1000 * by_onnx:.2f} ms through ONNX; 100,000 rows {all_rows:.2f} s; an "
        f"ensemble of {len(model._summary.members)}; the package has {_megabytes('scorer')}, "
        f"and ONNX {_megabytes('onnx')}"
    )


def predicting_by_autogluon(rows: int) -> str:
    model = autogluon("binary", 60, 0, best=True)(*generated.mixed(rows)).predictor
    many = generated.mixed(100_000, seed=8)[0]
    [one], all_rows = in_turn([partial(model.predict, many[:1])], 20), timed(model.predict, many)[1]
    model.persist()
    [kept] = in_turn([partial(model.predict, many[:1])], 20)
    size = _megabytes(model.clone_for_deployment("deployed"))
    return (
        f"One row {1000 * one:.0f} ms, or {1000 * kept:.0f} ms after `persist()`; 100,000 rows {all_rows:.2f} s; "
        f"its clone for deployment has {size}"
    )


def predicting_many(rows: int) -> str:
    import resource

    from autopipe import AutoPipe

    model = AutoPipe(max_time_mins=0.15, random_state=0).fit(*generated.numbers(3000))
    X = pd.DataFrame(np.random.default_rng(0).standard_normal((rows, 30)), columns=model.feature_names_in_, copy=False)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    result, seconds = timed(model.predict_proba, X)
    extra = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024 - result.nbytes
    return f"{seconds:.1f} s, and {extra / 1e9:.2f} GB beyond the table and the result"


def _timings(calls: dict) -> str:
    return "; ".join(f"`{name}` {timed(call)[1]:.2f} s" for name, call in calls.items())


def methods(rows: int) -> str:
    """Each takes a table of as many rows as the model trained on, but `explain` a fiftieth of it."""
    import pickle

    from autopipe import AutoPipe

    model = AutoPipe(max_time_mins=10 / 60, random_state=0).fit(*generated.prices(rows))
    X, y = generated.prices(rows, seed=8)
    calls = {
        "predict": lambda: model.predict(X),
        "evaluate": lambda: model.evaluate(X, y),
        "explain": lambda: model.explain(X[: rows // 50]),
        "predict_interval": lambda: model.predict_interval(X),
        "check_drift": lambda: model.check_drift(X),
        "feature_importances_": lambda: model.feature_importances_,
        "pickle": lambda: pickle.dumps(model),
        "report": lambda: model.report(X=X, y=y),
        "export": model.export,
        "export_model": lambda: model.export_model("scorer"),
        "to_onnx": lambda: model.to_onnx("model.onnx"),
        "refit": lambda: model.refit(X, y),
    }
    return _timings(calls)


def commands(rows: int) -> str:
    """Each in a process of its own, imports included."""
    for name, seed in {"train.csv": 7, "new.csv": 8}.items():
        X, y = generated.prices(rows, seed)
        X.assign(price=y).to_csv(name, index=False)
    X[: rows // 50].to_csv("few.csv", index=False)
    lines = {
        "fit --time 15s": "fit train.csv --target price --time 15s --seed 0 --out run",
        "predict": "predict run new.csv",
        "predict --interval": "predict run new.csv --interval",
        "predict --explain": "predict run few.csv --explain",
        "evaluate": "evaluate run new.csv",
        **{f"export --format {kind}": f"export run --format {kind}" for kind in ("code", "model", "onnx")},
        "refit": "refit run new.csv",
    }
    run = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL)
    return _timings(
        {name: partial(run, [sys.executable, "-m", "autopipe", *line.split()]) for name, line in lines.items()}
    )


def transforming(rows: int) -> str:
    from autopipe import GeneticSelector

    X, y = generated.mixed(rows)
    selector, seconds = timed(GeneticSelector(random_state=0).fit, X, y)
    one, all_rows = in_turn([partial(selector.transform, X[:1]), partial(selector.transform, X)], 5)
    return f"`fit` {seconds:.1f} s; one row {1000 * one:.1f} ms; every row {1000 * all_rows:.0f} ms"


def searching(kind: str, records: int) -> str:
    from stand_ins import search_without_fits

    model, own_seconds = search_without_fits(kind, records)
    fifth = len(own_seconds) // 5
    first, last = (1000 * statistics.fmean(part) for part in (own_seconds[:fifth], own_seconds[-fifth:]))
    export, report = timed(model.export)[1], timed(model.report)[1]
    return (
        f"{first:.2f} ms a candidate in the first fifth, {last:.2f} in the last; `export` {export:.2f} s; "
        f"`report` {report:.1f} s"
    )


def _split(shape: str, size: int) -> list:
    X, y = getattr(generated, shape)(size)
    return train_test_split(X, y, test_size=0.3, random_state=0, stratify=y)


def fitting(shape: str, size: int, budget: int) -> str:
    from autopipe import AutoPipeClassifier

    X, X_test, y, y_test = _split(shape, size)
    model, seconds = timed(AutoPipeClassifier(max_time_mins=budget / 60, random_state=0).fit, X, y)
    return f"{seconds:.1f} s of {budget}; log loss {log_loss(y_test, model.predict_proba(X_test)):.3f}"


def fitting_baselines(shape: str, size: int, _: int) -> str:
    from baselines import baselines

    X, X_test, y, y_test = _split(shape, size)
    losses = {name: log_loss(y_test, model.fit(X, y).predict_proba(X_test)) for name, model in baselines(X).items()}
    return f" ({', '.join(f'{name} {loss:.3f}' for name, loss in losses.items())})"


def many_rows(rows: int, budget: int) -> str:
    from autopipe import AutoPipe

    X, y = generated.numbers(rows)
    model, seconds = timed(AutoPipe(max_time_mins=budget / 60, random_state=0).fit, X, y)
    X_test, y_test = generated.numbers(200_000, seed=8)
    loss = log_loss(y_test, model.predict_proba(X_test))
    return f"{seconds:.1f} s of {budget}; log loss {loss:.4f}; the table is {X.memory_usage().sum() / 1e9:.2f} GB"


def writing(megabytes: int, distinct: bool) -> str:
    """With `distinct`, each row also has an identifier and a time of its own."""
    X, y = generated.mixed(100_000)
    header, *rows = X.join(y).to_csv(index=False).splitlines()
    with open("table.csv", "w") as file:
        print(f"{header},order,moment" if distinct else header, file=file)
        for start in count(step=len(rows)):
            if file.tell() >= megabytes * 1e6:
                break
            numbers = np.arange(start, start + len(rows))
            own = zip(rows, numbers, (17 * numbers).astype("datetime64[s]").astype(str), strict=True)
            print("\n".join((f"{row},A{n:09},{moment}" for row, n, moment in own) if distinct else rows), file=file)
    return ""


def reading(*_) -> str:
    from autopipe.cli.options import parser
    from autopipe.cli.tables import training_table
    from autopipe.data.schema import infer_schema

    def read() -> pd.DataFrame:
        data = training_table(parser().parse_args(["fit", "table.csv", "--target", "target"]))
        schema, cells = infer_schema(data.X, None, data.hints)
        return schema.reader().fit_transform(cells)

    plain, ours = in_turn([partial(pd.read_csv, "table.csv"), read], 3)
    return f"{ours:.1f} s, or {ours / plain:.2f} times `pandas.read_csv`"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    name, arguments, answer_file = sys.argv[1:]
    Path(answer_file).write_text(globals()[name](*json.loads(arguments)))
