// SPDX-License-Identifier: GPL-2.0-only
#include <ctype.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "full.h"
#include "options.h"

#define MAX_WAYS 64

int fail(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    fputs("meter: ", stderr);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
    va_end(args);
    return -1;
}

const char *parse_number(const char *text, unsigned max, unsigned *out)
{
    char *end;
    unsigned long value = strtoul(text, &end, 10);

    if (!isdigit((unsigned char)*text) || value > max) {
        return NULL;
    }
    *out = value;
    return end;
}

bool parse_size(const char *text, unsigned max, unsigned *out)
{
    text = parse_number(text, max, out);
    return text && !*text && *out;
}

static bool parse_llcs(const char *text, struct options *options)
{
    options->cpus = options->llcs = 0;
    do {
        unsigned llc;

        text = parse_number(text, MAX_CPUS - 1, &llc);
        if (!text || options->cpus == MAX_CPUS) {
            return false;
        }
        options->llc_of_cpu[options->cpus++] = llc;
        if (llc >= options->llcs) {
            options->llcs = llc + 1;
        }
    } while (*text++ == ':');
    return !text[-1];
}

const char *value_of(const char *option, const char *prefix)
{
    size_t length = strlen(prefix);

    return strncmp(option, prefix, length) ? NULL : option + length;
}

static int parse_option(const char *option, struct options *options)
{
    const char *value;

    if ((value = value_of(option, "socket="))) {
        options->socket = value;
    } else if ((value = value_of(option, "llcs="))) {
        if (!parse_llcs(value, options)) {
            return fail("%s: expected up to %d numbers below %d, like 0:0:1:1",
                        option, MAX_CPUS, MAX_CPUS);
        }
    } else if ((value = value_of(option, "sets="))) {
        if (!parse_size(value, MAX_SETS, &options->sets) ||
            options->sets & (options->sets - 1)) {
            return fail("%s: expected a power of two up to %u", option,
                        MAX_SETS);
        }
    } else if ((value = value_of(option, "ways="))) {
        if (!parse_size(value, MAX_WAYS, &options->ways)) {
            return fail("%s: expected 1 to %d", option, MAX_WAYS);
        }
    } else if (!strcmp(option, "caches=off")) {
        options->no_caches = true;
    } else {
        return full_option(option);
    }
    return 0;
}

int options_parse(int argc, char **argv, struct options *options)
{
    for (int i = 0; i < argc; i++) {
        if (parse_option(argv[i], options)) {
            return -1;
        }
    }
    if (!options->socket || !options->cpus || !options->sets || !options->ways) {
        return fail("socket=, llcs=, sets= and ways= are all required");
    }
    return 0;
}
