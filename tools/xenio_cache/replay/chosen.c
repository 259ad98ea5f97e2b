// SPDX-License-Identifier: GPL-2.0-only
#include <stdio.h>
#include <string.h>

#include "chosen.h"
#include "parameters.h"

/* The linker gathers them. */
extern const struct replay_policy *const __start_replay_policies[],
                                  *const __stop_replay_policies[];

struct chosen chosen;

static struct replay_policy known[MAX_POLICIES];    /* the live ones first */
static unsigned nr_known;

static int place_as_live(const struct arrival *arrival)
{
    const struct dma *dma = arrival->dma;
    struct frame frame;
    struct packet packet = { &frame, arrival->interrupt_core, { dma->is.row } };

    frame.destination = frame.pieces = 0;
    for (unsigned i = 0; i < MAC_BYTES; i++) {
        frame.destination = frame.destination << 8 | dma->is.head[i];
    }
    for (unsigned i = 0; i < dma->is.transfers && frame.pieces < MAX_PIECES; i++) {
        const struct capture_transfer *t = &dma->transfers[i];

        if (t->kind == READ_DESCRIPTOR) {
            frame.descriptor[frame.pieces] = (struct piece){ t->physical, t->bytes };
        } else if (t->kind == WRITE_DATA) {
            frame.piece[frame.pieces++] = (struct piece){ t->physical, t->bytes };
        }
    }
    return chosen.live->place(&packet);
}

static const struct replay_policy *find(const char *name)
{
    for (unsigned i = 0; i < nr_known; i++) {
        if (!strcmp(known[i].name, name)) {
            return &known[i];
        }
    }
    return NULL;
}

static void know(struct replay_policy policy)
{
    if (find(policy.name) || nr_known == MAX_POLICIES) {
        errx(1, "the policy %s has another's name, or is one too many", policy.name);
    }
    known[nr_known++] = policy;
}

static void gather(void)
{
    for (unsigned i = 0; i < NR_POLICIES; i++) {
        know((struct replay_policy){ POLICIES[i].name, "As in the live model",
                                     .place = place_as_live });
    }
    for (const struct replay_policy *const *p = __start_replay_policies;
         p < __stop_replay_policies; p++) {
        know(**p);
    }
}

static const struct replay_policy *named(const char *name)
{
    char names[LIST_BYTES] = "";

    if (find(name)) {
        return find(name);
    }
    for (unsigned i = 0; i < nr_known; i++) {
        list_add(names, known[i].name);
    }
    errx(1, "no policy is named `%s`; there are %s", name, names);
}

static bool forbids_injection(const struct replay_policy *p)
{
    return !strcmp(p->name, "none");
}

/* Why two cannot go together, or NULL. */
static const char *clash(const struct replay_policy *a, const struct replay_policy *b)
{
    if (a == b) {
        return "they are the same policy";
    }
    if ((forbids_injection(a) && b->injects) || (forbids_injection(b) && a->injects)) {
        return "one injects packets, and the other sends them all to memory";
    }
    return a->place && b->place ? "each chooses the cache that a packet goes to" :
           a->ways && b->ways ? "each divides the LLC's ways" :
           a->instead && b->instead ? "each takes accesses over from the CPU" : NULL;
}

static const struct replay_policy *rival_of(const struct replay_policy *policy)
{
    FOR_CHOSEN(other) {
        if (clash(other, policy)) {
            return other;
        }
    }
    return NULL;
}

static void choose(const struct replay_policy *policy)
{
    static unsigned count;
    const struct replay_policy *rival = rival_of(policy);

    if (rival) {
        errx(1, "%s cannot go with %s: %s", rival->name, policy->name,
             clash(rival, policy));
    }
    chosen.all[count++] = policy;
    chosen.injects |= policy->injects;
    chosen.place = chosen.place ?: policy->place;
    chosen.ways = chosen.ways ?: policy->ways;
    chosen.instead = chosen.instead ?: policy->instead;
    if (policy->place == place_as_live) {
        chosen.live = &POLICIES[policy - known];
    }
}

void chosen_parse(char *text)
{
    gather();
    for (char *settings; (settings = strsep(&text, "+"));) {
        const struct replay_policy *policy = named(strsep(&settings, ":"));

        choose(policy);
        parameters_set(policy, settings);
    }
    FOR_CHOSEN(policy) {
        if (policy->builds_on && !rival_of(named(policy->builds_on))) {
            choose(named(policy->builds_on));
        }
    }
}

void chosen_print_choices(void)
{
    gather();
    for (const struct replay_policy *policy = known; policy < known + nr_known; policy++) {
        printf("policy\t%s\t%s\n", policy->name, policy->summary);
        FOR_PARAMETERS(p, policy) {
            printf("parameter\t%s\t%s\t%s\t%s\n", p->name, parameter_value(p),
                   parameter_range(p), p->help);
        }
    }
}
