"""The search spaces, as data. docs/search-spaces.md explains the format."""

from operator_configs import default, interpretable, light, sparse

PRESETS = {
    name: {"classification": space.CLASSIFIER, "regression": space.REGRESSOR}
    for name, space in [
        ("default", default),
        ("light", light),
        ("interpretable", interpretable),
        ("sparse", sparse),
        ("TPOT light", light),
        ("TPOT sparse", sparse),
    ]
}
