"""Self-contained scikit-learn estimators.

Saved models refer to these classes by module and name, so both last. The export embeds
their source, so they import nothing of autopipe outside this package.
"""

try:
    import lightgbm  # noqa: F401
except OSError as error:  # its wheel does not bring the OpenMP runtime
    raise ImportError(
        "LightGBM cannot be loaded, most likely because the OpenMP runtime is missing. Install it with "
        "`apt-get install libgomp1` (Debian, Ubuntu, slim Docker images), `dnf install libgomp` (Fedora), "
        f"`brew install libomp` (macOS), or the Visual C++ Redistributable (Windows). The cause: {error}"
    ) from error

from autopipe.steps.additive import AdditiveClassifier, AdditiveRegressor
from autopipe.steps.arithmetic import ArithmeticFeatures
from autopipe.steps.calibration import Calibrated
from autopipe.steps.classic import CategoricalSelector, ContinuousSelector, FeatureSetSelector, OneHotEncoder, ZeroCount
from autopipe.steps.combining import CombineDFs, Stacked
from autopipe.steps.encode_categories import LevelCodes, LevelCounts, LevelIndicators, PairMeans, TargetMeans
from autopipe.steps.encode_dates import DateParts
from autopipe.steps.encode_numbers import LinearSplines, NormalScores, NumberRange
from autopipe.steps.encode_text import TextEncoder
from autopipe.steps.forecasting import Forecaster, RecencyWeighted
from autopipe.steps.guards import GuardedPipeline
from autopipe.steps.importance import ImportanceWeights
from autopipe.steps.kernels import KernelMetric, KernelRegressor
from autopipe.steps.monotone import Monotone
from autopipe.steps.network import NetworkClassifier, NetworkRegressor
from autopipe.steps.ordering import InTimeOrder
from autopipe.steps.own import OwnPipeline, Preprocessed
from autopipe.steps.per_target import PerTarget
from autopipe.steps.quantiles import QuantileShift
from autopipe.steps.reading import ColumnMask, ReadAsGiven, ReadSparse, ReadTable
from autopipe.steps.sampling import RowSample
from autopipe.steps.sources import feature_sources
from autopipe.steps.sparse_linear import SparseRidge
from autopipe.steps.stopping import EarlyStopped
from autopipe.steps.table_encoder import TableEncoder
from autopipe.steps.targets import CodedLabels, ScaledTarget, Thresholded
from autopipe.steps.vote import Vote

__all__ = [
    "AdditiveClassifier",
    "AdditiveRegressor",
    "ArithmeticFeatures",
    "Calibrated",
    "CategoricalSelector",
    "CodedLabels",
    "ColumnMask",
    "CombineDFs",
    "ContinuousSelector",
    "DateParts",
    "EarlyStopped",
    "FeatureSetSelector",
    "Forecaster",
    "GuardedPipeline",
    "ImportanceWeights",
    "InTimeOrder",
    "KernelMetric",
    "KernelRegressor",
    "LevelCodes",
    "LevelCounts",
    "LevelIndicators",
    "LinearSplines",
    "Monotone",
    "NetworkClassifier",
    "NetworkRegressor",
    "NormalScores",
    "NumberRange",
    "OneHotEncoder",
    "OwnPipeline",
    "PairMeans",
    "PerTarget",
    "Preprocessed",
    "QuantileShift",
    "ReadAsGiven",
    "ReadSparse",
    "ReadTable",
    "RecencyWeighted",
    "RowSample",
    "ScaledTarget",
    "SparseRidge",
    "Stacked",
    "TableEncoder",
    "TargetMeans",
    "TextEncoder",
    "Thresholded",
    "Vote",
    "ZeroCount",
    "feature_sources",
]
