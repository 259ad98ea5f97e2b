"""A vif's mac= and ip=, as the filter's `struct allowed` in dom0-kernel/lock/frame.h."""

import struct
from ipaddress import IPv4Network, IPv6Network, collapse_addresses, ip_interface

from .. import XenioError

MAX_NETWORKS = 256
LAYOUT = struct.Struct(f"=6sHH2x{MAX_NETWORKS * 8}s{MAX_NETWORKS * 32}s")
EXAMPLE = "as in ip=192.0.2.10 2001:db8::/64"


def _network(word: str) -> IPv4Network | IPv6Network:
    try:
        interface = ip_interface(word)
    except ValueError:
        raise XenioError(
            f"{word!r} in ip= is not an address or a network; put spaces between them, {EXAMPLE}"
        ) from None
    address, network = interface.ip, interface.network
    # It is how a guest's own address is written, and would give the guest all its neighbours'.
    if int(address) != int(network.network_address):
        raise XenioError(
            f"{word} in ip= could mean two things; write {address} for that address alone, "
            f"or {network} for the whole network"
        )
    if network.is_multicast or not int(address):
        raise XenioError(f"{word} in ip= is no address that a guest can have")
    return network


def _link_local(mac: bytes) -> IPv6Network:
    """By modified EUI-64, as in RFC 4291."""
    identifier = bytes([mac[0] ^ 2]) + mac[1:3] + b"\xff\xfe" + mac[3:]
    return IPv6Network(b"\xfe\x80" + bytes(6) + identifier)


def _entries(networks: list[IPv4Network] | list[IPv6Network]) -> bytes:
    if len(networks) > MAX_NETWORKS:
        raise XenioError(
            f"the vif has {len(networks)} IPv{networks[0].version} addresses or networks, and a "
            f"lock holds {MAX_NETWORKS}; give it larger networks"
        )
    return b"".join(each.network_address.packed + each.netmask.packed for each in networks)


def pack(mac: str, ip: str) -> bytes:
    """`mac` is as libxl writes it."""
    octets = bytes.fromhex(mac.replace(":", ""))
    if octets[0] & 1:
        raise XenioError(f"mac={mac} is a multicast address")
    if not (networks := [_network(word) for word in ip.split()]):
        raise XenioError(f"its vif line has no ip=; give the guest's addresses, {EXAMPLE}")
    networks.append(_link_local(octets))
    ipv4 = list(collapse_addresses(each for each in networks if isinstance(each, IPv4Network)))
    ipv6 = list(collapse_addresses(each for each in networks if isinstance(each, IPv6Network)))
    return LAYOUT.pack(octets, len(ipv4), len(ipv6), _entries(ipv4), _entries(ipv6))
