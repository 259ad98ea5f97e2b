/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The value of "xenio-llc=":
 *
 *   value := "cpuid" | "socket" | list { ":" list }
 *   list  := range { "," range }
 *   range := number [ "-" number ]
 */

#include <xen/ctype.h>
#include <xen/init.h>
#include <xen/string.h>
#include <xen/xenio/llc.h>

#include "llc-private.h"

static const char *__init parse_cpu(const char **s, unsigned int nr_cpus,
                                    unsigned int *cpu)
{
    if ( !isdigit(**s) )
        return "expected cpuid, socket, or CPU lists such as 0-3:4-7";

    /* Checking at each digit also rules out overflow. */
    for ( *cpu = 0; isdigit(**s); ++*s )
    {
        *cpu = *cpu * 10 + (**s - '0');
        if ( *cpu >= nr_cpus )
            return "it names a CPU that this machine does not have";
    }

    return NULL;
}

static const char *__init parse_range(const char **s, unsigned int nr_cpus,
                                      unsigned int list, uint8_t *group)
{
    unsigned int cpu, last;
    const char *error = parse_cpu(s, nr_cpus, &cpu);

    if ( error )
        return error;

    last = cpu;
    if ( **s == '-' )
    {
        ++*s;
        error = parse_cpu(s, nr_cpus, &last);
        if ( error )
            return error;
        if ( last < cpu )
            return "a range runs backwards";
    }

    for ( ; cpu <= last; cpu++ )
    {
        if ( group[cpu] )
            return "it names a CPU twice";
        group[cpu] = list;
    }

    return NULL;
}

static const char *__init parse_lists(const char *s, unsigned int nr_cpus,
                                      uint8_t *group)
{
    unsigned int list = 1;

    memset(group, 0, nr_cpus);

    for ( ; ; s++ )
    {
        const char *error = parse_range(&s, nr_cpus, list, group);

        if ( error || !*s )
            return error;

        if ( *s != ',' && *s != ':' )
            return "expected ',' between ranges or ':' between lists";

        if ( *s == ':' && ++list > XENIO_MAX_LLCS )
            return "it has too many lists";
    }
}

const char *__init xenio_llc_parse(const char *s, unsigned int nr_cpus,
                                   enum llc_source *source, uint8_t *group)
{
    const char *error = NULL;

    if ( !strcmp(s, "cpuid") )
        *source = LLC_CPUID;
    else if ( !strcmp(s, "socket") )
        *source = LLC_SOCKET;
    else if ( (error = parse_lists(s, nr_cpus, group)) == NULL )
        *source = LLC_LIST;

    return error;
}
