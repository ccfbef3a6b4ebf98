"""Characters that a model reads and a person does not see."""

from __future__ import annotations

import re

# Python counts these as printable: fillers, variation selectors and the empty Braille cell.
_BLANK = (
    "\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\U000e0100-\U000e01ef"
)
_AFTER_A_SIGN = f"(?<=[^\0-\xa0\u200b-\u200f{_BLANK}])"
# Ordinary spelling needs one selector after an emoji, and one joiner within an emoji or a word.
_SELECTOR = f"{_AFTER_A_SIGN}[\ufe0e\ufe0f]|(?<=[#*0-9])\ufe0f(?=\u20e3)"
_JOINER = f"{_AFTER_A_SIGN}\ufe0f?[\u200c\u200d](?=[^\0-\u0600\u200b-\u200f{_BLANK}])"

# It also needs a joiner to end some Malayalam words, one mark of direction beside right-to-left
# text, and tags for three flags.
_RIGHT_TO_LEFT = "[\u0590-\u061b\u061d-\u08ff]"
_FLAGS = "|".join(
    "".join(chr(0xE0000 + ord(letter)) for letter in f"gb{land}\x7f")
    for land in ("eng", "sct", "wls")
)
_SPELLING = (
    f"{_JOINER}|{_SELECTOR}|(?<=\u0d4d)[\u200c\u200d]|(?<=\U0001f3f4)(?:{_FLAGS})"
    f"|(?<={_RIGHT_TO_LEFT})[\u200e\u200f]|[\u200e\u200f](?={_RIGHT_TO_LEFT})"
)
_RESERVED = "\u2065\ufff0-\ufff8\U000e0000-\U000e0fff"  # unassigned, and shown as nothing

STRAY_BLANK = f"(?!{_SELECTOR})[{_BLANK}]"


def invisible_in(text: str) -> str:
    """Those characters of `text`, save for white space and what ordinary spelling needs."""
    if text.isascii() and text.isprintable():
        return ""
    from unicodedata import category

    rest = re.sub(f"{_SPELLING}|\r\n|[\t\n]", "", text)
    blank = set(re.findall(f"[{_BLANK}{_RESERVED}]", rest))
    return "".join(c for c in rest if c in blank or category(c) in ("Cc", "Cf", "Co", "Zl", "Zp"))
