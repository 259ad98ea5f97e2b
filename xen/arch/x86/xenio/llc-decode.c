/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * From one CPU's CPUID values to the identity of its last-level cache.
 *
 * Intel's leaf 4 and AMD's leaf 0x8000001D lay out EAX alike.  Each sub-leaf
 * describes a cache and how many APIC IDs it covers; rounded up to a power of
 * two, that is the aligned block of IDs which shares it.
 *
 * A hypervisor beneath us may invent these values.  The socket is part of
 * every key, so an LLC cannot span two, and it is the whole key when the
 * values make no sense.
 */

#include "llc-private.h"

#define CACHE_TYPE(eax)    ((eax) & 0x1f)
#define CACHE_LEVEL(eax)   (((eax) >> 5) & 7)
#define CACHE_SHARERS(eax) ((((eax) >> 14) & 0xfff) + 1)

enum { CACHE_END, CACHE_DATA, CACHE_CODE, CACHE_UNIFIED };

#define MAX_LEVEL 4

/* The first Zen cores come four to a complex, with two IDs each. */
#define EARLY_ZEN_IDS 8

/* The outermost cache that holds data, or 0 if the list is not credible. */
static uint32_t last_cache(const uint32_t *caches)
{
    uint32_t last = 0;
    unsigned int i, widest = 0;

    for ( i = 0; i < LLC_MAX_CACHES; i++ )
    {
        uint32_t eax = caches[i];

        if ( CACHE_TYPE(eax) == CACHE_END )
            /* No inner cache is shared more widely than the last. */
            return CACHE_SHARERS(last) < widest ? 0 : last;

        if ( CACHE_TYPE(eax) > CACHE_UNIFIED ||
             !CACHE_LEVEL(eax) || CACHE_LEVEL(eax) > MAX_LEVEL )
            break;

        if ( CACHE_TYPE(eax) == CACHE_CODE )
            continue;

        if ( CACHE_SHARERS(eax) > widest )
            widest = CACHE_SHARERS(eax);
        if ( CACHE_LEVEL(eax) > CACHE_LEVEL(last) )
            last = eax;
    }

    return 0;
}

static bool is_early_zen(const struct llc_cpu *cpu)
{
    /* Family 18h is Hygon's, whose first parts derive from these. */
    return cpu->amd && ((cpu->family == 0x17 && cpu->model <= 0x1f) ||
                        (cpu->family == 0x18 && cpu->model <= 3));
}

struct llc_key xenio_llc_decode(const struct llc_cpu *cpu)
{
    const struct llc_key socket = {
        .source = LLC_SOCKET,
        .socket = cpu->socket,
    };
    uint32_t cache = last_cache(cpu->caches);
    struct llc_key key = {
        .source = LLC_CPUID,
        .socket = cpu->socket,
        .level = CACHE_LEVEL(cache),
    };
    unsigned int ids = 1;

    /*
     * Before Zen the L3 belongs to the node, and APIC IDs are not aligned to
     * it: a twelve-core Opteron has 0-5 on one node and 6-11 on the other.
     * Family 10h has nodes, but no list of caches.
     */
    if ( cpu->amd && cpu->family < 0x17 && key.level != 2 )
    {
        if ( cpu->node == LLC_NO_NODE )
            return socket;

        key.level = 3;
        key.id = cpu->node;

        return key;
    }

    /* A virtual CPU with no L3 more likely hides one than lacks one. */
    if ( key.level < (cpu->virtualised ? 3 : 2) )
        return socket;

    /*
     * Early Zen counts only the threads that are enabled, yet leaves each
     * complex its full block of IDs.  Hypervisors pack the IDs instead.
     */
    if ( is_early_zen(cpu) && key.level == 3 && !cpu->virtualised )
        ids = EARLY_ZEN_IDS;
    else
        while ( ids < CACHE_SHARERS(cache) )
            ids *= 2;

    key.id = cpu->apicid & ~(ids - 1);

    return key;
}
