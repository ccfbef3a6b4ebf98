"""The plugins that are installed, read from their metadata. Nothing is imported."""

import re
from typing import NamedTuple

from toolcrib._base.errors import describe

AUTOMATIC = "toolcrib"
OPT_IN = "toolcrib.opt_in"


class Installed(NamedTuple):
    name: str
    target: str  # `module` or `module:object`
    opt_in: bool
    distribution: str
    version: str

    @property
    def release(self) -> str:
        return f"{self.distribution} {self.version}"


class Discovery(NamedTuple):
    plugins: dict[str, list[Installed]]  # by name; more than one is a clash
    problems: list[str]


def normalize_distribution(name: str) -> str:
    """Spell a distribution's name as PEP 503 does: `My_Plugin` as `my-plugin`."""
    return re.sub(r"[-_.]+", "-", name).lower()


def discover() -> Discovery:
    import importlib.metadata

    found = Discovery({}, [])
    seen = set()
    for distribution in importlib.metadata.distributions():
        text = ""
        try:
            text = distribution.read_text("entry_points.txt") or ""
            if AUTOMATIC not in text:
                continue
            points = [p for p in distribution.entry_points if p.group in (AUTOMATIC, OPT_IN)]
            metadata = distribution.metadata if points else None
            name, version = (
                metadata.get_all(key, [""])[0] if metadata else "" for key in ("Name", "Version")
            )
        except Exception as error:
            if f"[{AUTOMATIC}" in text:
                place = getattr(distribution, "_path", "a distribution")
                found.problems.append(f"the metadata of {place} is broken: {describe(error)}")
            continue
        # The first on the path is the one that gets imported. One with no name is a leftover.
        name = normalize_distribution(name or "")
        if not name or name in seen:
            continue
        seen.add(name)
        # Listed in both groups, a plugin is opt-in.
        for point in {p.name: p for p in sorted(points, key=lambda p: p.group)}.values():
            target = point.value.partition("[")[0].replace(" ", "")
            entry = Installed(point.name, target, point.group == OPT_IN, name, version or "0")
            found.plugins.setdefault(point.name, []).append(entry)
    return found
