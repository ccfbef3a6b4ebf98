"""What `explain` and `diff` say of `[serve]`, beyond its keys: who may sign in, and as whom."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from toolcrib._base.values import KeyPath
from toolcrib._catalog.descriptor import ToolDescriptor
from toolcrib._compile.profiles import narrow
from toolcrib._config.config import Config
from toolcrib._config.layer import toml_key
from toolcrib._config.record import Key
from toolcrib_gateway.keys import SERVE, GroupTable, OidcTable, TokenTable
from toolcrib_review.change import (
    NOT_SHOWN,
    Change,
    Judge,
    allowing,
    compared,
    guard,
    guarded,
    keys_of,
    shown,
    unclear,
)
from toolcrib_review.diff.surroundings import table_changes
from toolcrib_review.provenance import Fact, claim_at, settled, written_at

if TYPE_CHECKING:
    from toolcrib_review.diff.side import Side


def facts(config: Config, tool: ToolDescriptor) -> Iterator[Fact]:
    """Whether each group of `[serve]` has the tool, and whether its members are asked."""
    for name, group in config[SERVE].groups.items():
        keys: KeyPath = ("serve", "groups", name)
        profiles = (config.profiles[each] for each in group.profiles if each in config.profiles)
        inside = any(narrow([tool], each) for each in profiles)
        yield settled(toml_key(keys), [claim_at(config, keys, "in" if inside else "out")])
        if inside and group.auto_approve:
            keys = (*keys, "auto_approve")
            yield settled(toml_key(keys), written_at(config, keys))


def changes(before: Side, after: Side) -> Iterator[Change]:
    configs = before.config, after.config
    old, new = (each[SERVE] for each in configs)
    needs = ("the need for a token" if t.tokens or t.oidc.issuer else None for t in (old, new))
    yield from compared("serve.tokens", next(needs), next(needs), guard, str)
    if bool(old.oidc.issuer) == bool(new.oidc.issuer):
        yield from table_changes(configs, ("serve", "oidc"), old.oidc, new.oidc)
    elif new.oidc.issuer:
        yield Change("looser", "serve.oidc", None, _whole(new.oidc))
    else:
        yield Change("tighter", "serve.oidc", _whole(old.oidc), None)
    for name in keys_of(old.groups, new.groups):
        was, now = ("empty" if name in each.groups else None for each in (old, new))
        if all(each.groups.get(name, GroupTable()) == GroupTable() for each in (old, new)):
            yield from compared(toml_key(("serve", "groups", name)), was, now, unclear, str)
    for name in keys_of(old.tokens, new.tokens):
        yield from _token(("serve", "tokens", name), old.tokens.get(name), new.tokens.get(name))


def _whole(table: OidcTable) -> str:
    secret = {name for name in table if not isinstance(k := table._field(name), Key) or k.is_secret}
    return shown(table._asdict() | dict.fromkeys(secret, NOT_SHOWN))


def _token(keys: KeyPath, old: TokenTable | None, new: TokenTable | None) -> Iterator[Change]:
    groups = toml_key((*keys, "groups"))
    if old is not None and new is not None:
        yield from compared(toml_key((*keys, "token")), old.token, new.token, unclear, guarded)
        # Between a profile and groups, only the tools that it gains or loses tell the direction.
        swapped = (old.groups is None) != (new.groups is None) and (old.profile or new.profile)
        profile = toml_key((*keys, "profile"))
        yield from compared(profile, old.profile, new.profile, unclear if swapped else guard)
        # Its first groups narrow what it sees, but may also let it approve.
        has_both = old.groups is not None and new.groups is not None
        judge: Judge = allowing if has_both else unclear if swapped or new.groups else guard
        yield from compared(groups, old.groups, new.groups, judge)
    elif new is not None:
        yield Change("looser", toml_key(keys), None, guarded(new.token))
        yield from compared(groups, None, new.groups or None, lambda *_: "looser")
    elif old is not None:
        yield Change("tighter", toml_key(keys), guarded(old.token), None)
        return
    before, after = ({} if each is None else each.state for each in (old, new))
    for key in keys_of(before, after):
        label = toml_key((*keys, "state", key))
        yield from compared(label, before.get(key), after.get(key), unclear, lambda _: NOT_SHOWN)
