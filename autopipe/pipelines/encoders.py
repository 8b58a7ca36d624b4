"""The encoder that turns the table into what a model needs."""

from collections.abc import Mapping

from autopipe.records import Profile
from autopipe.steps import TableEncoder


def table_encoder(profile: Profile, **params: object) -> TableEncoder:
    """Make the encoder for a table. Parameters that cannot matter are left out, so that the export reads well."""
    if profile.meta_features & {"categories", "text", "preprocessed"} or "integer_codes" in params:
        params |= {"classify": profile.task == "classification", "ordered": "ordered" in profile.meta_features}
    if not profile.meta_features & {"categories", "preprocessed"}:
        params.pop("categories", None)
    return TableEncoder().set_params(**params)


def with_numbers_as_they_are(encoding: Mapping[str, object]) -> dict[str, object]:
    """Drop the options that would give a number several features, which the user's own estimators do not expect."""
    return {parameter: value for parameter, value in encoding.items() if parameter != "integer_codes"}
