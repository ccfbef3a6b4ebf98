"""What a provider takes, and what a file is called when it is sent or left out."""

import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from toolcrib._base.text import unaccented

if TYPE_CHECKING:
    from toolcrib._base.results import File

_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
PDF, TEXT, WAV, MP3 = "application/pdf", "text/plain", "audio/wav", "audio/mpeg"
OFFICE = "application/vnd.openxmlformats-officedocument"
_LONGEST_NAME = 100


class Strictness(NamedTuple):
    """What a provider's strict mode takes."""

    keywords: frozenset[str]  # the constraints that it enforces
    formats: frozenset[str]
    all_required: bool = False  # so that optional must be spelt as nullable
    recursion: bool = False
    largest_min_items: int | None = None
    long_enum: tuple[int, int] | None = None  # past this many values, at most so many characters
    plain_literals: bool = False  # no quotation mark or control character in a name or a value
    for_each_tool: Mapping[str, int] = {}  # limits, by the names in `strict.measure`
    for_a_request: Mapping[str, int] = {}


class Deferral(NamedTuple):
    """A provider's own tool search, which loads the entries that are marked `defer_loading`."""

    search_entry: Mapping[str, str]
    search_name: str  # no tool may have this name beside that entry
    never_deferred: frozenset[str] = frozenset()  # names that only a loaded tool may have
    most_deferred: int | None = None
    awaits_search: Callable[[Any], bool] | None = None  # whether a reply asks the host to search


class ImageLimits(NamedTuple):
    """What a provider takes. The defaults are for a surface that does not know the provider."""

    types: tuple[str, ...] = _TYPES
    bytes_each: int = 3_750_000
    bytes_in_all: int = 14_000_000  # leaves room in a request for base64 and for the text
    most: int = 20
    crowd: tuple[int, int] | None = None  # past this many images, none may have a longer side
    animated: bool = False
    with_errors: bool = True


COMMON_IMAGES = ImageLimits()


class FileLimits(NamedTuple):
    """What a provider takes. The defaults are for a surface that does not know the provider."""

    types: tuple[str, ...] = (PDF,)  # without `TEXT`, a text file joins the result's text
    bytes_each: int = 4_500_000
    most: int = 5
    pages: int | None = 100  # of all PDFs together
    as_given: bool = False  # the receiver is a program, which takes any file


COMMON_FILES = FileLimits()


def plain_name(file: "File") -> str:
    """The words of a file's name, without its ending, in characters that every provider takes."""
    stem = re.sub(r"\.\w{1,5}$", "", unaccented((file.name or "")[:_LONGEST_NAME]))
    return " ".join(re.findall(r"[A-Za-z0-9-]+", stem))[:_LONGEST_NAME].strip() or "document"


def pdf_name(file: "File") -> str:
    """A name for OpenAI, which wants one and goes by its ending."""
    return f"{plain_name(file)}.pdf"
