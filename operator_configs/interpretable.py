"""One additive model, whose whole content can be shown as curves and tables."""

from operator_configs.models import ADDITIVE, Config


def _space(name: str) -> Config:
    starts = [
        ({"n_pairs": 0}, 3),
        ({"n_pairs": 25}, 3),
        ({"n_pairs": 25, "roughness": 0.03}, 1),
        ({"n_pairs": 25, "alpha": 0.1}, 1),
        ({"n_pairs": 3}, 1),
    ]
    return {
        f"autopipe.steps.{name}": ADDITIVE,
        "@starts": [{name: settings, "@gain": gain} for settings, gain in starts],
    }


CLASSIFIER = _space("AdditiveClassifier")
REGRESSOR = _space("AdditiveRegressor")
