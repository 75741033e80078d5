"""A spreadsheet runs text that starts like a formula, unless an apostrophe leads."""

import re
from typing import Any

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def escaped(label: Any) -> str:
    text = str(label)
    return f"'{text}" if _needs_escape(text) else text


def unescaped(text: str) -> str:
    return text[1:] if text.startswith("'") and _needs_escape(text[1:]) else text


def _needs_escape(text: str) -> bool:
    return text.lstrip().startswith(("=", "+", "-", "@", "'")) and not _NUMBER.fullmatch(text)
