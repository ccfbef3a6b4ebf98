"""From a file's bytes to text, and back to the very same bytes."""

import codecs
from typing import NamedTuple

from toolcrib import ToolError

MIB = 1 << 20
HEAD = 8192  # the bytes that tell text from binary

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_STRAYS = {0xDC00 + byte: byte for byte in range(128, 256)}


class Encoding(NamedTuple):
    name: str = "utf-8"
    mark: bytes = b""

    @property
    def errors(self) -> str:
        return "surrogateescape" if self.name == "utf-8" else "surrogatepass"

    def decode(self, data: bytes) -> str:
        """Text that `encode` turns back into the same bytes. A model gets `legible` of it."""
        return data[len(self.mark) :].decode(self.name, self.errors)

    def encode(self, text: str) -> bytes:
        return text.encode(self.name, self.errors)

    def check(self, text: str) -> None:
        """Refuse a model's text that the file cannot hold."""
        try:
            text.encode(self.name)
        except UnicodeEncodeError as error:
            raise ToolError(
                f"the file is in {self.name}, which has no {text[error.start]!a}; do without it, "
                "or write the whole file anew with file_write, which makes it UTF-8"
            ) from None


def sniff(head: bytes) -> Encoding | None:
    """The encoding by a file's first bytes, or None for a binary file."""
    for mark, name in _MARKS.items():
        if head.startswith(mark):
            return Encoding(name, mark)
    return None if b"\0" in head[:HEAD] else Encoding()


def detect(data: bytes) -> Encoding | None:
    """The same by a whole file. One stray byte does not make a UTF-8 file Latin-1."""
    encoding = sniff(data)
    if encoding == Encoding() and not data.isascii() and data.decode(errors="ignore").isascii():
        return Encoding("latin-1")
    return encoding


def legible(text: str) -> str:
    """Bytes that were not UTF-8, read as Latin-1. Every character keeps its place."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return text.translate(_STRAYS).encode(errors="replace").decode()
    return text


def flat(text: str) -> str:
    return text.replace("\r\n", "\n")


def shared_start(one: str, other: str) -> int:
    """How many characters both begin with."""
    differences = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))
