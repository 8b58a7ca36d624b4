"""Define and check the commands' arguments."""

import re
from argparse import Action, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from autopipe.cli.names import plain

_UNITS = {"h": 3600, "m": 60, "s": 1}
_PART = r"(\d+(?:\.\d+)?) ?(h(?:ours?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?) ?"


class _Parser(ArgumentParser):
    """Reports an error on one line, without the usage."""

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"autopipe: error: {message}. See {self.prog} --help.\n")


class _StoreOnce(Action):
    """Store a flag's value, and refuse a second one that differs. argparse would keep the last."""

    def __call__(self, parser: ArgumentParser, namespace: Namespace, value: object, flag: str | None = None) -> None:
        earlier = getattr(namespace, self.dest)
        if earlier is not None and earlier != value:
            parser.error(f"{flag} takes one value, but was given both {str(earlier)!r} and {str(value)!r}")
        setattr(namespace, self.dest, value)


class _AppendKind(Action):
    """Collect [column, kind] pairs, and refuse two kinds for one column."""

    def __call__(
        self, parser: ArgumentParser, namespace: Namespace, value: Sequence[str] | None, flag: str | None = None
    ) -> None:
        column, kind = value or ()
        pairs = getattr(namespace, self.dest) or []
        for earlier_column, earlier_kind in pairs:
            if plain(earlier_column) == plain(column) and earlier_kind != kind:
                parser.error(f"{flag} gives the column {column!r} two kinds, {earlier_kind!r} and {kind!r}")
        setattr(namespace, self.dest, [*pairs, [column, kind]])


def parser() -> ArgumentParser:
    main = _Parser(prog="autopipe", description="Find a model for a table, and get it as plain Python.")
    commands = main.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str) -> ArgumentParser:
        added = commands.add_parser(name, help=purpose, description=f"{purpose.capitalize()}.", allow_abbrev=False)
        added.register("action", None, _StoreOnce)  # for every flag that names no action
        return added

    fit = command("fit", "search for a pipeline, and write its code, the model and a report")
    _add_search(fit, "1m", several_targets=True)
    fit.add_argument("--preset", choices=["default", "light", "interpretable"], help="the models to search")
    fit.add_argument(
        "--monotonic",
        action="append",
        type=_direction,
        metavar="COLUMN=up|down",
        help="the prediction may only rise, or only fall, with a number; may be repeated",
    )
    fit.add_argument("--onnx", action="store_const", const=True, help="search only what converts to ONNX")
    select = command("select", "find the columns that matter to one model")
    _add_search(select, "until it converges", several_targets=False)
    select.add_argument("--model", choices=["linear", "random_forest"], help="default: a small booster")
    select.add_argument("--min-columns", type=int, metavar="N")
    select.add_argument("--max-columns", type=int, metavar="N")
    select.add_argument("--keep", action="append", metavar="COLUMN", help="a column that must stay; may be repeated")
    predict = command("predict", "predict each row of a table")
    _add_run(predict)
    _add_data(predict)
    add = predict.add_argument
    add("--out", type=Path, metavar="FILE", help="default: standard output")
    add("--keep", action="append", metavar="COLUMN", help="copy a column, such as an identifier; may be repeated")
    add("--proba", action="store_true", help="add each class's probability")
    add("--threshold", type=_share, metavar="P", help="predict the positive class from this probability")
    add("--interval", type=_share, nargs="?", const=0.9, metavar="COVERAGE", help="add its two ends; default: 0.9")
    add("--explain", action="store_true", help="add each column's share of the prediction")
    evaluate = command("evaluate", "measure the model on a table that has the target")
    _add_run(evaluate)
    _add_data(evaluate)
    evaluate.add_argument("--out", type=Path, metavar="FILE", help="write CSV; default: print a table")
    refit = command("refit", "train the same pipeline on a new table, with no search")
    _add_run(refit)
    _add_data(refit)
    refit.add_argument("--out", type=Path, metavar="DIR", help="default: a new folder named after DATA")
    refit.add_argument("--overwrite", action="store_true", help="replace the run in DIR")
    refit.add_argument("--jobs", type=int, metavar="N", help="default: every core")
    export = command("export", "write the model in a form that runs without autopipe")
    _add_run(export)
    export.add_argument(
        "--format", choices=["code", "model", "onnx"], required=True, help="training code, a trained package, or ONNX"
    )
    export.add_argument("--out", type=Path, metavar="PATH", help="default: named after RUN")
    return main


