/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A replayed policy is one file in policies/, and nothing else needs to list
 * it.  A process replays once, so a policy keeps its state in statics.
 * docs/dca.md goes through an example.
 */
#ifndef REPLAY_POLICY_H
#define REPLAY_POLICY_H

#include <stddef.h>

#include "../plugin/engine/policy.h"
#include "headers.h"
#include "memory.h"
#include "reader.h"

/* What a policy may look at. */
extern struct model {
    struct shape shape;
    unsigned llcs;
    struct { unsigned l1, llc, memory; } cycles;
    struct hierarchy *caches;
    uint64_t unread[CAPTURE_MAX_CORES];     /* by LLC: such lines in it */
    struct line_state {
        uint32_t packet;        /* the number of the last that was written here */
        uint8_t llc;            /* where that was injected */
        bool from_nic;          /* no CPU has written it since */
        bool payload;           /* it had none of that packet's headers */
        bool unread;            /* injected, and neither touched nor evicted since */
    } *lines;
} model;

/* A frame that the NIC is about to write. */
struct arrival {
    const struct dma *dma;
    struct headers headers;
    unsigned interrupt_core;
    int guest_core;             /* from the core map; negative if it has none */
    int llc;                    /* where it goes, or TO_MEMORY; not for .place */
};

/* One line of it, or of the ring. */
struct nic_line {
    const struct arrival *arrival;
    uint64_t line;
    enum { STATUS_LINE, HEADER_LINE, PAYLOAD_LINE } role;
    unsigned index;             /* among the frame's lines of that role */
};

struct eviction {
    unsigned llc;
    bool dirty;
    bool by_nic;                /* to make room for a line of the NIC's */
    const struct line_state *state;
};

struct cpu_access {
    unsigned core, llc;
    uint64_t line;
    bool store;
    const struct site *site;
    unsigned instructions;      /* the core's, since its last access in the capture */
    /* A policy may add to these. */
    struct outcome *outcome;
    int cycles;                 /* beyond what the events cost */
    unsigned instructions_saved;
};

/* A whole number in a range; or with @words, the index of one of them. */
struct parameter {
    const char *name;
    unsigned *value;            /* which holds the default */
    unsigned least, most;
    const char *help;
    const char *const *words;
};

#define NUMBER(name, value, least, most, help) { name, &(value), least, most, help, NULL }
#define WORD(name, value, help, ...) \
    { name, &(value), 0, 0, help, (const char *const[]){ __VA_ARGS__, NULL } }
#define SWITCH(name, value, help) WORD(name, value, help, "off", "on")

/* It is zeroed at each mark, and reported under the policy's name. */
struct counter {
    const char *name;
    uint64_t *value;
};

#define COUNTER(variable) { #variable, &(variable) }

#define PARAMETERS(...) .parameters = (const struct parameter[]){ __VA_ARGS__, { 0 } }
#define COUNTERS(...)   .counters = (const struct counter[]){ __VA_ARGS__, { 0 } }

/* Only the name and the summary are required. */
struct replay_policy {
    const char *name, *summary;
    const struct parameter *parameters;
    const struct counter *counters;
    /* Frames go into an LLC: that of their interrupt core, unless one is chosen. */
    bool injects;
    /* A policy that comes with this one, unless it would clash with another. */
    const char *builds_on;
    /* Once the parameters are set.  Returns NULL, or why they will not do. */
    const char *(*start)(void);

    /* Of the policies that are combined, only one may have each of these. */
    int (*place)(const struct arrival *arrival);    /* a core, or TO_MEMORY */
    struct ways (*ways)(unsigned llc, bool for_nic);
    /* Returns true if it has done the access, in place of the CPU. */
    bool (*instead)(struct cpu_access *access);

    /* Any number may have these. */
    void (*arrives)(const struct arrival *arrival);
    /* A line is injected if all admit it. */
    bool (*admits)(const struct nic_line *line);
    void (*wrote)(const struct nic_line *line, bool injected);
    /* A line leaves an LLC.  Returns true if it needs no write-back. */
    bool (*evicts)(const struct eviction *eviction);
    void (*missed_l1)(struct cpu_access *access);
};

#define REPLAY_POLICY(...) \
    static const struct replay_policy replay_policy = { __VA_ARGS__ }; \
    static const struct replay_policy *const replay_policy_entry \
        __attribute__((used, section("replay_policies"))) = &replay_policy

#define FIRST_WAYS(count) (UINT64_MAX >> (64 - (count)))

/* The NIC waits.  That is reported apart from the CPUs' cycles. */
void nic_stalls(uint64_t cycles);

#endif
