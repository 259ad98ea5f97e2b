/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A policy's parameters, as text.  What these return lasts until the next call.
 */
#ifndef REPLAY_PARAMETERS_H
#define REPLAY_PARAMETERS_H

#include "policy.h"

#define FOR_PARAMETERS(p, policy) \
    for (const struct parameter *p = (policy)->parameters; p && p->name; p++)

const char *parameter_value(const struct parameter *parameter);
const char *parameter_range(const struct parameter *parameter);

/* Takes KEY=VALUE,KEY=VALUE.  Ends the program, with the cause, if that is wrong. */
void parameters_set(const struct replay_policy *policy, char *settings);

/* Add a word to a list that has commas between them. */
#define LIST_BYTES 1024
void list_add(char list[LIST_BYTES], const char *word);

#endif
