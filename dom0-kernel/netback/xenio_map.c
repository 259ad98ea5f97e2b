// SPDX-License-Identifier: GPL-2.0-only
/*
 * Maps Xen's core map into the kernel, and sends hints the other way.
 *
 * Only a PV hardware domain gets the map. Anywhere else it reads as empty, and
 * so nothing is steered.
 */

#include "xenio_private.h"

#include <linux/vmalloc.h>
#include <xen/xen.h>
#include <asm/xen/hypercall.h>

#include "xenio_map.h"

struct xenio_map xenio_map __ro_after_init;

/* vmap() is a module's only way to an address range with its page tables. */
static void * __init xenio_reserve(unsigned int nr_frames)
{
	struct page **pages = kcalloc(nr_frames, sizeof(*pages), GFP_KERNEL);
	unsigned int i;
	void *base;

	if (!pages)
		return NULL;

	for (i = 0; i < nr_frames; i++)
		pages[i] = ZERO_PAGE(0);
	base = vmap(pages, nr_frames, VM_MAP, PAGE_KERNEL_RO);
	kfree(pages);

	return base;
}

static int __init xenio_map_frames(void *base, u64 mfn, unsigned int nr_frames)
{
	struct mmuext_op flush = { .cmd = MMUEXT_TLB_FLUSH_ALL };
	unsigned int i, level;

	for (i = 0; i < nr_frames; i++) {
		pte_t *pte = lookup_address((unsigned long)base + i * PAGE_SIZE,
					    &level);
		struct mmu_update update = {
			.ptr = arbitrary_virt_to_machine(pte).maddr,
			.val = mfn_pte(mfn + i, PAGE_KERNEL_RO).pte,
		};
		int err = HYPERVISOR_mmu_update(&update, 1, NULL, DOMID_XEN);

		if (err)
			return err;
	}

	return HYPERVISOR_mmuext_op(&flush, 1, NULL, DOMID_SELF);
}

static bool __init xenio_map_is_readable(const struct xenio_map_header *header,
					 u64 size)
{
	return header->magic == XENIO_MAP_MAGIC &&
	       header->version == XENIO_MAP_VERSION &&
	       header->row_size >= sizeof(union xenio_map_row) &&
	       header->index_offset + (u64)header->nr_domids * sizeof(u16) <= size &&
	       header->rows_offset + (u64)header->nr_rows * header->row_size <= size;
}

void __init xenio_map_attach(void)
{
	struct physdev_xenio_get_map where = {};
	const struct xenio_map_header *header;
	void *base;
	int err;

	if (!xen_pv_domain() || HYPERVISOR_physdev_op(PHYSDEVOP_xenio_get_map, &where))
		return;

	header = base = xenio_reserve(where.nr_frames);
	err = base ? xenio_map_frames(base, where.mfn, where.nr_frames) : -ENOMEM;
	if (!err && !xenio_map_is_readable(header, where.nr_frames * PAGE_SIZE))
		err = -EPROTO;
	if (err) {
		pr_warn("cannot read Xen's core map (%pe), so packets are not steered\n",
			ERR_PTR(err));
		vunmap(base);
		return;
	}

	xenio_map = (struct xenio_map) {
		.base = base,
		.index = base + header->index_offset,
		.rows = base + header->rows_offset,
		.nr_domids = header->nr_domids,
		.nr_rows = header->nr_rows,
		.row_size = header->row_size,
		.self = where.domid,
	};
}

void xenio_map_detach(void)
{
	vunmap(xenio_map.base);
}

/* Returns whether Xen will wake that vCPU on that CPU. */
bool xenio_map_hint(union xenio_map_row sleeper, unsigned int xen_cpu)
{
	struct physdev_xenio_wake_hint hint = {
		.domid = sleeper.f.domid,
		.vcpu = sleeper.f.vcpu,
		.cpu = xen_cpu,
	};

	return !HYPERVISOR_physdev_op(PHYSDEVOP_xenio_wake_hint, &hint);
}
