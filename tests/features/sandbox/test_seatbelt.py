"""The text of the profile, which is all that can be tested without a Mac."""

import re

from toolcrib_sandbox.grants import Access, Grant, Grants
from toolcrib_sandbox.seatbelt import profile

GRANTS = Grants(
    [
        Grant("/w/conf/tools.toml", Access.READ),
        Grant("/w", Access.WRITE),
        Grant('/w/") (allow default) .env', Access.NONE),
    ]
)


def test_deeper_rules_come_later_and_no_path_is_in_the_text():
    text, parameters = profile(GRANTS, network=False)
    assert text.startswith("(version 1)\n(deny default)\n")
    assert text.count("(") == text.count(")")
    assert "/w" not in text
    paths = dict(each.removeprefix("-D").split("=", 1) for each in parameters)
    filled = re.sub(r'\(param "(\w+)"\)', lambda found: paths[found[1]], text)
    assert filled.splitlines()[-6:] == [
        "(allow file-read* file-write* (subpath /w))",
        '(deny file-read* file-write* (subpath /w/") (allow default) .env))',
        "(allow file-read* (subpath /w/conf/tools.toml))",
        "(deny file-write* (subpath /w/conf/tools.toml))",
        "(deny file-write-unlink (literal /w))",
        "(deny file-write-unlink (literal /w/conf))",
    ]


def test_the_network_is_allowed_only_when_asked():
    assert "network" not in profile(GRANTS, network=False)[0]
    assert "(allow network-outbound (remote ip)" in profile(GRANTS, network=True)[0]