def _add_run(command: ArgumentParser) -> None:
    command.add_argument("folder", type=Path, metavar="RUN", help="the folder that fit, select or refit wrote")


def _add_data(command: ArgumentParser) -> None:
    command.add_argument("data", type=Path, metavar="DATA", help="a CSV, TSV, Parquet or Excel file")
    reading = command.add_argument_group("reading, where the file itself is unclear")
    reading.add_argument("--encoding", help="such as cp1250")
    reading.add_argument("--delimiter", type=_delimiter, help="one character, or tab")
    reading.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="a point or a comma")
    reading.add_argument("--date-format", metavar="FORMAT", help="such as %%d/%%m/%%Y")
    reading.add_argument("--sheet", help="default: the first that has the columns")


def _add_search(command: ArgumentParser, default_time: str, *, several_targets: bool) -> None:
    _add_data(command)
    add = command.add_argument
    purpose = "the column to predict" + ("; may be repeated" if several_targets else "")
    add("--target", action="append", dest="targets", required=True, metavar="COLUMN", help=purpose)
    add("--time", type=_seconds, help=f"for the whole command, such as 90s, 2m or 1h30m; default: {default_time}")
    add("--out", type=Path, metavar="DIR", help="default: a new folder named after DATA")
    again = command.add_mutually_exclusive_group()
    again.add_argument("--resume", action="store_true", help="carry on the run in DIR, with its options")
    again.add_argument("--overwrite", action="store_true", help="replace the run in DIR")
    add("--metric", help="a scikit-learn scorer, such as roc_auc; default: log loss or squared error")
    add("--positive", metavar="LABEL", help="the class that f1, precision or recall is about")
    add("--task", choices=["classification", "regression"], help="default: from the target")
    add("--group", metavar="COLUMN", help="rows that share its value stay on one side of every split")
    add("--time-column", metavar="COLUMN", help="validate on later rows than are trained on")
    add("--horizon", type=_horizon, help='how far ahead you will predict, such as 3 or "30 days"')
    add("--weight", metavar="COLUMN", help="each row's weight")
    add("--kind", action=_AppendKind, type=_kind, metavar="COLUMN=KIND", help="number, category, date, text or ignore")
    add("--holdout", type=float, metavar="SHARE", help="kept from the search for an honest score; default: 0.2")
    add("--generations", type=int, metavar="N", help="stop after this many")
    add("--jobs", type=int, metavar="N", help="default: every core")
    add("--seed", type=int, metavar="N")


def _horizon(text: str) -> float | str:
    """Give a number as a number. The library reads a duration."""
    try:
        return float(text)
    except ValueError:
        return text


def _seconds(text: str) -> float:
    seconds = sum(float(number) * _UNITS[unit[0]] for number, unit in re.findall(_PART, text.lower()))
    if not re.fullmatch(f"(?:{_PART})+", text.lower()) or not seconds:
        raise ArgumentTypeError(f"{text!r} is not a time such as 90s, 2m or 1h30m")
    return seconds


def _kind(text: str) -> list[str]:
    column, _, kind = text.rpartition("=")
    if not column:
        raise ArgumentTypeError(f"{text!r} is not COLUMN=KIND, such as zip=category")
    return [column, kind.strip().lower()]


def _direction(text: str) -> tuple[str, int]:
    column, _, direction = text.rpartition("=")
    signs = {"up": 1, "1": 1, "down": -1, "-1": -1}
    if not column or direction.strip().lower() not in signs:
        raise ArgumentTypeError(f"{text!r} is not COLUMN=up or COLUMN=down")
    return column, signs[direction.strip().lower()]


def _share(text: str) -> float:
    if not re.fullmatch(r"0?\.\d*[1-9]\d*", text):
        raise ArgumentTypeError(f"{text!r} is not a share between 0 and 1, such as 0.9")
    return float(text)


def _delimiter(text: str) -> str:
    if text in ("tab", r"\t"):
        return "\t"
    if len(text) != 1:
        raise ArgumentTypeError(f"{text!r} is not one character, or tab")
    return text
