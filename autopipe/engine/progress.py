"""What a search says while it runs.

Verbosity 0 is quiet; 1 says the task and the result; 2 adds a bar, each generation's best and the
winner's hyperparameters; 3 adds each generation's front and every failure. None is a bar and the result
in a terminal or notebook, and quiet elsewhere.
"""

import sys
import time
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from math import isfinite
from typing import TYPE_CHECKING, Self, TextIO

from autopipe.engine.budget import Budget
from autopipe.messages import counted
from autopipe.parameters import SearchParameters
from autopipe.records import FAILURES, LEFT_OUT, Member, Record, Summary
from autopipe.wording import format_interval, format_score, is_error, metric_name, named_score, short_pipeline

if TYPE_CHECKING:  # it is imported only if a bar is shown
    from tqdm import tqdm

_REFRESH_SECONDS = 0.2
_STREAM_ERRORS = (OSError, ValueError)  # a closed pipe or file, or a full disk: none may cost the model


class Progress:
    """Prints lines and a bar about a search for a `noun`: a pipeline or a mask."""

    def __init__(self, params: SearchParameters, budget: Budget, summary: Summary, noun: str) -> None:
        is_watched = params.verbosity is None and _is_interactive()
        self.verbosity = 1 if is_watched else params.verbosity or 0
        self.has_bar = is_watched or self.verbosity >= 2
        self.budget = budget
        self.generations = params.generations
        self.summary = summary
        self.noun = noun
        self.log = params._log  # None is standard output, with the bar on standard error
        self._bar: tqdm | None = None
        self._best: float | None = None
        self._tried = 0
        self._generations_done = 0
        self._drawn_at = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            with suppress(*_STREAM_ERRORS):
                self._bar.close()
        self._bar = None

    def announce(self, kinds: Mapping[Hashable, str], left_out: Mapping[str, str]) -> None:
        summary = self.summary
        direction = "lower" if is_error(summary.metric) else "higher"
        metric = f"{metric_name(summary.metric, summary.pos_label)} ({direction} is better)"
        task = summary.task if summary.target is None else f"{summary.task} of {summary.target!r}"
        self._say(1, f"Task: {task}; rows: {summary.rows:,}; folds: {summary.folds}; metric: {metric}")
        if summary.task_was_guessed:
            self._say(
                1, "y holds whole numbers, which may be classes or counts. Set the task if that is the wrong one."
            )
        if summary.target_range:
            self._say(1, f"Predictions stay {summary.within_range}.")
        if summary.timeline:
            self._say(1, str(summary.timeline))
        if summary.copied_rows:
            self._say(1, f"{summary.copied_rows:,} rows are copies of others, and stay with them in every split.")
        if unused := {name: kind for name, kind in kinds.items() if kind in LEFT_OUT}:
            shown = ", ".join(f"{name!r} ({kind})" for name, kind in list(unused.items())[:10])
            self._say(1, f"Columns left out: {shown}{', ...' if len(unused) > 10 else ''}")
        if left_out:
            self._say(2, "Operators left out: " + "; ".join(f"{name} ({why})" for name, why in left_out.items()))

    def resume(self, best: float | None, tried: int) -> None:
        self._best = best
        self._tried = tried
        if tried:
            self._say(1, f"Carrying on after {tried} {self.noun}s.")

    def on_record(self, record: Record) -> None:
        self._tried += 1
        if record.status == "ok" and (self._best is None or record.score > self._best):
            self._best = record.score
        if record.status in FAILURES:
            self._say(3, f"Skipped {record.pipeline}: {record.status}: {record.error}")

    def on_generation(self, generation: int, front: Iterable[Record]) -> None:
        self._generations_done = generation + 1
        self._say(2, f"Generation {generation}: best {self._score(self._best)}")
        for record in front if self.verbosity >= 3 else ():
            score = format_score(self.summary.metric, record.score)
            self._say(3, f"  {record.operator_count}  {score}  {record.pipeline}")

    def tick(self) -> None:
        if not self.has_bar or time.monotonic() < self._drawn_at + _REFRESH_SECONDS:
            return
        self._drawn_at = time.monotonic()
        if self.budget.is_timed:
            share, left = self.budget.elapsed / self.budget.seconds, f"{max(0, self.budget.left):.0f} s left"
        elif self.generations is None:
            share, left = 0, f"generation {self._generations_done}"
        else:
            share = min(1, self._generations_done / (self.generations + 1))
            left = f"about {self.budget.elapsed * (1 / share - 1):.0f} s left" if share else "starting"
        with suppress(*_STREAM_ERRORS):
            self._bar = self._bar or _new_bar(self.log)
            self._bar.n = min(share, 1)
            self._bar.set_description_str(f"{left}, {self._tried:,} tried, best {self._score(self._best)}")

    def conclude(self, summary: Summary, records: list[Record]) -> None:
        noun = self.noun if len(records) == 1 else f"{self.noun}s"
        self._say(1, f"Tried {len(records):,} {noun}, and stopped because {summary.stop_reason}.")
        if failures := counted(f"{r.status}: {r.error}" for r in records if r.status in FAILURES):
            self._say(2, f"Failures:\n{failures}")
        self._describe_members(summary.members)
        self._say(1, f"Search score: {self._score(summary.score)}")
        if holdout := summary.holdout:
            interval = format_interval(summary.metric, holdout.interval)
            baseline = format_score(summary.metric, holdout.baseline_score)
            details = f"95% interval {interval}; baseline {baseline}; {holdout.rows:,} rows"
            self._say(1, f"Holdout score: {named_score(summary.metric, holdout.score)} ({details})")

    def _describe_members(self, members: Sequence[Member]) -> None:
        """Name the final model's pipelines by their steps, and from verbosity 2 on with their hyperparameters."""
        names = [member.pipeline if self.verbosity >= 2 else short_pipeline(member.pipeline) for member in members]
        if len(members) == 1:
            self._say(1, f"Best {self.noun}: {names[0]}")
        elif members:
            self._say(1, f"Best pipeline: an ensemble of {len(members)}")
            total = sum(member.weight for member in members)
            for member, name in zip(members, names, strict=True):
                self._say(1, f"  {member.weight / total:4.0%}  {name}")

    def _score(self, score: float | None) -> str:
        if score is None or not isfinite(score):
            return "none yet"
        baseline = format_score(self.summary.metric, self.summary.baseline_score)
        return f"{named_score(self.summary.metric, score)} (optimistic; baseline {baseline})"

    def _say(self, level: int, text: str) -> None:
        stream = self.log or sys.stdout
        if self.verbosity < level or stream is None:
            return
        # A name that the console cannot show is written in escapes.
        encoding = getattr(stream, "encoding", None) or "utf-8"
        shown = text.encode(encoding, "backslashreplace").decode(encoding)
        write = print if self._bar is None else self._bar.write
        with suppress(*_STREAM_ERRORS):
            write(shown, file=stream)
            stream.flush()  # a log that is followed from elsewhere should not lag


def _is_interactive() -> bool:
    """Tell whether this is a notebook or a terminal."""
    with suppress(*_STREAM_ERRORS):
        return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return False


def _new_bar(stream: TextIO | None) -> "tqdm":
    from tqdm import tqdm

    class Bar(tqdm):
        monitor_interval = 0  # its monitor thread would outlive the search

    return Bar(total=1, file=stream, bar_format="{bar:12} {desc}", leave=False, dynamic_ncols=True)
