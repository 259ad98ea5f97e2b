// SPDX-License-Identifier: GPL-2.0-only
#include <stdio.h>
#include <string.h>

#include "parameters.h"

void list_add(char list[LIST_BYTES], const char *word)
{
    size_t used = strlen(list);

    snprintf(list + used, LIST_BYTES - used, "%s%s", used ? ", " : "", word);
}

const char *parameter_value(const struct parameter *p)
{
    static char number[16];

    snprintf(number, sizeof(number), "%u", *p->value);
    return p->words ? p->words[*p->value] : number;
}

const char *parameter_range(const struct parameter *p)
{
    static char range[LIST_BYTES];

    range[0] = '\0';
    for (const char *const *word = p->words; word && *word; word++) {
        list_add(range, *word);
    }
    if (!p->words) {
        snprintf(range, sizeof(range), "%u to %u", p->least, p->most);
    }
    return range;
}

static bool set(const struct parameter *p, const char *text)
{
    unsigned long number = strtoul(text, NULL, 10);

    for (unsigned i = 0; p->words && p->words[i]; i++) {
        if (!strcmp(text, p->words[i])) {
            *p->value = i;
            return true;
        }
    }
    if (p->words || !*text || text[strspn(text, "0123456789")] ||
        number < p->least || number > p->most) {
        return false;
    }
    *p->value = number;
    return true;
}

static const struct parameter *find(const struct replay_policy *policy, const char *key)
{
    char known[LIST_BYTES] = "";

    FOR_PARAMETERS(p, policy) {
        if (!strcmp(p->name, key)) {
            return p;
        }
        list_add(known, p->name);
    }
    errx(1, "%s has no parameter `%s`; it has %s", policy->name, key,
         *known ? known : "none");
}

void parameters_set(const struct replay_policy *policy, char *settings)
{
    uint64_t seen = 0;

    for (char *value; (value = strsep(&settings, ","));) {
        const char *key = strsep(&value, "=");
        const struct parameter *p = find(policy, key);
        uint64_t bit = UINT64_C(1) << (p - policy->parameters) % 64;

        if (seen & bit) {
            errx(1, "%s: %s is set twice", policy->name, key);
        }
        seen |= bit;
        if (!value || !set(p, value)) {
            errx(1, "%s: %s=%s: expected %s %s", policy->name, key, value ? value : "",
                 p->words ? "one of" : "a whole number from", parameter_range(p));
        }
    }
}
