// SPDX-License-Identifier: GPL-2.0-only
/*
 * Liao's cache of TCP control blocks (section 6.3), as an offload engine has it:
 * each TCP frame looks its sender up, and a miss makes the NIC wait for memory.
 *
 * It has two banks, each with a hash of its own, and a second hash for lines that
 * have migrated.  A line is ON until four ticks have passed since its last use.
 * A new line goes to the bank whose set has fewer ON lines.  If all there are ON,
 * one moves to where its second hashes find an OFF line, or else the oldest goes.
 * The thesis picks the one to move at random, and this takes the oldest that can.
 *
 * The defaults are from Table 6.1 (32 KB), and sections 6.3.1 (ways), 6.3.3 (the
 * time ON) and 6.3.4 (replacement).  hash=modulo,replace=lru is the baseline of
 * section 6.4.1.  The thesis takes the best of 1,000 hashes, and this takes one
 * seed's.  The clock is the capture's, timed under emulation.  Of an IPv6 address
 * it takes the last 32 bits.  The guest's accesses to its sockets stay as they were.
 */
#include "../policy.h"

#define BANKS    2
#define KEY_BITS 48
#define ON_TICKS 4      /* a counter of three bits, from 7 until its top bit clears */

enum { UNIVERSAL, MODULO };
enum { SPECULATIVE, NO_MIGRATE, LRU };

static unsigned entries = 512, nr_ways = 4, hash, all_bits, replace, on_ms = 1000, seed = 1;
static uint64_t lookups, misses, migrations;

static struct tcb {
    uint64_t key, tick;
    uint64_t used;      /* in look-ups; zero if it is empty */
} *tcbs;
static unsigned nr_sets;
static uint32_t matrix[2 * BANKS][KEY_BITS];
static uint64_t tick, uses;

static const char *start(void)
{
    unsigned short state[3] = { 0x330e, seed, seed >> 16 };

    nr_sets = entries / (BANKS * nr_ways);
    if (nr_sets * BANKS * nr_ways != entries || __builtin_popcount(nr_sets) != 1) {
        return "entries= must be twice ways= times a power of two";
    }
    for (unsigned n = 0; n < 2 * BANKS; n++) {
        for (unsigned bit = 0; bit < KEY_BITS; bit++) {
            matrix[n][bit] = nrand48(state) >> 8;   /* POSIX fixes its sequence */
        }
    }
    tcbs = allocate(entries, sizeof(*tcbs));
    return NULL;
}

/* Hashes 0 and 1 are the banks' own, and 2 and 3 their second ones. */
static struct tcb *set_of(uint64_t key, unsigned n)
{
    uint64_t index = n < BANKS ? key : key / nr_sets;

    if (hash == UNIVERSAL) {
        /* H3, of the last byte of the address and of the port (section 6.3.2). */
        uint64_t bits = all_bits ? key : key & 0xff00ff;

        for (index = 0; bits; bits &= bits - 1) {
            index ^= matrix[n][__builtin_ctzll(bits)];
        }
    }
    return &tcbs[(n % BANKS * nr_sets + index % nr_sets) * nr_ways];
}

static bool is_on(const struct tcb *tcb)
{
    return tcb->used && tick - tcb->tick < ON_TICKS;
}

static unsigned count_on(const struct tcb *set)
{
    unsigned count = 0;

    for (unsigned way = 0; way < nr_ways; way++) {
        count += is_on(&set[way]);
    }
    return count;
}

static struct tcb *oldest(struct tcb *set)
{
    struct tcb *found = set;

    for (unsigned way = 1; way < nr_ways; way++) {
        found = set[way].used < found->used ? &set[way] : found;
    }
    return found;
}

static struct tcb *find(uint64_t key)
{
    for (unsigned n = 0; n < 2 * BANKS; n++) {
        struct tcb *set = set_of(key, n);

        for (unsigned way = 0; way < nr_ways; way++) {
            if (set[way].used && set[way].key == key) {
                return &set[way];
            }
        }
    }
    return NULL;
}

/* Returns the line that it has freed, or NULL. */
static struct tcb *migrate_from(struct tcb *set)
{
    struct tcb *from = NULL, *to = NULL;

    for (struct tcb *tcb = set; tcb < set + nr_ways; tcb++) {
        for (unsigned n = BANKS; n < 2 * BANKS; n++) {
            struct tcb *refuge = oldest(set_of(tcb->key, n));

            if (!is_on(refuge) && (!from || tcb->used < from->used)) {
                from = tcb;
                to = refuge;
            }
        }
    }
    if (from) {
        *to = *from;
        migrations++;
    }
    return from;
}

static struct tcb *make_room(uint64_t key)
{
    struct tcb *left = set_of(key, 0), *right = set_of(key, 1), *set;

    if (replace == LRU) {
        return oldest(oldest(right)->used < oldest(left)->used ? right : left);
    }
    set = count_on(right) < count_on(left) ? right : left;
    if (replace == SPECULATIVE && is_on(oldest(set))) {
        return migrate_from(set) ?: oldest(set);
    }
    return oldest(set);
}

static void arrives(const struct arrival *arrival)
{
    const struct headers *headers = &arrival->headers;
    uint64_t key = (uint64_t)headers->source_address << 16 | headers->source_port;
    struct tcb *tcb;

    if (!headers->is_tcp) {
        return;
    }
    tick = arrival->dma->is.nanoseconds / (on_ms * UINT64_C(1000000) / ON_TICKS);
    lookups++;
    if (!(tcb = find(key))) {
        tcb = make_room(key);
        misses++;
        nic_stalls(model.cycles.memory);
    }
    *tcb = (struct tcb){ key, tick, ++uses };
}

REPLAY_POLICY(
    .name = "tcb",
    .summary = "Caches TCP control blocks in two hashed banks, and keeps busy ones",
    PARAMETERS(NUMBER("entries", entries, 2, 1u << 20, "of 64 bytes each"),
               NUMBER("ways", nr_ways, 1, 64, "in each bank"),
               WORD("hash", hash, "that picks a set", "universal", "modulo"),
               WORD("bits", all_bits, "that a universal hash takes", "16", "48"),
               WORD("replace", replace, "how to make room", "speculative", "no-migrate", "lru"),
               NUMBER("on", on_ms, 1, 3600000, "milliseconds for which a line stays ON"),
               NUMBER("seed", seed, 0, UINT32_MAX, "of the universal hashes")),
    COUNTERS(COUNTER(lookups), COUNTER(misses), COUNTER(migrations)),
    .start = start, .arrives = arrives);
