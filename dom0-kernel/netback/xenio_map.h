/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Reading Xen's core map, with no lock and no hypercall.
 */
#ifndef __XEN_NETBACK__XENIO_MAP_H__
#define __XEN_NETBACK__XENIO_MAP_H__

#include <linux/types.h>
#include <xen/xen-ops.h>

#include "xenio-map.h"

/* Set once, as the module loads. Without a map, nr_domids is 0. */
extern struct xenio_map {
	const void	*base;
	const u16	*index;
	const void	*rows;
	unsigned int	nr_domids;
	unsigned int	nr_rows;
	unsigned int	row_size;
	domid_t		self;
} xenio_map;

/* With no flags, not even VALID, if the map does not have that vCPU. */
static inline union xenio_map_row xenio_map_row(domid_t domid, unsigned int vcpu)
{
	union xenio_map_row row, none = {};
	unsigned int i;

	if (domid >= xenio_map.nr_domids)
		return none;

	i = READ_ONCE(xenio_map.index[domid]) + vcpu;
	if (i >= xenio_map.nr_rows)
		return none;

	row.word = READ_ONCE(*(const u64 *)(xenio_map.rows + i * xenio_map.row_size));

	return row.f.domid == domid && row.f.vcpu == vcpu ? row : none;
}

/* The row of one of this kernel's CPUs. */
static inline union xenio_map_row xenio_map_own_row(unsigned int cpu)
{
	return xenio_map_row(xenio_map.self, xen_vcpu_nr(cpu));
}

static inline bool xenio_same_llc(union xenio_map_row a, union xenio_map_row b)
{
	return a.f.flags & b.f.flags & XENIO_ROW_VALID && a.f.llc == b.f.llc;
}

void xenio_map_attach(void);
void xenio_map_detach(void);
bool xenio_map_hint(union xenio_map_row sleeper, unsigned int xen_cpu);

#endif
