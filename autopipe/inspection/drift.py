"""Compare new rows with the summaries of the training table, column by column.

A change counts only if it is both too clear for chance and large enough to matter. The first keeps a small
batch quiet, and the second a huge one.
"""

from collections.abc import Hashable, Iterator

import numpy as np
import pandas as pd
from scipy.special import betainc, kolmogorov, ndtr
from sklearn import config_context

from autopipe.inspection.fitted_search import FittedSearch, evidence_of
from autopipe.inspection.predictor import Predictor, Rows
from autopipe.inspection.summaries import as_values, columns_of
from autopipe.inspection.synthetic import as_cells
from autopipe.messages import quietly
from autopipe.records import ColumnSummary
from autopipe.steps.frames import Table, as_frame, column_index, has_names
from autopipe.steps.reading import ReadAsGiven, ReadTable
from autopipe.steps.sampling import random_rows
from autopipe.wording import format_number

_ALPHA = 0.0005  # for each test, of which a column has up to six
_MOST_ROWS = 100_000
_LEAST_SHIFT = 0.1  # of the rows: the distance between two distributions that matters
_LEAST_MISSING = 0.05
_LEAST_UNSEEN = 0.02
_LEAST_LEVEL_ROWS = 20  # in training, for a level's share to be tested
_MOST_LEVELS = 30
_UNIT_FACTOR = 1.5


def drift_table(model: FittedSearch, X: Table) -> pd.DataFrame:
    """Give what `Judging.check_drift` describes."""
    summaries = evidence_of(model, "check_drift").table.columns
    rows, reasons = _read_what_is_there(Predictor(model.fitted_pipeline_), X)
    time_column = getattr(model, "time_column", None)
    names = [name for name in summaries if name not in reasons]
    for name, column in zip(names, columns_of(rows, names), strict=True):
        reasons[name] = " ".join(_changes(column, summaries[name], is_time=name == time_column))
    in_order = [name for name in model.column_kinds_ or summaries if name in summaries]
    table = pd.DataFrame({"reason": [reasons[name] for name in in_order]}, column_index(in_order).rename("column"))
    table.insert(0, "drifted", table["reason"] != "")
    return table


def _read_what_is_there(predictor: Predictor, X: Table) -> tuple[Rows, dict[Hashable, str]]:
    """Read a sample of X, and say what is wrong with each column that cannot be read."""
    if predictor.is_sparse:
        rows = predictor.read(X)
        return rows[random_rows(rows.shape[0], _MOST_ROWS)], {}
    reader, table = predictor.reader, as_frame(X)
    if not len(table):
        raise ValueError("X has no rows.")
    table = table.iloc[random_rows(len(table), _MOST_ROWS)]
    faults: dict[Hashable, str] = {}
    if reader.named_ and has_names(X):
        faults = {name: "The column is absent." for name in predictor.columns if name not in table.columns}
    else:
        table = table.to_numpy()
    with quietly(), config_context(transform_output="default"):
        for name in (reader.dates or ()) if isinstance(reader, ReadTable) else ():
            try:
                reader.only({name}).transform(table)
            except ValueError as error:
                faults.setdefault(name, str(error))
        reader = reader.only(set(predictor.columns) - set(faults))
        return reader.table(table) if isinstance(reader, ReadAsGiven) else reader.transform(table), faults


def _changes(column: pd.Series, summary: ColumnSummary, *, is_time: bool) -> Iterator[str]:
    """Yield a sentence for each way in which a column has changed."""
    values = as_values(column, summary)
    is_known = ~np.isnan(values)
    n_known, n_before = is_known.sum(), summary.rows - summary.missing
    missing = _Shares(len(values) - n_known, len(values), summary.missing, summary.rows, summary.clustering)
    if (abs(missing.rise) >= _LEAST_MISSING or not n_known) and missing.p_of_change < _ALPHA:
        yield f"{missing.now:.0%} of the values are missing or unreadable, against {missing.before:.0%} in training."
    if not n_known or not n_before:
        return
    if summary.kind == "category":
        yield from _level_changes(column[is_known], values[is_known].astype(int), summary)
    elif summary.kind == "date" or is_time:
        yield from _time_changes(values[is_known], summary)
    else:
        yield from _number_changes(values[is_known], summary)


class _Shares:
    """The share of rows of some sort, now and in training. Rows that cluster in groups count for less."""

    def __init__(self, count: float, rows: int, count_before: float, rows_before: int, clustering: float) -> None:
        self.now, self.before = count / rows, count_before / rows_before
        self.rise = self.now - self.before
        self._rows, self._rows_before = rows / clustering, rows_before / clustering

    @property
    def p_of_rise(self) -> float:
        return _p_of_higher(self.now, self._rows, self.before, self._rows_before)

    @property
    def p_of_change(self) -> float:
        return 2 * min(self.p_of_rise, _p_of_higher(self.before, self._rows_before, self.now, self._rows))


def _p_of_higher(share: float, rows: float, other_share: float, other_rows: float) -> float:
    """Give the chance that so many of two samples' rows of one sort fall in the first, if they fall at random."""
    if share + other_share > 1:  # the rarer sort shows a difference best
        share, rows, other_share, other_rows = 1 - other_share, other_rows, 1 - share, rows
    return float(betainc(share * rows, other_share * other_rows + 1, rows / (rows + other_rows))) if share else 1.0


