"""Sequence items as explicit VR little-endian bytes (PS3.5 7.1.2 and 7.5).

As pydicom data sets, the items for a thousand frames take seconds to make and to write.
"""

import struct
from functools import cache

from pydicom import Dataset
from pydicom.charset import convert_encodings
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag

_ITEM_TAG = b"\xfe\xff\x00\xe0"


def item(**attributes: str | bytes | list[bytes]) -> bytes:
    """Values are ASCII text, encoded numbers, or items. Give the attributes in the order of their tags."""
    body = b"".join(_element(keyword, value) for keyword, value in attributes.items())
    return _ITEM_TAG + struct.pack("<I", len(body)) + body


def set_items(dataset: Dataset, keyword: str, items: list[bytes]) -> None:
    """Set a sequence that pydicom will write as it is."""
    tag, value = Tag(keyword), b"".join(items)
    dataset[tag] = RawDataElement(tag, "SQ", len(value), value, 0, False, True)
    dataset.set_original_encoding(False, True, convert_encodings(dataset.get("SpecificCharacterSet")))


def _element(keyword: str, value: str | bytes | list[bytes]) -> bytes:
    start = _tag_and_vr(keyword)
    if isinstance(value, list):
        data = b"".join(value)
        return start + struct.pack("<2xI", len(data)) + data
    data = value.encode("ascii", "replace") if isinstance(value, str) else value
    data += (b"\0" if start.endswith(b"UI") else b" ") * (len(data) % 2)
    return start + struct.pack("<H", len(data)) + data


@cache
def _tag_and_vr(keyword: str) -> bytes:
    tag = Tag(keyword)
    return struct.pack("<HH", tag.group, tag.element) + dictionary_VR(tag).encode()
