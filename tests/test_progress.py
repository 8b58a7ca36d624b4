"""What a search prints, on any console."""

import io
import sys

import pytest
from sklearn.base import clone
from test_machines import RIDGE, SELECTOR, X, Y


def test_errors_are_printed_as_positive_numbers_in_the_targets_units(inline, capsys):
    model = clone(RIDGE).set_params(verbosity=1, holdout=0.2, random_state=0).fit(X, Y.rename("price"))
    printed = capsys.readouterr().out.splitlines()
    rmse, baseline = (-model.holdout_score_) ** 0.5, (-model.holdout_constant_score_) ** 0.5
    low, high = sorted((-end) ** 0.5 for end in model.holdout_interval_)
    assert printed[0] == "Task: regression of 'price'; rows: 90; folds: 3; metric: RMSE (lower is better)"
    assert printed[-3] == "Best pipeline: Ridge"
    assert printed[-2].startswith(f"Search score: RMSE {(-model.optimistic_score_) ** 0.5:,.0f} (optimistic; baseline ")
    interval = f"95% interval {low:,.0f} to {high:,.0f}"
    assert printed[-1] == f"Holdout score: RMSE {rmse:,.0f} ({interval}; baseline {round(baseline, -1):,.0f}; 18 rows)"


@pytest.mark.parametrize("encoding", ["ascii", "cp1252", "cp437"])
def test_names_that_the_console_cannot_show_are_escaped(encoding, inline, monkeypatch):
    for name in ("stdout", "stderr"):
        monkeypatch.setattr(sys, name, io.TextIOWrapper(io.BytesIO(), encoding=encoding))
    model = clone(SELECTOR).set_params(verbosity=3).fit(X, Y)
    assert model.selected_columns_ == ["面积"]
    assert rb"Best mask: \u9762\u79ef" in sys.stdout.buffer.getvalue()


def test_a_console_that_is_gone_costs_no_model(monkeypatch):
    class ClosedPipe(io.StringIO):
        def write(self, text=""):
            raise BrokenPipeError

        flush = write

    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", ClosedPipe())
        patch.setattr(sys, "stderr", ClosedPipe())
        model = clone(RIDGE).set_params(verbosity=3, n_jobs=1).fit(X, Y)
    assert model.score(X, Y) > 0.9
