"""Frames that a locked guest may send, and frames that it may not, for unit and nested tests."""

import struct
from ipaddress import ip_address

MAC, IP4, IP6 = "00:16:3e:00:00:4d", "192.0.2.77", "2001:db8:7::1"
IP = f"{IP4} 198.51.100.8/29 2001:db8:7::/64"
LINK_LOCAL = "fe80::216:3eff:fe00:4d"
OTHER_MAC, OTHER4, OTHER6 = "00:16:3e:00:00:63", "192.0.2.99", "2001:db8:8::1"
ICMP, IGMP, TCP, UDP, ESP, ICMP6 = 1, 2, 6, 17, 50, 58
HOP_BY_HOP, ROUTING, FRAGMENT, AH, OPTIONS = 0, 43, 44, 51, 60
MORE = 0x2000


def mac(text):
    return bytes.fromhex(text.replace(":", ""))


def ip(text):
    return ip_address(text).packed


def ethernet(kind, payload, source=MAC):
    return b"\xff" * 6 + mac(source) + bytes.fromhex(kind) + payload


def tagged(frame, *tags):
    return frame[:12] + bytes.fromhex("".join(tags)) + frame[12:]


def arp(operation, sender=IP4, target=OTHER4, sender_mac=MAC, start="000108000604"):
    body = struct.pack("!H", operation) + mac(sender_mac) + ip(sender) + bytes(6) + ip(target)
    return ethernet("0806", bytes.fromhex(start) + body)


