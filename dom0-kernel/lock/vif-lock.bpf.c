// SPDX-License-Identifier: GPL-2.0-only
/*
 * Applies a lock's rules at a port's tc ingress hook. Each port has a copy of
 * its own, whose addresses the verifier knows as constants.
 */

#include <linux/bpf.h>
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "rules.h"

#define CHECKSUM_PARTIAL	3

/* The loader fills it in. */
struct allowed allowed SEC(".rodata");

/* What struct __sk_buff leaves out. libbpf finds each field in the kernel's. */
struct sk_buff {
	__u8	ip_summed:2;
	__u16	csum_start, csum_offset, mac_header;
} __attribute__((preserve_access_index));

extern void *bpf_cast_to_kern_ctx(void *context) __ksym;

static __always_inline __u32 pending_checksum(struct __sk_buff *context)
{
	const struct sk_buff *skb = bpf_cast_to_kern_ctx(context);

	if (BPF_CORE_READ_BITFIELD(skb, ip_summed) != CHECKSUM_PARTIAL)
		return NO_CHECKSUM;

	return skb->csum_start + skb->csum_offset - skb->mac_header;
}

SEC("tcx/ingress")
int xenio_vif_lock(struct __sk_buff *skb)
{
	__u32 wanted = skb->len < HEADERS ? skb->len : HEADERS;
	struct frame frame;

	/* Linux has taken the outer tag out of the frame by now. */
	if (skb->vlan_present)
		return TCX_DROP;

	/* Never from netback. If it fails, peek() finds the bytes missing. */
	if (skb->data_end - skb->data < wanted)
		bpf_skb_pull_data(skb, wanted);

	frame = (struct frame) {
		.data = (const void *)(long)skb->data,
		.end = (const void *)(long)skb->data_end,
		.len = skb->len,
		.checksum = pending_checksum(skb),
		.partial = skb->gso_size,
	};

	/* The administrator's own tc filters still see what passes. */
	return check_frame(&frame) ? TCX_NEXT : TCX_DROP;
}

char LICENSE[] SEC("license") = "GPL";
