/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Whether a locked guest may send a frame. docs/security.md gives the rules.
 *
 * They work on plain data, and are compiled unchanged into the user-space tests.
 */
#ifndef XENIO_LOCK_RULES_H
#define XENIO_LOCK_RULES_H

#include "ipv4.h"
#include "ipv6.h"

static __always_inline bool check_frame(struct frame *frame)
{
	const struct ethhdr *eth = peek(frame, 0, sizeof(*eth));

	if (!eth || !own_mac(eth->h_source))
		return false;

	switch (eth->h_proto) {
	case bpf_htons(ETH_P_IP):
		return check_ipv4(frame);
	case bpf_htons(ETH_P_IPV6):
		return check_ipv6(frame);
	case bpf_htons(ETH_P_ARP):
	case bpf_htons(ETH_P_RARP):
		return check_arp(frame, eth->h_proto == bpf_htons(ETH_P_RARP));
	default:
		return false;
	}
}

#endif
