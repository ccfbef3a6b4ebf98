"""The only connections here are to a server of the test's own. All else is the decision alone."""

import socket

import pytest
from pydantic import ValidationError

from toolcrib import ToolError
from toolcrib.network import NetworkPolicy

PUBLIC = "93.184.216.34"


def refusal(check, *arguments):
    try:
        check(*arguments)
    except ToolError as error:
        return error.reason
    return None


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.169.254"),
        *("100.64.0.1", "224.0.0.1", "255.255.255.255", "::1", "::", "fe80::1%eth0", "fd00::1"),
        *("::ffff:10.0.0.1", "64:ff9b::7f00:1", "2002:a00:1::", "::127.0.0.1", "fec0::1"),
    ],
)
def test_a_name_that_resolves_to_a_private_address_is_refused(address):
    assert "private_hosts" in refusal(NetworkPolicy().check_address, "example.com", 80, address)
    allowing = NetworkPolicy(
        allowed_hosts=["example.com"], private_hosts=["localhost", "10.0.0.0/8"]
    )
    assert refusal(allowing.check_address, "example.com", 80, address)


@pytest.mark.parametrize(
    "url",
    [
        *("http://2130706433/", "http://0x7f.1/", "http://127.1/", "http://[::ffff:7f00:1]/"),
        *(
            "file:///etc/passwd",
            "ftp://example.com/",
            "example.com",
            "http://a@10.0.0.1/",
            "http://[",
            "http://%5b/",
        ),
    ],
)
def test_a_url_can_be_refused_by_itself(url):
    assert refusal(NetworkPolicy().check_url, url)


def test_allowed_and_denied_hosts():
    policy = NetworkPolicy(
        allowed_hosts=["example.com", "bücher.example:443"],
        denied_hosts=["ads.example.com", "8.8.8.0/24"],
    )
    for url in ("http://example.com", "https://a.EXAMPLE.com./x", "https://xn--bcher-kva.example"):
        assert refusal(policy.check_url, url) is None
    for url in ("http://badexample.com", "http://example.com.evil.test", "http://bücher.example"):
        assert "allowed_hosts" in refusal(policy.check_url, url)
    assert "denied_hosts" in refusal(policy.check_url, "http://x.ads.example.com.")
    assert refusal(policy.check_address, "example.com", 80, PUBLIC) is None
    assert "denied_hosts" in refusal(policy.check_address, "example.com", 80, "8.8.8.8")
    assert "allowed_hosts" in refusal(NetworkPolicy(allowed_hosts=[]).check_url, f"http://{PUBLIC}")


def test_a_private_host_is_listed_by_its_own_name_or_address():
    policy = NetworkPolicy(private_hosts=["wiki.corp", "10.0.0.0/24"])
    assert refusal(policy.check_address, "wiki.corp", 80, "10.9.9.9") is None
    assert refusal(policy.check_url, "http://10.0.0.7:81") is None
    assert refusal(policy.check_address, "x.wiki.corp", 80, "10.9.9.9")
    assert refusal(policy.check_address, "wiki.corp", 80, "169.254.169.254")


@pytest.mark.parametrize("entry", ["https://example.com", "a b", "", "*", "example.com/x"])
def test_an_entry_that_would_match_nothing_is_an_error(entry):
    with pytest.raises(ValidationError, match="is no host"):
        NetworkPolicy(denied_hosts=[entry])


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"])
def test_connect_reaches_loopback_only_where_it_is_listed(host):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        for entries in ([], [f"localhost:{port + 1}"]):
            assert refusal(NetworkPolicy(private_hosts=entries).connect, host, port)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
        for settings in (
            {"private_hosts": ["localhost"]},
            {"allowed_hosts": [f"127.0.0.1:{port}"]},
        ):
            with NetworkPolicy(**settings).connect(host, port, 5) as connection:
                assert connection.getpeername() == ("127.0.0.1", port)


def test_a_wide_allowed_network_opens_no_private_address():
    policy = NetworkPolicy(allowed_hosts=["0.0.0.0/0", "10.0.0.0/8"])
    assert refusal(policy.check_url, f"http://{PUBLIC}") is None
    for address in ("169.254.169.254", "127.0.0.1", "10.0.0.1"):
        assert "private_hosts" in refusal(policy.check_url, f"http://{address}")


@pytest.mark.parametrize(
    ("entry", "url"),
    [("faß.example", "http://xn--fa-hia.example"), (f"::ffff:{PUBLIC}", f"http://{PUBLIC}")],
)
def test_a_denied_host_is_denied_in_its_other_spelling(entry, url):
    assert "denied_hosts" in refusal(NetworkPolicy(denied_hosts=[entry]).check_url, url)
