"""Turns the bytes of a user's text file into text."""

import codecs
import json
import re

from agentnave.domain.errors import InvalidRequest

# UTF-32's mark comes first, because it begins with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_SAMPLE_BYTES = 2000
_EAST_ASIAN_CHARSETS = ("gb2312", "big5", "shift_jis", "cp949")
_LAST_OF_THE_ALPHABETS = "\u06ff"
_CONTROL = re.compile(r"[\x01-\x08\x0e-\x1a\x1c-\x1f\x7f]")
_GARBLED_WORD = re.compile(r"\S*[A-Za-z][}\]~^`][A-Za-z]\S*")


def encoding_of(data: bytes) -> tuple[bytes, str]:
    """A file's byte order mark, which may be empty, and the encoding of the bytes after it.

    With no mark, zeros among the first bytes mean UTF-16 or UTF-32, and all else is UTF-8.
    """
    mark = next(filter(data.startswith, _MARKS), b"")
    return mark, _MARKS[mark] if mark else json.detect_encoding(data)


def decode_prompt_file(path: str, data: bytes) -> str:
    """The file's text, with `\\n` as its line end. Raises `InvalidRequest` if in doubt."""
    mark, encoding = encoding_of(data)
    try:
        text = data[len(mark) :].decode(encoding)
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text or (not mark and _may_be_other_utf16(data, encoding)):
        raise InvalidRequest(
            f"prompt_file {path} is binary, in an older encoding, or in UTF-16 or UTF-32 without "
            "a byte order mark; save it as UTF-8 text"
        )
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _may_be_other_utf16(data: bytes, encoding: str) -> bool:
    """Whether data with no mark makes as much sense in another encoding, one of the UTF-16s.

    East Asian text has no zeros to go by. In UTF-16, "你好" is also the ASCII "`O}Y", and "一" is
    also "N" in the other byte order. A file of a few such characters can be the very same bytes as
    an ordinary ASCII word. Nothing can tell those apart, and they are read as ASCII.
    """
    if len(data) % 2 or encoding.startswith("utf-32"):
        return False
    sample = data[:_SAMPLE_BYTES]
    text = sample.decode(encoding, "ignore")
    others = [
        sample.decode(other, "replace") for other in ("utf-16-le", "utf-16-be") if other != encoding
    ]
    best_other = max(map(_common_share, others))
    if encoding == "utf-8":
        # Plain ASCII often reads as East Asian too, so the UTF-8 must also look wrong.
        controls = len(_CONTROL.findall(text))
        looks_wrong = bool(controls or _GARBLED_WORD.fullmatch(text))
        # In alphabets such as Arabic, every second byte is a control character.
        return looks_wrong and (best_other == 1 or 2 * controls >= len(text))
    is_alphabetic = 2 * sum(letter <= _LAST_OF_THE_ALPHABETS for letter in text) > len(text)
    return not is_alphabetic and best_other >= max(_common_share(text), 0.7)


def _common_share(text: str) -> float:
    """The share of the characters that are ASCII, or in everyday use in one East Asian language."""
    counts = (len(text.encode(name, "ignore").decode(name)) for name in _EAST_ASIAN_CHARSETS)
    return max(counts) / max(len(text), 1)
