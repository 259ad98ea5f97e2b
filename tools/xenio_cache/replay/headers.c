// SPDX-License-Identifier: GPL-2.0-only
#include <net/ethernet.h>
#include <netinet/in.h>

#include "headers.h"

enum { VLAN_BYTES = 4, IPV4_BYTES = 20, IPV6_BYTES = 40, TCP_BYTES = 20, UDP_BYTES = 8 };

#define FRAGMENT_OFFSET 0x1fff

static uint32_t big_endian(const uint8_t *at, unsigned bytes)
{
    uint32_t value = 0;

    while (bytes--) {
        value = value << 8 | *at++;
    }
    return value;
}

struct headers headers_parse(const uint8_t *frame, unsigned bytes)
{
    struct headers found = { .bytes = ETH_HLEN };
    unsigned type = 0, protocol = IPPROTO_NONE;
    const uint8_t *next;

    for (; found.bytes <= bytes; found.bytes += VLAN_BYTES) {
        type = big_endian(frame + found.bytes - 2, 2);
        if (type != ETH_P_8021Q && type != ETH_P_8021AD) {
            break;
        }
    }
    next = frame + found.bytes;
    if (type == ETH_P_IP && found.bytes + IPV4_BYTES <= bytes) {
        /* Only the first fragment has the next header. */
        protocol = big_endian(next + 6, 2) & FRAGMENT_OFFSET ? IPPROTO_NONE : next[9];
        found.source_address = big_endian(next + 12, 4);
        found.bytes += (next[0] & 0xf) * 4;
    } else if (type == ETH_P_IPV6 && found.bytes + IPV6_BYTES <= bytes) {
        protocol = next[6];
        found.source_address = big_endian(next + 20, 4);
        found.bytes += IPV6_BYTES;
    }
    if (protocol == IPPROTO_TCP && found.bytes + TCP_BYTES <= bytes) {
        next = frame + found.bytes;
        found.is_tcp = true;
        found.source_port = big_endian(next, 2);
        found.bytes += (next[12] >> 4) * 4;
    } else if (protocol == IPPROTO_UDP) {
        found.bytes += UDP_BYTES;
    }
    return found;
}
