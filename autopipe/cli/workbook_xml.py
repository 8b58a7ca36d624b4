"""Read from a workbook's XML the two things that calamine does not report."""

import re
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

_FORMULA_TAG = re.compile(rb"[<:]f[ />]")
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"

MergedRange = tuple[tuple[int, int], tuple[int, int]]  # the first and the last (row, column)


def formulas_without_values(path: Path, sheet_name: str) -> Iterator[str]:
    """Yield the address, such as C7, of each formula in an Excel sheet that has no stored value."""
    xml = _sheet_xml(path, sheet_name)
    if not _FORMULA_TAG.search(xml):
        return
    for _, element in ElementTree.iterparse(BytesIO(xml)):
        if not element.tag.endswith("}row"):
            continue
        for cell in element.iterfind("{*}c[@r]"):
            is_text = cell.get("t") in ("str", "inlineStr")  # a formula may well give an empty text
            if cell.find("{*}f") is not None and not cell.findtext("{*}v") and not is_text:
                yield cell.attrib["r"]
        element.clear()


def _sheet_xml(path: Path, sheet_name: str) -> bytes:
    with ZipFile(path) as archive:
        sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        sheet = next(sheet for sheet in sheets if sheet.get("name") == sheet_name)
        link_id = next(value for key, value in sheet.items() if key.endswith("}id"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        target = next(link.attrib["Target"] for link in links if link.get("Id") == link_id)
        return archive.read(target[1:] if target.startswith("/") else f"xl/{target}")


def merged_ranges_of_ods(path: Path, sheet_name: str) -> Iterator[MergedRange]:
    """Yield the merged ranges of an OpenDocument sheet."""
    with ZipFile(path) as archive:
        xml = archive.read("content.xml")
    if b"-spanned" not in xml:
        return
    is_wanted, top = False, 0
    for event, element in ElementTree.iterparse(BytesIO(xml), events=("start", "end")):
        if event == "start" and element.tag == f"{_ODS}table":
            is_wanted, top = element.get(f"{_ODS}name") == sheet_name, 0
        elif event == "end" and element.tag == f"{_ODS}table-row":
            if is_wanted:
                yield from _ranges_that_start_in(element, top)
            top += _count(element, "rows-repeated")
            element.clear()


def _ranges_that_start_in(row: ElementTree.Element, top: int) -> Iterator[MergedRange]:
    left = 0
    for cell in row:
        height, width = _count(cell, "rows-spanned"), _count(cell, "columns-spanned")
        if height * width > 1:
            # Equal rows are stored once, each with its range.
            n_copies = _count(row, "rows-repeated") if len(cell) else 1  # empty ones may run to the sheet's end
            for first in range(top, top + n_copies):
                yield (first, left), (first + height - 1, left + width - 1)
        left += _count(cell, "columns-repeated")


def _count(element: ElementTree.Element, what: str) -> int:
    return max(1, int(element.get(f"{_ODS}number-{what}", 1)))
