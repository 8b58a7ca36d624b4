"""The `autopipe` command. Nothing heavy is imported until the arguments have been read."""

import io
import re
import signal
import sys
import time
import warnings
from collections.abc import Sequence
from contextlib import suppress

from autopipe.cli.options import parser

_SEARCHES = ("fit", "select")
# The library's messages name its parameters.
_FLAGS = {
    'column_kinds={name: "ignore"}': "--kind NAME=ignore",
    'spelling={"decimal": ...}': "--decimal",
    'spelling={"date_format": ...}': "--date-format",
    "column_kinds=": "--kind",
    "column_kinds": "--kind",
    "max_time_mins": "--time",
    "periodic_checkpoint_folder=": "--out ",
    "scoring=": "--metric ",
    "time_column=": "--time-column ",
    "time_column": "--time-column",
    "horizon=": "--horizon ",
    "pos_label=": "--positive ",
    "pos_label": "--positive",
    "sample_weight": "--weight",
    "always_keep": "--keep",
    "min_features=": "--min-columns ",
    "max_features=": "--max-columns ",
    "holdout=": "--holdout ",
    "n_jobs": "--jobs",
    "monotonic_cst": "--monotonic",
    "onnx=True": "--onnx",
    "say that the task is classification": "pass --task classification",
    "use regression": "pass --task regression",
}
# What is quoted, or part of a path, is the user's and stays as it is.
_QUOTED_OR_PARAMETER = re.compile(
    r"(?<!\w)'[^']*'|(?<![\w/\\.-])(?:" + "|".join(map(re.escape, _FLAGS)) + r")(?![\w/\\]*\.[a-z]{3})"
)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit code."""
    started = time.monotonic()
    options = parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal cannot show must not end the run
    earlier_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        from autopipe.cli import commands, using

        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *details, **more: _say("warning", message)
            if options.command in _SEARCHES:
                commands.search(options, started)
            else:
                others = {
                    "refit": commands.refit,
                    "predict": using.predict,
                    "evaluate": using.evaluate,
                    "export": using.export,
                }
                others[options.command](options)
    except KeyboardInterrupt:
        hint = " --resume carries on from the last checkpoint." if options.command in _SEARCHES else ""
        _say("error", f"interrupted.{hint}")
        return 130
    except BrokenPipeError:
        return 1
    except Exception as error:
        is_expected = isinstance(error, ValueError | TypeError | OSError | RuntimeError | ImportError)
        _say("error", error if is_expected else f"{type(error).__name__}: {error}")
        return 1
    finally:
        signal.signal(signal.SIGTERM, earlier_handler)
    return 0


def _say(kind: str, message: object) -> None:
    """Print a message on one line, with flags in the place of parameters."""
    text = _QUOTED_OR_PARAMETER.sub(lambda found: _FLAGS.get(found[0], found[0]), " ".join(str(message).split()))
    with suppress(OSError):  # a warning that nobody is left to read must not end the run
        print(f"autopipe: {kind}: {text}", file=sys.stderr)
