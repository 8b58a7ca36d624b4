"""The encoder that turns the table into what a model needs."""

from typing import Any

from autopipe.records import Profile
from autopipe.steps import TableEncoder, TextEncoder


def table_encoder(profile: Profile, **params: Any) -> TableEncoder:
    """Parameters that cannot matter for this table are left out, so that the export reads well."""
    target: dict[str, Any] = {"classify": profile.task == "classification", "ordered": "ordered" in profile.facts}
    if profile.facts & {"categories", "preprocessed"}:
        params |= target
    else:
        params.pop("categories", None)
    if "text" in profile.facts:
        params["text_encoder"] = TextEncoder(**target)
    return TableEncoder(**params)
