"""The encoder that turns the table into what a model needs."""

from typing import Any

from autopipe.records import Profile
from autopipe.steps import TableEncoder


def table_encoder(profile: Profile, seed: int, **params: Any) -> TableEncoder:
    """Parameters that cannot matter for this table are left out, so that the export reads well."""
    if profile.facts & {"categories", "preprocessed"}:
        params |= {"classify": profile.task == "classification", "ordered": "ordered" in profile.facts}
    else:
        params.pop("categories", None)
    if "text" in profile.facts:
        from sklearn.decomposition import TruncatedSVD
        from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
        from sklearn.pipeline import make_pipeline

        words = HashingVectorizer(n_features=2**13, alternate_sign=False, norm=None)
        params["text_encoder"] = make_pipeline(words, TfidfTransformer(), TruncatedSVD(32, random_state=seed))
    return TableEncoder(**params)
