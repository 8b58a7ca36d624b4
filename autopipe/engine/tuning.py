"""The engine's tuning constants. An ablation passes other values, and edits nothing."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    # Racing
    checks: int = 10  # the most times that a candidate is compared with its rival
    min_checked_rows: int = 20
    sample_growth: int = 4  # from one sample size to the next
    smallest_sample: int = 2000
    trailing_errors: float = 0.7  # standard errors behind its rival at which it is dropped, at the start of the race
    helping_errors: float = 1.0  # standard errors by which it must improve the ensemble, to stay for that
    kept_per_family: int = 3  # whose predictions are kept

    # Shares of the budget
    candidate_share: float = 0.3  # for all of one candidate's folds
    one_split_candidate_share: float = 0.4  # with one split, where a few long fits matter most
    stopping_share: float = 0.5  # of that limit, for a model that can be told to stop
    whole_start_share: float = 0.08  # for one fold of a model that starts on all rows
    cheap_share: float = 0.008  # not worth saving
    ensemble_share: float = 0.02  # for choosing the ensemble while the search runs
    reopening_share: float = 0.05  # if a refit leaves this much, the search goes on

    # The portfolio, under a time budget
    portfolio_share: float = 0.4  # of the budget, after which only families that have not run get a start
    portfolio_seconds: float = 10.0  # but not before this
    cheap_start_share: float = 0.02  # for one fit of a model that gets a start however late it is
    hopeless_share: float = 0.15  # after which a family gets no more starts
    hopeless_ratio: float = 3.0  # if its loss is so many times the lowest

    # The refit
    budget_limited_refit: float = 3  # times its fit in the search, for a leader that the budget held back
    refit_margin: float = 1.15  # on its predicted time

    # Giving up
    max_rejections: int = 40  # offspring in a row
    max_failures: int = 100  # before anything has worked
