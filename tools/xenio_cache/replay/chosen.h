/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The policies of one replay, from text like ddio:ways=4,llc=1+header-only.
 * The live model's policies are among those that can be chosen.
 */
#ifndef REPLAY_CHOSEN_H
#define REPLAY_CHOSEN_H

#include "policy.h"

#define MAX_POLICIES 64

extern struct chosen {
    const struct replay_policy *all[MAX_POLICIES + 1];  /* up to a NULL */
    const struct policy *live;      /* it chooses the core; may be NULL */
    bool injects;
    /* The hooks that only one may have. */
    typeof(((struct replay_policy *)0)->place) place;
    typeof(((struct replay_policy *)0)->ways) ways;
    typeof(((struct replay_policy *)0)->instead) instead;
} chosen;

#define FOR_CHOSEN(p) \
    for (const struct replay_policy *const *each_ = chosen.all, *p; (p = *each_); each_++)

/* Ends the program, with the reason, if @text makes no sense. */
void chosen_parse(char *text);

/*
 * For every policy, with tabs between:
 *
 *   policy NAME SUMMARY
 *   parameter NAME DEFAULT RANGE HELP
 */
void chosen_print_choices(void);

#endif
