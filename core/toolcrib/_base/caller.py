"""Who is calling."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any

from toolcrib._base.frozen import FrozenJson
from toolcrib._base.values import NotJson, OverLimit, PlainCopier, path_text


@dataclass(frozen=True, init=False)
class Caller:
    """The person or program that a call is made for, as the host has identified them.

    Args:
        id: Their name in events and the audit log, such as an email address.
        groups: The groups that they belong to.
        claims: Anything else that is known of them, as JSON.
    """

    id: str
    groups: tuple[str, ...]
    _claims: FrozenJson = field(repr=False)

    def __init__(
        self, id: str, groups: Iterable[str] = (), claims: Mapping[str, Any] = MappingProxyType({})
    ) -> None:
        if not isinstance(id, str):
            raise TypeError(f"a caller's id must be text, not {type(id).__name__}")
        if not id:
            raise ValueError("a caller's id is empty; for an unknown caller, use None")
        names = tuple(groups)
        if isinstance(groups, str) or not all(isinstance(each, str) for each in names):
            raise TypeError(f"a caller's groups must be a list of names, not {groups!r:.80}")
        object.__setattr__(self, "id", id)
        object.__setattr__(self, "groups", names)
        object.__setattr__(self, "_claims", _frozen(claims))

    @property
    def claims(self) -> dict[str, Any]:
        """A new copy of the claims, so changing it changes nothing in the caller."""
        claims: dict[str, Any] = self._claims.thaw()
        return claims


def _frozen(claims: Mapping[str, Any]) -> FrozenJson:
    if not isinstance(claims, Mapping):
        raise TypeError(f"a caller's claims must be a mapping, not {type(claims).__name__}")
    try:
        # With their keys in order, equal claims freeze to equal bytes.
        return FrozenJson(json.loads(json.dumps(PlainCopier().copy(claims), sort_keys=True)))
    except NotJson as error:
        where = path_text(("claims", *error.path))
        raise TypeError(f"a caller's claims must be JSON; {where}: {error.reason}") from None
    except OverLimit as error:
        raise ValueError(f"a caller's claims are {error}") from None
