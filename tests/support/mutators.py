"""Ways to damage bytes and nested values. Each takes a `random.Random`, and uses nothing else."""

import json
import re
from copy import deepcopy


class Raw(str):
    """Written into TOML or JSON as it is: what no Python value would be written as."""


TEXTS = [
    *("", " ", "x", "hidden", "Visible", "never", "true", "null", "5", "5.0", "-0", "1e999", "[1]"),
    *("{}", '{"a": 1}', "[", "{0}", "{lock}", "%s", "\\", '"', "'''", "a.b", "a b", "a\nb", "\0"),
    *("\x1b[2J", "\x7f", "\x85", "\u2028", "\u202e", "\ufeff", "é", "İ", "ß", "树", "😀", "٣", "²"),
    *("x" * 300, "é" * 5000, "9" * 5000, "type", "properties", "$ref", "self", "__class__"),
]
PATTERNS = ["*", "**", "?", "[", "]", "[]", "[!]", "[z-a]", "[a-", "[[:alpha:]]", "[a&&b]", "[\\]"]
PATTERNS += ["*_*", "f*", "debug_*", "[!f]*", "*a" * 40 + "b", "?" * 500, "[a]" * 300, "(", "a|b"]
REFERENCES = ["${FUZZ_SET}", "${FUZZ_UNSET}", "${FUZZ_UNSET:-5}", "${FUZZ_UNSET:-}", "${FUZZ_FILE}"]
REFERENCES += ["${", "${}", "${1}", "$${FUZZ_SET}", "$$${", "${A:-${B}}", "${Aé}", "${A:-" * 50]
NUMBERS = [0, 1, -1, 2, 7, 0.5, -0.0, 5.0, 1e-320, 1e308, 2**31, 2**63, -(2**63) - 1, 10**400]
NOT_FINITE = [float("inf"), float("-inf"), float("nan")]
SURROGATES = ["\ud800", "a\udfffb"]

_SPLINTERS = [b"\0", b"\r", b"\n", b"\r\n", b"\t", b"\xef\xbb\xbf", b"\xff", b"\xc3", b"\x1a", b"#"]
_SPLINTERS += [b"\xed\xa0\x80", b"\\ud800", b"\\u0000", b"\\", b'"', b'"""', b"'", b"=", b".", b","]
_SPLINTERS += [b"[", b"]", b"[[", b"{", b"}", b"<<<<<<< HEAD\n", b"\xc2\xa0", b"\xe2\x80\xa8", b" "]
_ENCODINGS = ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "cp1252"]


def damaged_bytes(random, data):
    for _ in range(random.choice((1, 1, 1, 2, 5))):
        data = random.choice(_BYTE_STEPS)(random, data, random.randrange(len(data) + 1))
    return data


def _flip(random, data, at):
    flipped = bytes(byte ^ 1 << random.randrange(8) for byte in data[at : at + 1])
    return data[:at] + flipped + data[at + 1 :]


def _lines(random, data, at):
    lines = data.split(b"\n")
    line = random.choice(lines) if at % 3 == 0 else lines.pop(random.randrange(len(lines)))
    if at % 3 != 1:
        lines.insert(random.randrange(len(lines) + 1), line)
    return b"\n".join(lines)


def _encode(random, data, at):
    return data.decode(errors="replace").encode(random.choice(_ENCODINGS), "replace")


_BYTE_STEPS = [
    *(_flip, _flip, _lines, _lines, _encode),
    lambda random, data, at: data[:at],
    lambda random, data, at: data[:at] + data[at + random.randint(1, 20) :],
    lambda random, data, at: data[:at] + random.choice(_SPLINTERS) + data[at:],
    lambda random, data, at: data.replace(b"\n", random.choice((b"\r\n", b"\r", b"\n\n"))),
]


def nested(levels, wrap, value):
    for _ in range(levels):
        value = wrap(value)
    return value


def odd_value(random, scalars, level=0):
    """One of `scalars`, or lists and objects of them."""
    kind = random.random()
    if kind < 0.7 or level > 2:
        return deepcopy(random.choice(random.choice(scalars)))
    if kind < 0.72:
        wrap = random.choice((lambda inner: [inner], lambda inner: {"a": inner}))
        return nested(random.choice((30, 62, 66, 150)), wrap, 1)
    items = [odd_value(random, scalars, level + 1) for _ in range(random.randrange(3))]
    return items if kind < 0.86 else {random.choice(TEXTS): item for item in items}


def places(value, path=()):
    """The path of everything inside a nested value."""
    if isinstance(value, dict | list) and len(path) < 12:
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from places(value[key], (*path, key))


def at(value, path):
    for key in path:
        value = value[key]
    return value


REMOVED = object()


def replaced(value, path, new):
    """A copy of `value` with `new` at `path`, or with nothing there if `new` is `REMOVED`."""
    copy = value.copy()
    if len(path) > 1:
        copy[path[0]] = replaced(value[path[0]], path[1:], new)
    elif new is REMOVED:
        del copy[path[0]]
    else:
        copy[path[0]] = new
    return copy


def damaged_tree(random, value, scalars, keys=TEXTS):
    """A copy with a few members replaced, removed, renamed, added, wrapped or transplanted."""
    for _ in range(random.choice((1, 1, 1, 2, 3))):
        every = list(places(value))
        if not every:
            break
        path, step = random.choice(every), random.randrange(8)
        old, parent = at(value, path), at(value, path[:-1])
        if step == 0:
            value = replaced(value, path, REMOVED)
        elif step == 1:
            value = replaced(value, path, at(value, random.choice(every)))
        elif step == 2:
            value = replaced(value, path, random.choice(([old], [old, old], {"a": old})))
        elif step == 3 and isinstance(parent, dict):
            value = replaced(replaced(value, path, REMOVED), (*path[:-1], random.choice(keys)), old)
        elif step == 4 and isinstance(parent, dict):
            value = replaced(value, (*path[:-1], random.choice(keys)), odd_value(random, scalars))
        else:
            value = replaced(value, path, odd_value(random, scalars))
    return value


def as_json(value):
    if isinstance(value, dict):
        members = (f"{json.dumps(key)}: {as_json(item)}" for key, item in value.items())
        return "{" + ", ".join(members) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(as_json, value)) + "]"
    return str(value) if isinstance(value, Raw) else json.dumps(value)


def as_toml(random, table, path=()):
    """Each table is written with a header, with dotted keys or inline, by chance."""
    lines, later = [], []
    for key, value in table.items():
        style = random.randrange(4) if isinstance(value, dict) and value and len(path) < 8 else 0
        if style == 0:
            lines.append(f"{_key(key)} = {_inline(value)}\n")
        elif style == 1:
            lines += (f"{_key(key)}.{_key(k)} = {_inline(v)}\n" for k, v in value.items())
        else:
            header = ".".join(map(_key, (*path, key)))
            later.append(f"\n[{header}]  # [a] = 1\n{as_toml(random, value, (*path, key))}")
    return "".join(lines + later)


def _key(key):
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _inline(key)


def _inline(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_key(k)} = {_inline(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_inline, value)) + "]"
    if isinstance(value, Raw | float):
        return str(value)
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
