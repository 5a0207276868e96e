"""The rule alone: nothing here opens a connection."""

import pytest
from pydantic import ValidationError

from mandiscan.network.addresses import may_connect, may_reach
from mandiscan.runtime.settings import Settings


def allowed(text):
    return Settings(allowed_addresses=text).allowed_addresses


def test_by_default_only_the_operators_clinic_reaches_anything():
    assert may_reach([], "default", "10.0.0.1", 104)
    assert not may_reach([], "north", "10.0.0.1", 104)
    assert not may_connect([], "north")
    assert not may_connect(allowed("10.0.0.0/8=south"), "north")


@pytest.mark.parametrize(
    ("clinic", "address", "port", "reaches"),
    [
        ("north", "10.1.0.7", 80, True),
        ("north", "::ffff:10.1.0.7", 80, True),
        ("north", "10.1.1.7", 80, False),
        ("south", "10.1.0.7", 80, False),
        ("south", "10.2.0.5", 104, True),
        ("south", "10.2.0.5", 6379, False),
        ("south", "fd00::5", 2575, True),
        ("south", "fd00::5", 80, False),
        ("north", "fd01::1", 80, True),
    ],
)
def test_a_rule_holds_for_its_network_port_and_clinic(clinic, address, port, reaches):
    rules = allowed("10.1.0.0/24=north, 10.2.0.5:104, [fd00::/64]:2575 = south, fd01::1")
    assert may_reach(rules, clinic, address, port) is reaches


@pytest.mark.parametrize(
    "address",
    "127.0.0.1 0.0.0.0 10.0.0.1 172.17.0.1 192.168.1.1 100.64.0.1 169.254.0.1 224.0.0.1 :: ::1 fe80::1 "  # noqa: SIM905
    "fd00::1 fec0::1 ff0e::1 ::ffff:127.0.0.1 64:ff9b::a00:1 2002:a00:1::1".split(),
)
def test_public_leaves_out_every_way_to_write_an_inner_address(address):
    assert may_reach(allowed("public:443"), "north", "93.184.216.34", 443)
    assert not may_reach(allowed("public:443"), "north", address, 443)


@pytest.mark.parametrize("text", ["pacs.example", "10.0.0.1:0", "10.0.0.1/33", "10.0.0.1=", "10.0.0.1=a b"])
def test_a_mistyped_rule_is_refused(text):
    with pytest.raises(ValidationError):
        allowed(text)
