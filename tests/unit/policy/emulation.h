/* SPDX-License-Identifier: GPL-2.0-only */
/* As much of Xen as the policy uses.  As in Xen, min and max want equal types. */

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ASSERT assert

#define SAME_TYPE(a, b) \
    _Static_assert(__builtin_types_compatible_p(typeof(a), typeof(b)), "unequal types")
#define min_t(type, a, b) ({ type lo_a = (a), lo_b = (b); lo_a < lo_b ? lo_a : lo_b; })
#define max_t(type, a, b) ({ type hi_a = (a), hi_b = (b); hi_a > hi_b ? hi_a : hi_b; })
#define min(a, b) ({ SAME_TYPE(a, b); min_t(typeof(a), a, b); })
#define max(a, b) ({ SAME_TYPE(a, b); max_t(typeof(a), a, b); })

#define __cacheline_aligned
#define unlikely(condition) (condition)
#define ACCESS_ONCE(x) (*(volatile typeof(x) *)&(x))
#define cmpxchg __sync_val_compare_and_swap
#define DIV_ROUND_UP(n, d) (((n) + (d) - 1) / (d))

#define multiple_bits_set(word) (__builtin_popcountll(word) > 1)
#define for_each_set_bit(bit, word)                                                  \
    for ( uint64_t left = (word); left; left &= left - 1 )                           \
        for ( unsigned int bit = __builtin_ctzll(left), once = 1; once; once = 0 )

static inline unsigned int fls(unsigned int word)
{
    return word ? 32 - __builtin_clz(word) : 0;
}
