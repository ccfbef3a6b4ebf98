"""What counts as a credential, and how one is found in text, however it is spelt there."""

from __future__ import annotations

import os
import re
import sys
from base64 import b64decode
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from toolcrib._base.values import KeyPath

MARK = "[redacted]"

_CREDENTIAL_WORD = (
    r"(api|access|secret|private|auth|app|license|master)?keys?|(db|pg|user|admin|root|ssh)?pass"
    r"|\w*(token|secret|passw(or)?d|pwd|passphrase|passcode|credential)s?"
    r"|pw|pin|pincode|otp|pat|jwt|auth|authorization|bearer|creds|cookies?|sig|signature"
)
# With one of these first or last, a name is about a credential and does not hold one.
_FIRST_WORDS = r"no|use|skip|enable|disable|max|min"
_LAST_WORDS = (
    r"mode|type|method|scheme|provider|enabled|file|path|dir|url|endpoint|host|port|limit|ttl"
)
# Beside a credential's word, these name what goes with one, or another kind of key or token.
_HARMLESS = (
    r".* (ids?|user|username|login|email|name|header|prefix|region|domain|scopes?|audience|issuer"
    r"|uri|env|var|tenant|account|project|version)"
    r"|(.* )?(public|publishable|project|space|issue|sort|partition|cache|idempotency|state|user"
    r"|tenant|object|id or|repo|repository|team|board|component|flag|foreign|row) keys?"
    r"|(.* )?(page|next|continuation|pagination|sync) tokens?|(.* )?(e?mail) signature"
)
_FIELD_OR_FILE = r"[a-z]{1,10}[_.][a-z]{1,10}|([\w.-]+/)+[\w.-]+\.[a-z]{2,7}"
SCHEME = r"(?i:bearer|basic|token|apikey|bot) +"
_URL_LOGIN = r"""://([^:/?#\s"']*)(?::([^/?#\s"]*))?@"""
_NAME = r"""(?<![\w.-])([\w.-]{1,80})(?:\\*["'])?[ \t]{0,8}[=:][ \t]{0,8}"""
_VALUE = rf"""(?="([^"]+)"|'([^']+)'|((?:{SCHEME})?[^\s&;,"']+))"""
_BASIC = r"(?<=[Bb]asic )[A-Za-z0-9+](?:[A-Za-z0-9+]|\\*/){3,}=*"
_ESCAPES = {"\n": r"\\+n", "\r": r"\\+r", "\t": r"\\+t", " ": r"\+", "&": "&amp;"}


