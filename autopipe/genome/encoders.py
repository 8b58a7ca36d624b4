"""The encoder that turns the table into what a model needs."""

from typing import Any

from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
from sklearn.pipeline import make_pipeline

from autopipe.records import Profile
from autopipe.steps import TableEncoder, TextEncoder


def table_encoder(profile: Profile, seed: int, **params: Any) -> TableEncoder:
    """Parameters that cannot matter for this table are left out, so that the export reads well."""
    target: dict[str, Any] = {"classify": profile.task == "classification", "ordered": "ordered" in profile.facts}
    if profile.facts & {"categories", "preprocessed"}:
        params |= target
    else:
        params.pop("categories", None)
    if "text" in profile.facts:
        params["text_encoder"] = TextEncoder(**target) if "word_scores" in profile.facts else _topics_only(seed)
    return TableEncoder(**params)


def _topics_only(seed: int) -> Any:
    """For a stored search that has no word scores: its results describe pipelines with this encoder."""
    from sklearn.decomposition import TruncatedSVD

    words = HashingVectorizer(n_features=2**13, alternate_sign=False, norm=None)
    return make_pipeline(words, TfidfTransformer(), TruncatedSVD(32, random_state=seed))
