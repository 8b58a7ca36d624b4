"""The search spaces, as data. docs/search-spaces.md explains the format."""

from operator_configs import default, light, sparse

PRESETS = {
    name: {"classification": space.CLASSIFIER, "regression": space.REGRESSOR}
    for name, space in [
        ("default", default),
        ("light", light),
        ("sparse", sparse),
        ("TPOT light", light),
        ("TPOT sparse", sparse),
    ]
}
