"""Read labels and categories, whatever their letter case and spacing."""

import re

import pandas as pd

from autopipe.cli.cells import GAPS, Cells
from autopipe.cli.names import plain
from autopipe.messages import warn

_SIGNS = frozenset({"-", "--", "."})  # which may be labels


def target_labels(column: Cells) -> pd.Series:
    """In a target a gap costs the row, so "-" beside "+" is a label, and so is "NA" beside "EU"."""
    others = column.texts()
    are_codes = len(others) and others.str.fullmatch("[A-Z]{2}").all() and not others.isin(["NO"]).any()
    are_signs = others.str.len().max() == 1
    return column.texts(GAPS - (_SIGNS if are_signs else set()) - ({"na"} if are_codes else set()))


def in_one_case(column: Cells, texts: pd.Series) -> pd.Series:
    """Words that differ only in letter case or spacing get their commonest spelling. Single letters stay apart."""
    counts, usual = column.counts(texts).groupby(texts, sort=False).sum(), dict[str, str]()
    for text, _ in sorted(counts.items(), key=lambda item: (-item[1], item[0])):
        usual.setdefault(_spelling(text), text)
    if len(usual) == len(counts):
        return texts
    renamed = {text: usual[_spelling(text)] for text in counts.index}
    odd = next(text for text in renamed if renamed[text] != text)
    warn(f"In column {column.name!r}, spellings such as {odd!r} and {renamed[odd]!r} are taken to be one value.")
    return texts.map(renamed).astype(object)


def as_known(column: Cells, levels: list[str]) -> pd.Series:
    """In the spelling of the training rows. A spreadsheet may also have made 007 into 7, or 7 into 7.0."""

    def key(text: str) -> str:
        return repr(float(text.replace(",", "."))) if re.fullmatch(r"\d{1,15}([.,]\d+)?", text) else _spelling(text)

    known, exact = {key(level): level for level in levels}, set(levels)
    texts = column.texts().map(lambda text: text if text in exact else known.get(key(text), text)).astype(object)
    if levels and len(column.column) >= 10 and len(texts) and not texts.isin(exact).any():
        warn(f"No value in column {column.name!r} was seen in training: it holds {texts.iloc[0]!r}, not {levels[0]!r}.")
    return column.spread(texts)


def _spelling(text: str) -> str:
    return plain(text) if sum(map(str.isalpha, text)) > 1 else text
