/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A DCA policy says into which core's cache a packet goes.  Each is one file in
 * ../policies, and gets a world of its own.  Nothing else needs to list it.
 * A replay runs it too, but has no RAM, so there ram_at() finds nothing.
 */
#ifndef METER_POLICY_H
#define METER_POLICY_H

#include "../caches/hierarchy.h"
#include "coremap.h"
#include "ring.h"

struct packet {
    const struct frame *frame;  /* where the NIC wrote it; see ram_at() */
    int interrupt_core;         /* where its queue's driver last ran */
    union xenio_map_row row;    /* its destination's; zero if none is known */
};

struct policy {
    const char *name;
    /* Returns a core, or TO_MEMORY.  Calls never overlap. */
    int (*place)(const struct packet *packet);
};

/* Takes the fields by name, so a new one leaves the other policies alone. */
#define POLICY(...) \
    static const struct policy policy \
        __attribute__((used, section("policies"), aligned(sizeof(void *)))) = \
        { __VA_ARGS__ }

/* The linker gathers them. */
extern const struct policy __start_policies[], __stop_policies[];

#define POLICIES    __start_policies
#define NR_POLICIES ((unsigned)(__stop_policies - __start_policies))

#endif
