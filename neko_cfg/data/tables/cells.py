"""What the text of one cell means."""

from __future__ import annotations

import re
import unicodedata
from typing import Any

# What R, pandas, databases and spreadsheets write where there is no value. "None" is too often a real category.
MISSING = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "#N/A", "\\N", "?")

# Python reads full-width digits, but not their signs. Beside decimal commas a point marks thousands, and must fail.
_MARKS = {".": str.maketrans("．－＋", ".-+"), ",": str.maketrans(",.，－＋", ".,.-+")}


def as_number(cell: str, decimal_mark: str = ".") -> float | None:
    try:
        return float(cell.translate(_MARKS[decimal_mark]))
    except ValueError:
        return None


def number_advice(cell: str) -> str:
    """How to mend a cell that should be a number."""
    if re.fullmatch(r"\d+([-/.])\d+\1\d+\b.*|\d+[- ][A-Za-z]+[- ]\d+|\d+年.*", cell) and cell[-4:-3] != ".":
        return "If it is a date, write the column's dates like 2024-01-31."
    if re.fullmatch(r"[-+]?\d+([,.'\s]\d+)+", cell):
        return "Save the column without thousands separators, and with one kind of decimal mark."
    if re.search(r"\d", cell):
        return "Write the number alone, with no unit or sign of a currency."
    return "Other cells there are numbers: correct it, or leave it empty."


def starts_like_a_number(cell: str) -> bool:
    """As "3 kg", "$4" and "31/01/2024" do, which are more likely numbers that went wrong than names."""
    return re.match(r"\W*\d", cell) is not None


def class_name(label: Any) -> str:
    """A spreadsheet writes class 3 as 3.0, and macOS stores accents apart, and a fixed-width export pads with NULs."""
    return re.sub(r"^(-?\d+)\.0+$", r"\1", unicodedata.normalize("NFC", str(label).strip().rstrip("\0")))


def folded(name: str) -> str:
    """What the spellings of one word share. Single letters keep their case, which tells classes apart."""
    word = unicodedata.normalize("NFKC", name).rstrip(".") or name
    return word.casefold() if len(word) > 1 else name
