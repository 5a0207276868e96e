"""The one rule for which addresses a clinic may make the service connect to."""

from collections.abc import Sequence
from ipaddress import IPv4Address, IPv6Address, ip_address

from mandiscan.runtime.settings import DEFAULT_CLINIC, AllowedAddress


def plain_address(text: str) -> IPv4Address | IPv6Address:
    """An IPv4 address as itself, also where a dual-stack socket writes it as IPv6."""
    address = ip_address(text)
    return address.ipv4_mapped or address if isinstance(address, IPv6Address) else address


def may_connect(allowed: Sequence[AllowedAddress], clinic: str) -> bool:
    """Whether the clinic may reach anything. If not, it may not even have a name looked up."""
    return clinic == DEFAULT_CLINIC or any(rule.clinic in (None, clinic) for rule in allowed)


def may_reach(allowed: Sequence[AllowedAddress], clinic: str, address: str, port: int) -> bool:
    """`address` is numeric: a name may point somewhere else each time that it is looked up."""
    plain = plain_address(address)
    return clinic == DEFAULT_CLINIC or any(
        rule.clinic in (None, clinic)
        and rule.port in (None, port)
        and (_is_public(plain) if rule.network == "public" else plain in rule.network)
        for rule in allowed
    )


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    # 6to4 and NAT64 (which is reserved space) carry an IPv4 address inside, and that may be a private one.
    if isinstance(address, IPv6Address) and (address.sixtofour or address.is_site_local):
        return False
    return address.is_global and not (address.is_multicast or address.is_reserved)