def _level_changes(column: pd.Series, places: np.ndarray, summary: ColumnSummary) -> Iterator[str]:
    n_before = summary.rows - summary.missing
    is_new = places == len(summary.levels)
    new = _Shares(is_new.sum(), len(places), summary.rare_rows, n_before, summary.clustering)
    if new.rise >= _LEAST_UNSEEN + 0.1 * new.before and new.p_of_rise < _ALPHA:
        examples = ", ".join(map(repr, column[is_new].astype(str).value_counts().index[:3]))
        yield f"{new.now:.0%} of the values are new levels, such as {examples}."
        return
    counts = np.bincount(places, minlength=len(summary.levels))
    shares = {
        level: _Shares(count, len(places), before, n_before, summary.clustering)
        for (level, before), count in zip(summary.levels.items(), counts[:_MOST_LEVELS], strict=False)
        if before >= _LEAST_LEVEL_ROWS * summary.clustering or len(summary.levels) <= _MOST_LEVELS
    }
    rises = np.array([each.rise for each in shares.values()])
    distance = (np.abs(rises).sum() + abs(rises.sum())) / 2  # the other levels take up the rest
    clear = [level for level, each in shares.items() if each.p_of_change * len(shares) < _ALPHA]
    if clear and distance >= _LEAST_SHIFT:
        level = max(clear, key=lambda level: abs(shares[level].rise))
        yield f"{level!r} is {shares[level].now:.0%} of the values, against {shares[level].before:.0%} in training."


def _time_changes(times: np.ndarray, summary: ColumnSummary) -> Iterator[str]:
    """Times move on by their nature, so only those before the first in training count."""
    early = _Shares(
        (times < summary.limits[0]).sum(), len(times), 1, summary.rows - summary.missing, summary.clustering
    )
    if early.rise >= _LEAST_UNSEEN and early.p_of_rise < _ALPHA:
        first = pd.Series(as_cells(np.array(summary.limits[:1]), summary))[0]
        written = f"{first:%Y-%m-%d}" if summary.kind == "date" else _brief(first)
        yield f"{early.now:.0%} of the times are before the first in training, {written}."


def _number_changes(values: np.ndarray, summary: ColumnSummary) -> Iterator[str]:
    # At this precision, a number is the same after a trip through float32 or a text file.
    values, quantiles, (low, high) = (
        np.clip(each, -3e38, 3e38).astype(np.float32).astype(float)
        for each in (np.sort(values), summary.quantiles, summary.limits)
    )
    n_before = summary.rows - summary.missing
    what = "text length" if summary.kind == "text" else "value"
    if _is_shifted(values, quantiles, n_before, summary.clustering):
        yield _shift_in_words(values, quantiles, what)
        return
    # In a column that is often zero, the zeros would hide a change in the rest.
    others, old_others = values[values != 0], quantiles[quantiles != 0]
    share = len(old_others) / len(quantiles)
    if len(others) and 0 < share < 0.7 and _is_shifted(others, old_others, share * n_before, summary.clustering):
        yield _shift_in_words(others, old_others, f"non-zero {what}")
        return
    outside = _Shares(((values < low) | (values > high)).sum(), len(values), 2, n_before, summary.clustering)
    if outside.rise >= _LEAST_UNSEEN and outside.p_of_rise < _ALPHA:
        yield f"{outside.now:.0%} of the {what}s are outside the training range, {_brief(low)} to {_brief(high)}."


def _is_shifted(values: np.ndarray, quantiles: np.ndarray, n_before: float, clustering: float) -> bool:
    """Test sorted values by their mean rank, which best finds a shift, and by Kolmogorov and Smirnov's distance."""
    points = np.concatenate([values, quantiles])
    now, before = (np.searchsorted(each, points, "right") / len(each) for each in (values, quantiles))
    distance = np.abs(now - before).max() - 0.5 / len(quantiles)  # so much may be the quantiles' own coarseness
    if distance < _LEAST_SHIFT:
        return False
    ranks = (np.searchsorted(quantiles, values) + np.searchsorted(quantiles, values, "right")) / (2 * len(quantiles))
    n_effective = 1 / (1 / len(values) + 1 / n_before) / clustering
    z_score = abs(ranks.mean() - 0.5) * np.sqrt(12 * n_effective)
    return min(2 * ndtr(-z_score), kolmogorov(distance * np.sqrt(n_effective))) < _ALPHA


def _shift_in_words(values: np.ndarray, quantiles: np.ndarray, what: str) -> str:
    low, middle, high = np.quantile(values, [0.1, 0.5, 0.9])
    old_low, old_middle, old_high = np.quantile(quantiles, [0.1, 0.5, 0.9])
    words = (
        f"Most {what}s lie from {_brief(low)} to {_brief(high)} (median {_brief(middle)}), against "
        f"{_brief(old_low)} to {_brief(old_high)} (median {_brief(old_middle)}) in training."
    )
    if what.endswith("value") and old_high > old_low:
        # Another unit multiplies the size and the spread alike.
        factor = (abs(low) + abs(high)) / (abs(old_low) + abs(old_high))
        is_rescaled = abs((high - low) / (old_high - old_low) - factor) < 0.3 * factor
        if is_rescaled and not 1 / _UNIT_FACTOR < factor < _UNIT_FACTOR:
            words += f" They are about {_brief(float(f'{factor:.2g}'))} times as large: has the unit changed?"
    return words


def _brief(value: float) -> str:
    return f"{value:.4g}" if abs(value) < 9999 else format_number(value)  # a year gets no comma
