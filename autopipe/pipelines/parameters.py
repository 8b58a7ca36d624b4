"""The parameters of a search for a pipeline."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from sklearn.base import BaseEstimator

from autopipe.checks import Checks
from autopipe.parameters import MAX_POPULATION, SearchParameters


@dataclass(kw_only=True, eq=False, repr=False)
class PipelineParameters(SearchParameters):
    """The parameters that only `AutoPipe` has.

    Parameters
    ----------
    ensemble_size : int or None, default=None
        The most members in the final ensemble; 1 gives a single pipeline. None is
        5, or 1 with a template or the "interpretable" preset.
    population_size : int or None, default=None
        The size of the first generation, and the survivors of each later one. None
        is the portfolio of starting pipelines plus 4, and at least 12.
    offspring_size : int or None, default=None
        The new pipelines in each later generation. None is `population_size` if
        that is given, or else 24.
    mutation_rate : float, default=0.9
        The chance that an offspring is a mutant.
    crossover_rate : float, default=0.1
        The chance that it is a cross of two parents. The two rates sum to at most 1.
    early_stop : int or None, default=None
        Stop after this many generations with an unchanged Pareto front.
    config_dict : {"default", "light", "interpretable", "sparse"}, dict or None, default=None
        The search space: a preset, or `{import path: {parameter: values}}` as in
        TPOT. None is "default", or "sparse" for a sparse matrix.
    template : str or None, default=None
        A fixed shape, first step first, such as "Selector-Transformer-Classifier".
    include : list of str or None, default=None
        Use only the operators with these class names.
    exclude : list of str or None, default=None
        Leave out the operators with these class names.
    max_operators : int or None, default=None
        The most steps in one pipeline. None is 6, unless the template or one of
        your pipelines has more.
    initial_pipelines : list of estimators or None, default=None
        Your own models or pipelines, which are scored first and then evolve.
    preprocessor : transformer or None, default=None
        A step that every pipeline starts with, fitted inside each fold. It gets X as
        you gave it.
    monotonic_cst : dict or None, default=None
        `{column: 1}` if the prediction may only rise with a number, or -1 if it may
        only fall. For two classes it is the probability of the positive or last one.
    onnx : bool, default=False
        Search only what `to_onnx` can convert. Text is then not read by its words or
        letters: it is a category if its values repeat, and otherwise ignored.
    """

    ensemble_size: int | None = None
    population_size: int | None = None
    offspring_size: int | None = None
    mutation_rate: float = 0.9
    crossover_rate: float = 0.1
    early_stop: int | None = None
    config_dict: str | Mapping | None = None
    template: str | None = None
    include: Collection[str | type] | None = None
    exclude: Collection[str | type] | None = None
    max_operators: int | None = None
    initial_pipelines: Sequence[BaseEstimator] | None = None
    preprocessor: BaseEstimator | None = None
    monotonic_cst: Mapping[Hashable, int] | None = None
    onnx: bool = False

    # Only the TPOT classes change these.
    _literal: bool = field(default=False, init=False)  # operators get numbers as they are, with no scaling
    _tunes_predictions: bool = field(default=True, init=False)  # by a threshold, or a bound on certainty

    def _check_parameters(self) -> None:
        from autopipe.space.template import MOST_OPERATORS  # not before `fit`, which keeps the import of AutoPipe quick

        super()._check_parameters()
        checks = Checks(self)
        checks.whole("ensemble_size", 1)
        checks.whole("population_size", 1, MAX_POPULATION)
        checks.whole("offspring_size", 1, MAX_POPULATION)
        checks.whole("early_stop", 1)
        checks.whole("max_operators", 1, MOST_OPERATORS)
        checks.real("mutation_rate", 0, 1, optional=False)
        checks.real("crossover_rate", 0, 1, optional=False)
        checks.flag("onnx")
        if self.onnx and self.preprocessor is not None:
            raise ValueError("onnx=True cannot be had with a preprocessor, which to_onnx does not convert.")
        signs = self.monotonic_cst
        if not isinstance(signs, Mapping | None) or not all(sign in (-1, 0, 1) for sign in (signs or {}).values()):
            raise ValueError(f"monotonic_cst must be a dict from column to 1, -1 or 0; got {signs!r}.")
        if self.mutation_rate + self.crossover_rate > 1 + 1e-9:
            rates = f"mutation_rate={self.mutation_rate} and crossover_rate={self.crossover_rate}"
            raise ValueError(f"{rates} must sum to at most 1.")

    def _seconds(self) -> float | None:
        return 60 if self.max_time_mins is None and self.generations is None else super()._seconds()