def _words(name: str) -> list[str]:
    return [each.lower() for each in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


@lru_cache(maxsize=1024)
def names_credential(name: str) -> bool:
    """Whether a variable, header, flag or key of this name may hold a credential."""
    words = _words(name)
    return (
        any(re.fullmatch(_CREDENTIAL_WORD, each) for each in words)
        and not re.fullmatch(_FIRST_WORDS, words[0])
        and not re.fullmatch(_LAST_WORDS, words[-1])
    )


def is_credential(name: str, value: str) -> bool:
    """Whether this name's value is one, and no user's id, sort key or file that holds one."""
    if not names_credential(name) or _is_harmless(name):
        return False
    words = _words(name)
    if not re.fullmatch(_CREDENTIAL_WORD, words[-1]):  # API_KEY_PROD, but not KEY_COLUMN
        return bool(re.fullmatch(r"(?=.*\d)(?!.*://)\S{16,}", value))
    if words in (["key"], ["primary", "key"]) and re.fullmatch(_FIELD_OR_FILE, value):
        return False
    if re.fullmatch(r"[\w~./-]+\.(json|pem|key|p8|p12|pfx|ya?ml)", value):
        return False  # the file that holds one
    return not (value.startswith(("/", "~/", "./")) and os.path.exists(os.path.expanduser(value)))


def _is_harmless(name: str) -> bool:
    return bool(re.fullmatch(_HARMLESS, " ".join(_words(name))))


def is_ordinary(value: str) -> bool:
    """Whether it occurs by chance in other text: a word, a short number, or a few characters."""
    return bool(re.fullmatch(r"[A-Z]?[a-z]{1,12}|[A-Z]{1,12}|\d{1,7}|.{1,5}", value))


def credentials_in(text: str, name: str = "") -> Iterator[str]:
    """The value if its name says so, and else its URLs' passwords and what it assigns to one."""
    if name and is_credential(name, text):
        yield text
    if "webhook" in name.lower():  # its token is a part of its path
        yield from re.findall(r"(?<=[^/]/)(?=[\w-]*[A-Z\d])(?!\d+\b)[\w-]{20,}", text)
    for user, password in re.findall(_URL_LOGIN, text) if "@" in text else ():
        if password or len(user) >= 20:  # a token may stand in the user's place
            yield from (password or user, unquote(password or user))
    for key, *values in re.findall(_NAME + _VALUE, text) if "=" in text or ":" in text else ():
        value = "".join(values)
        if is_credential(key, value) and not re.match(r"[$<{%/]|.*[({]", value):  # a placeholder
            yield from (value, unquote(value))


class Written(NamedTuple):
    """Where a configuration may have credentials."""

    values: list[tuple[str, str]]  # text as it is written, after the name that it goes by
    headers: dict[str, str]  # by its key in the state, each header that is named as a credential


def written_in(texts: Iterable[tuple[KeyPath, str]]) -> Written:
    written, before = Written([], {}), ""
    for path, text in texts:
        match path:
            case ("serve", "state_from_headers", str(key)) if names_credential(text):
                written.headers[key] = text
            case ("serve", "notify", _):
                written.values.append(("secret", text))
            case ("catalog", "store") | ("serve", "tokens", _, "token" | "state", *_):
                written.values.append((str(path[-1]), text))
            case ("plugins", _, "settings", *inner) | ("plugins", _, "tools", _, "pin", *inner):
                written.values.append((_name_at(tuple(inner), before), text))
        before = text
    return written


def _name_at(path: KeyPath, before: str) -> str:
    """A value goes by its key, or in a command by the flag before it."""
    keys = [key for key in path if isinstance(key, str)]
    if not keys or any("state" in _words(key) for key in keys[:-1]):
        return ""  # a table about the state holds the names of its keys
    if isinstance(path[-1], int) and re.fullmatch(r"--?[\w-]+", before):
        return before
    in_auth = f"auth {keys[-1]}"  # there a key may be any name, such as that of a scheme
    if keys[-2:-1] == ["auth"] and names_credential(in_auth) and not _is_harmless(in_auth):
        return "auth"
    return keys[-1]


def secret_values(value: object, depth: int = 10) -> Iterator[str]:
    """The text of each `SecretStr` in a plugin's settings."""
    if reveal := getattr(type(value), "get_secret_value", None):
        if isinstance(text := reveal(value), str):
            yield text
        return
    pydantic = sys.modules.get("pydantic.main")
    if pydantic and isinstance(value, pydantic.BaseModel):
        value = vars(value)
    if isinstance(value, Mapping):
        value = list(value.values())
    if depth and isinstance(value, list | tuple | set | frozenset):
        for each in value:
            yield from secret_values(each, depth - 1)


class Credentials:
    """Some credentials. Text that has none costs one substring search for each."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        parts = (part for each in values for part in _parts(each.strip()))
        self._clues = {part: _clue(part) for part in parts if part}

    def __bool__(self) -> bool:
        return bool(self._clues)

    def __or__(self, other: Credentials) -> Credentials:
        both = Credentials()
        both._clues = self._clues | other._clues
        return both

    def clues(self) -> set[str]:
        """`hide` changes no text that has none of these."""
        return {*self._clues.values(), "asic "}

    def may_be_in(self, text: str) -> bool:
        clues = self._clues.values()
        return bool(clues) and ("asic " in text or any(map(text.__contains__, clues)))

    def hide(self, text: str) -> str:
        if not self.may_be_in(text):
            return text
        text = re.sub(_BASIC, self._basic, text)
        for value in sorted(self._clues, key=lambda each: (-len(each), each)):
            if self._clues[value] in text:
                pattern = "".join(map(_spellings, value))
                if is_ordinary(value):
                    text = re.sub(rf"{pattern}(?![\w-])", _in_its_place, text)
                else:
                    text = re.sub(pattern, MARK, text)
        return text

    def _basic(self, found: re.Match[str]) -> str:
        return MARK if self._clues.keys() & _login(found[0]) else found[0]


def _clue(value: str) -> str:
    """Its longest run of letters and digits, which no encoding changes."""
    return str(max(re.findall("[A-Za-z0-9]+", value), key=len, default=""))


def _parts(value: str) -> Iterator[str]:
    """The credential without its scheme, and the parts of it that are one by themselves."""
    if scheme := re.match(SCHEME, value):
        value = value[scheme.end() :]
        if scheme[0].lower().startswith("basic"):
            user, password = _login(value)
            yield user if len(user) >= 20 and len(password) < 6 else password
    yield value
    yield from credentials_in(value)
    yield from re.findall(r"(?:^|; *)[\w.-]+=([^;\s=][^;\s]{15,})", value)  # cookies


def _login(basic: str) -> tuple[str, str]:
    with suppress(ValueError):
        user, colon, password = b64decode(basic + "==").decode().partition(":")
        if colon:
            return user, password
    return "", ""


def _spellings(character: str) -> str:
    """A pattern for the character as it is, and as URLs, JSON and `repr` write it."""
    if character.isascii() and character.isalnum():
        return character
    in_url = "".join(f"%(?:25)?{byte:02x}" for byte in character.encode(errors="replace"))
    units = character.encode("utf-16-be", "replace").hex(" ", 2).split()
    in_json = "".join(rf"\\{{1,8}}u{unit}" for unit in units)
    plain = r"\\{0,8}" * (character in "/\"'\\") + re.escape(character)
    return f"(?:(?i:{in_url}|{in_json})|{_ESCAPES.get(character, plain)}|{plain})"


def _in_its_place(found: re.Match[str]) -> str:
    """An ordinary word is a credential only as a URL's password, or after a credential's name."""
    text, start = found.string, found.start()
    before = text[max(start - 120, 0) : start].rpartition(",")[2]
    if re.search(r"(?i)(:|%3A)\Z", before) and text.startswith(("@", "%40"), found.end()):
        return MARK
    if re.search(r"Bearer \Z", before):
        return MARK
    named = re.search(rf"""(?:{_NAME}|(--[\w-]+) )(\\*["'])?(?:{SCHEME})?\Z""", before)
    if named and is_credential(named[1] or named[2], found[0]):
        is_json_number = found[0].isdigit() and re.search(r'":\s*\Z', before)
        return f'"{MARK}"' if is_json_number else MARK
    return found[0]


def without_credentials(text: str) -> str:
    """An unexpected exception's text, which may quote what a tool read for itself."""
    found = (each for name, value in os.environ.items() for each in credentials_in(value, name))
    text = re.sub(r"""(://[^:/?#\s"']*:)[^/?#\s"]+@""", rf"\1{MARK}@", text)
    # Some clients quote only the path of a URL.
    text = re.sub(r"""(?<=[\w/])\?[\w.%\[\]-]+=[^\s"'<>]*""", _without_values, text)
    return Credentials(found).hide(text)


def _without_values(query: re.Match[str]) -> str:
    return re.sub(r"=(?!\$\{\w+\}(?:&|$))[^&]+", f"={MARK}", query[0])
