"""The words by which a case is found, so that a name can be typed on any keyboard."""

import re
import unicodedata

from anyascii import anyascii

# DICOM allows a name three groups of 64 characters.
MAX_SEARCHED_CHARACTERS = 200
_APOSTROPHES = re.compile("['`\N{RIGHT SINGLE QUOTATION MARK}\N{MODIFIER LETTER APOSTROPHE}]")
_LONGEST_UNSPACED_NAME = 12  # in characters; a longer run is found by its beginning only


def typed_words(text: str) -> list[str]:
    return _words(_APOSTROPHES.sub("", text))


def name_words(name: str | None) -> set[str]:
    """Also O'Brien and de la Cruz as one word, and a Chinese, Japanese or Korean name from any character."""
    name = (name or "")[:MAX_SEARCHED_CHARACTERS]
    found = plain_words(name) | {"".join(_words(part)) for part in re.split("[=^,]", name)}
    for group in name.split("="):
        joined = "".join(_words(group))
        if joined and unicodedata.east_asian_width(joined[0]) == "W":
            starts = len(joined) if len(joined) <= _LONGEST_UNSPACED_NAME else 1
            found |= {joined[start:] for start in range(starts)}
    return found


def id_words(id: str | None) -> set[str]:
    """Also each number without its leading zeros."""
    words = plain_words(id)
    return words | {number for word in words for number in re.findall("[1-9][0-9]*", word)}


def plain_words(text: str | None) -> set[str]:
    return {*_words(text or ""), *typed_words(text or "")}


def _words(text: str) -> list[str]:
    text = text[:MAX_SEARCHED_CHARACTERS]
    if not text.isascii():
        text = unicodedata.normalize("NFC", "".join(map(_plain, unicodedata.normalize("NFKD", text))))
    return re.findall(r"[^\W_]+", text.casefold())


def _plain(character: str) -> str:
    """Letters such as Ł, ø and đ have no accent that Unicode could take off."""
    if unicodedata.combining(character):
        return ""
    return anyascii(character) if unicodedata.name(character, "").startswith("LATIN") else character