def ipv4(protocol, payload, source=IP4, fragment=0, options=b"", length=None):
    size = 20 + len(options)
    length = size + len(payload) if length is None else length
    head = struct.pack("!BxH2xHBB2x", 0x40 | size // 4, length, fragment, 64, protocol)
    return ethernet("0800", head + ip(source) + ip("203.0.113.1") + options + payload)


def ipv6(protocol, payload, source=IP6, length=None):
    head = struct.pack("!IHBB", 6 << 28, len(payload) if length is None else length, protocol, 255)
    return ethernet("86dd", head + ip(source) + ip("2001:db8:99::1") + payload)


def udp(source, destination, payload=bytes(8)):
    return struct.pack("!4H", source, destination, 8 + len(payload), 0) + payload


def icmp(kind, body=b""):
    return bytes([kind]) + bytes(7) + body


def bootp(operation=1, client="0.0.0.0", relay="0.0.0.0", client_mac=MAC):
    head = bytes([operation, 1, 6, 0]) + bytes(8)
    return head + ip(client) + bytes(8) + ip(relay) + mac(client_mac) + bytes(250)


def option(kind, address=MAC):
    return bytes([kind, 1]) + mac(address)


def extension(following, units=0):
    return bytes([following, units]) + bytes(6 + 8 * units)


def fragment6(following, offset=0):
    return struct.pack("!BxH4x", following, offset | 1)


DATA = udp(4000, 9)
NONCE = bytes([14, 1]) + bytes(6)
ROUTER_ADVERT = icmp(134, bytes(8))

HONEST = {
    "ARP request": arp(1),
    "ARP reply": arp(2),
    "ARP announcement": arp(1, target=IP4),
    "ARP probe": arp(1, sender="0.0.0.0", target=IP4),
    "QEMU's announcement": ethernet(
        "8035", bytes.fromhex("0001080006040003") + (mac(MAC) + bytes(4)) * 2
    ),
    "answer to a router's port": ipv4(UDP, udp(53, 1985)),
    "TCP": ipv4(TCP, bytes(1000)),
    "UDP from its network": ipv4(UDP, DATA, source="198.51.100.15"),
    "UDP with IP options": ipv4(UDP, DATA, options=bytes(40)),
    "ping": ipv4(ICMP, icmp(8)),
    "first fragment": ipv4(UDP, DATA + bytes(1400), fragment=MORE),
    "last fragment": ipv4(UDP, udp(67, 68), fragment=185),
    "IGMP report": ipv4(IGMP, icmp(0x22), options=bytes(4)),
    "IPsec": ipv4(ESP, bytes(40)),
    "DHCP discovery": ipv4(UDP, udp(68, 67, bootp()), source="0.0.0.0"),
    "DHCP renewal": ipv4(UDP, udp(68, 67, bootp(client=IP4))),
    "TCP over IPv6": ipv6(TCP, bytes(1000)),
    "UDP from its prefix": ipv6(UDP, DATA, source="2001:db8:7::ffff:1"),
    "link-local ping": ipv6(ICMP6, icmp(128), source=LINK_LOCAL),
    "packet too big": ipv6(ICMP6, icmp(2, bytes(1200))),
    "extension headers": ipv6(HOP_BY_HOP, extension(OPTIONS) + extension(UDP, 1) + DATA),
    "first IPv6 fragment": ipv6(FRAGMENT, fragment6(UDP) + DATA + bytes(1200)),
    "later IPv6 fragment": ipv6(FRAGMENT, fragment6(ICMP6, 1232) + ROUTER_ADVERT),
    "router solicitation": ipv6(ICMP6, icmp(133, option(1)), source=LINK_LOCAL),
    "neighbour solicitation": ipv6(ICMP6, icmp(135, ip(OTHER6) + option(1))),
    "neighbour advertisement": ipv6(ICMP6, icmp(136, ip(IP6) + option(2))),
    "duplicate address probe": ipv6(ICMP6, icmp(135, ip(LINK_LOCAL) + NONCE), source="::"),
    "MLD report before it": ipv6(HOP_BY_HOP, extension(ICMP6) + icmp(143, bytes(200)), source="::"),
    "DHCPv6 solicitation": ipv6(UDP, udp(546, 547, b"\1" + bytes(90)), source=LINK_LOCAL),
}

FORGED = {
    "MAC": ethernet("0800", HONEST["TCP"][14:], source=OTHER_MAC),
    "another protocol": ethernet("88b5", bytes(50)),
    "spanning tree": ethernet("0026", bytes.fromhex("424203") + bytes(50)),
    "RARP": ethernet("8035", arp(3)[14:]),
    "VLAN tag": tagged(HONEST["TCP"], "8100000a"),
    "priority tag": tagged(ipv4(TCP, bytes(20), source=OTHER4), "81000000"),
    "802.1ad tag": tagged(ipv6(ICMP6, ROUTER_ADVERT), "88a80000"),
    "two tags": tagged(arp(2, sender=OTHER4), "81000000", "81000000"),
    "old QinQ tag": tagged(arp(2, sender=OTHER4), "91000000"),
    "ARP reply's address": arp(2, sender=OTHER4),
    "ARP request's address": arp(1, sender=OTHER4, target=IP4),
    "ARP's MAC": arp(2, sender_mac=OTHER_MAC),
    "ARP probe for another": arp(1, sender="0.0.0.0"),
    "ARP reply from nobody": arp(2, sender="0.0.0.0", target=IP4),
    "ARP with other sizes": arp(2, start="000108000804"),
    "IPv4 source": ipv4(TCP, bytes(20), source=OTHER4),
    "just past its network": ipv4(UDP, DATA, source="198.51.100.16"),
    "no source": ipv4(UDP, DATA, source="0.0.0.0"),
    "TCP with no source": ipv4(TCP, bytes(20), source="0.0.0.0"),
    "fragment's source": ipv4(UDP, DATA, source=OTHER4, fragment=185),
    "fragment with no source": ipv4(UDP, DATA, source="0.0.0.0", fragment=185),
    "IPv6 called IPv4": ethernet("0800", HONEST["TCP over IPv6"][14:]),
    "DHCP offer": ipv4(UDP, udp(67, 68, bootp(2))),
    "DHCP offer from any port": ipv4(UDP, udp(4000, 68, bootp(2))),
    "DHCP offer behind options": ipv4(UDP, udp(67, 68, bootp(2)), options=bytes(40)),
    "DHCP offer in a fragment": ipv4(UDP, udp(67, 68), fragment=MORE),
    "DHCP reply to a relay": ipv4(UDP, udp(68, 67, bootp(2))),
    "DHCP relay": ipv4(UDP, udp(68, 67, bootp(relay=IP4))),
    "DHCP for another's MAC": ipv4(UDP, udp(68, 67, bootp(client_mac=OTHER_MAC)), "0.0.0.0"),
    "DHCP for another's lease": ipv4(UDP, udp(68, 67, bootp(client=OTHER4))),
    "DHCP request in a fragment": ipv4(UDP, udp(68, 67, bootp()), fragment=MORE),
    "header only in the padding": ipv4(UDP, DATA, fragment=MORE, length=20),
    "overlapping fragment": ipv4(UDP, DATA, fragment=1),
    "ICMP redirect": ipv4(ICMP, icmp(5)),
    "ICMP router advertisement": ipv4(ICMP, icmp(9)),
    "IGMP query": ipv4(IGMP, icmp(0x11)),
    "VRRP": ipv4(112, bytes(20)),
    "OSPF": ipv4(89, bytes(20)),
    "HSRP": ipv4(UDP, udp(1985, 1985)),
    "OSPF over IPv6": ipv6(89, bytes(20), source=LINK_LOCAL),
    "RIP over IPv6": ipv6(UDP, udp(521, 521), source=LINK_LOCAL),
    "DHCP with a longer MAC": ipv4(UDP, udp(68, 67, b"\1\1\7" + bootp()[3:])),
    "PIM": ipv4(103, bytes(20)),
    "IPv6 source": ipv6(TCP, bytes(20), source=OTHER6),
    "another link-local source": ipv6(ICMP6, icmp(128), source="fe80::1"),
    "ping with no source": ipv6(ICMP6, icmp(128), source="::"),
    "router advertisement": ipv6(ICMP6, ROUTER_ADVERT, source=LINK_LOCAL),
    "redirect": ipv6(ICMP6, icmp(137, bytes(32)), source=LINK_LOCAL),
    "MLD query": ipv6(HOP_BY_HOP, extension(ICMP6) + icmp(130, bytes(16)), source=LINK_LOCAL),
    "advertisement's target": ipv6(ICMP6, icmp(136, ip(OTHER6) + option(2))),
    "advertisement's MAC": ipv6(ICMP6, icmp(136, ip(IP6) + option(2, OTHER_MAC))),
    "solicitation's MAC": ipv6(ICMP6, icmp(135, ip(OTHER6) + option(1, OTHER_MAC))),
    "router solicitation's MAC": ipv6(ICMP6, icmp(133, option(1, OTHER_MAC))),
    "a second option's MAC": ipv6(ICMP6, icmp(136, ip(IP6) + option(2) + option(2, OTHER_MAC))),
    "an option in mapped bytes": ipv6(ICMP6, icmp(136, ip(IP6) + NONCE * 600 + option(2))[:1400]),
    "an empty option": ipv6(ICMP6, icmp(135, ip(OTHER6) + bytes(8))),
    "probe for another": ipv6(ICMP6, icmp(135, ip(OTHER6)), source="::"),
    "advertisement in a fragment": ipv6(FRAGMENT, fragment6(ICMP6) + icmp(136, ip(IP6))),
    "behind hop-by-hop options": ipv6(HOP_BY_HOP, extension(ICMP6) + ROUTER_ADVERT),
    "behind a routing header": ipv6(ROUTING, extension(ICMP6, 2) + ROUTER_ADVERT),
    "behind AH": ipv6(AH, bytes([ICMP6, 2]) + bytes(14) + ROUTER_ADVERT),
    "behind shim6": ipv6(140, extension(ICMP6) + ROUTER_ADVERT),
    "behind a fragment header": ipv6(FRAGMENT, fragment6(ICMP6) + ROUTER_ADVERT),
    "behind many headers": ipv6(
        OPTIONS, extension(OPTIONS) * 12 + extension(ICMP6) + ROUTER_ADVERT
    ),
    "a header in mapped bytes": ipv6(OPTIONS, extension(ICMP6, 100) + icmp(128)),
    "a header in the next fragment": ipv6(FRAGMENT, fragment6(OPTIONS) + extension(ICMP6)),
    "an IPv6 header in the padding": ipv6(FRAGMENT, fragment6(ICMP6) + icmp(128), length=8),
    "overlapping IPv6 fragment": ipv6(FRAGMENT, fragment6(ICMP6, 8) + ROUTER_ADVERT),
    "DHCPv6 advertisement": ipv6(UDP, udp(547, 546), source=LINK_LOCAL),
    "DHCPv6 behind options": ipv6(OPTIONS, extension(UDP) + udp(4000, 546), source=LINK_LOCAL),
    "DHCPv6 relay": ipv6(UDP, udp(546, 547, bytes([12]) + bytes(40))),
}
