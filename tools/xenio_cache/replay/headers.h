/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A frame's headers: Ethernet and VLAN tags, IPv4 or IPv6, TCP or UDP.
 */
#ifndef REPLAY_HEADERS_H
#define REPLAY_HEADERS_H

#include <stdbool.h>
#include <stdint.h>

struct headers {
    unsigned bytes;             /* of those that are known */
    bool is_tcp;                /* and the next two are set */
    uint32_t source_address;    /* of an IPv6 address, the last 32 bits */
    uint16_t source_port;
};

struct headers headers_parse(const uint8_t *frame, unsigned bytes);

#endif
