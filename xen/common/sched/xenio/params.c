/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Settings, from the command line and through hypfs's /params.
 *
 * A refused write changes nothing. Its reason goes to the log, and stays in
 * /xenio/refusal for the tool that asked.
 */

#include <xen/ctype.h>
#include <xen/errno.h>
#include <xen/init.h>
#include <xen/param.h>
#include <xen/xenio/verdict.h>

#include "xenio.h"

#define MAX_VALUE           256
#define MAX_BOOT_CHOICES    32

char xenio_refusal[192];

const char *const xenio_choice_names[] = {
    [XENIO_CHOICE_default] = "default",
    [XENIO_CHOICE_off] = "off",
    [XENIO_CHOICE_on] = "on",
};

static const char *const rule_names[] = {
    [XENIO_RULE_share] = "share",
    [XENIO_RULE_events] = "events",
};

/* Choices from the command line, each kept until its domain is created. */
static struct choice {
    domid_t domid;
    uint8_t feature, choice;
} boot_choices[MAX_BOOT_CHOICES];
static unsigned int nr_boot_choices;

static bool booting(void)
{
    return system_state < SYS_STATE_active;
}

static int __attribute__((format(printf, 2, 3)))
refuse(int rc, const char *fmt, ...)
{
    va_list args;

    va_start(args, fmt);
    vsnprintf(xenio_refusal, sizeof(xenio_refusal), fmt, args);
    va_end(args);
    printk(XENLOG_WARNING "xenio: %s\n", xenio_refusal);

    return rc;
}

/* Refuse a setting that no cpupool would heed. At boot there are none yet. */
static int check_heeded(const char *name)
{
    const char *obstacle = NULL;
    struct cpupool *c;
    unsigned int id;

    if ( booting() )
        return 0;

    for ( id = 0; (c = xenio_get_next_pool(id)) != NULL; )
    {
        obstacle = xenio_pool_obstacle(c);
        id = c->cpupool_id + 1;
        cpupool_put(c);
        if ( !obstacle )
            return 0;
    }

    return refuse(-EOPNOTSUPP, "%s would be ignored in every cpupool: %s",
                  name, obstacle);
}

/* Read decimal digits, if there are any. A huge number reads as UINT_MAX. */
static bool read_number(const char **s, unsigned int *number)
{
    const char *start = *s;

    for ( *number = 0; isdigit(**s); ++*s )
        *number = *number < UINT_MAX / 10 ? *number * 10 + (**s - '0')
                                          : UINT_MAX;

    return *s != start;
}

static int set_number(const char *name, const char *s, unsigned int *setting,
                      unsigned int low, unsigned int high)
{
    const char *end = s;
    unsigned int number;
    int rc;

    if ( !read_number(&end, &number) || *end || number < low || number > high )
        return refuse(-ERANGE, "%s must be a number from %u to %u, not '%.32s'",
                      name, low, high, s);

    if ( !(rc = check_heeded(name)) )
        ACCESS_ONCE(*setting) = number;

    return rc;
}

static int set_switch(const char *name, const char *s,
                      enum xenio_feature feature)
{
    int rc, on = *s || !booting() ? parse_bool(s, s + strlen(s)) : 1;

    if ( on < 0 || strchr(s, ',') )
        return refuse(-EINVAL, "%s must be on or off, not '%.32s'", name, s);

    if ( on && (rc = check_heeded(name)) )
        return rc;

    ACCESS_ONCE(xenio_params.enabled[feature]) = on;

    return 0;
}

/* For a shortcut whose fingerprints differ: see fingerprints/xen.list. */
static int __maybe_unused keep_off(const char *name, const char *s)
{
    if ( !parse_bool(s, s + strlen(s)) )
        return 0;

    return refuse(-EOPNOTSUPP, "%s is built off; /xenio/built-off says why",
                  name);
}

static int set_rule(const char *name, const char *s)
{
    unsigned int rule;
    int rc;

    for ( rule = 0; rule < ARRAY_SIZE(rule_names); rule++ )
        if ( !strcmp(s, rule_names[rule]) )
        {
            if ( !(rc = check_heeded(name)) )
                ACCESS_ONCE(xenio_params.rule) = rule;
            return rc;
        }

    return refuse(-EINVAL, "%s must be share or events, not '%.32s'", name, s);
}

/* Read DOMID:CHOICE, and the comma after it. */
static bool read_choice(const char **s, struct choice *choice)
{
    unsigned int domid;
    const char *end;
    int on;

    if ( !read_number(s, &domid) || domid >= DOMID_FIRST_RESERVED ||
         **s != ':' )
        return false;

    ++*s;
    end = strchr(*s, ',') ?: strchr(*s, '\0');
    on = parse_bool(*s, end);
    if ( on < 0 && (end - *s != strlen("default") ||
                    strncmp(*s, "default", end - *s)) )
        return false;

    choice->domid = domid;
    choice->choice = on < 0 ? XENIO_CHOICE_default
                            : on ? XENIO_CHOICE_on : XENIO_CHOICE_off;
    *s = *end ? end + 1 : end;

    return !*end || **s;
}

static int make_choice(const char *name, const struct choice *choice,
                       bool commit)
{
    struct domain *d;
    const char *obstacle = NULL;

    if ( booting() )
    {
        if ( commit )
            boot_choices[nr_boot_choices++] = *choice;
        return 0;
    }

    if ( !(d = rcu_lock_domain_by_id(choice->domid)) )
        return commit ? 0 : refuse(-ESRCH, "%s: there is no domain %u", name,
                                   choice->domid);

    if ( commit )
        ACCESS_ONCE(d->xenio->choice[choice->feature]) = choice->choice;
    else if ( choice->choice == XENIO_CHOICE_on )
        obstacle = xenio_domain_obstacle(d);
    rcu_unlock_domain(d);

    return obstacle ? refuse(-EOPNOTSUPP,
                             "%s would be ignored in domain %u's cpupool: %s",
                             name, choice->domid, obstacle)
                    : 0;
}

/* The whole list is checked before any of it takes effect. */
static int set_choices(const char *name, const char *list,
                       enum xenio_feature feature)
{
    struct choice choice = { .feature = feature };
    unsigned int count = 0;
    const char *s = list;
    int rc;

    do {
        if ( !read_choice(&s, &choice) )
            return refuse(-EINVAL, "%s must be a list of DOMID:on, DOMID:off "
                          "or DOMID:default, not '%.32s'", name, list);
        if ( booting() && nr_boot_choices + ++count > MAX_BOOT_CHOICES )
            return refuse(-ERANGE, "%s: at most %u domains can be named at "
                          "boot", name, MAX_BOOT_CHOICES);
        if ( (rc = make_choice(name, &choice, false)) )
            return rc;
    } while ( *s );

    for ( s = list; *s && read_choice(&s, &choice); )
        make_choice(name, &choice, true);

    return 0;
}

/* The domctl lock serialises the creation of domains. */
void xenio_apply_boot_choices(struct domain *d)
{
    struct choice *choice;

    for ( choice = boot_choices; choice < boot_choices + nr_boot_choices;
          choice++ )
        if ( choice->domid == d->domain_id )
        {
            d->xenio->choice[choice->feature] = choice->choice;
            choice->domid = DOMID_INVALID;
        }
}

/* Declare a setting, how to set it from `s`, and how to print it. */
#define SETTING(id, name, set, fmt, value)                                  \
    static int cf_check parse_##id(const char *s);                          \
    static void cf_check show_##id(struct param_hypfs *par)                 \
    {                                                                       \
        static char text[16];                                               \
                                                                            \
        snprintf(text, sizeof(text), fmt, value);                           \
        custom_runtime_set_var_sz(par, text, MAX_VALUE);                    \
    }                                                                       \
    custom_runtime_param(name, parse_##id, show_##id);                      \
    static int cf_check parse_##id(const char *s)                           \
    {                                                                       \
        int rc = (set);                                                     \
                                                                            \
        show_##id(param_2_parfs(parse_##id));                               \
                                                                            \
        return rc;                                                          \
    }

#define SWITCH(id)                                                          \
    SETTING(id, #id, set_switch(#id, s, XENIO_##id),                        \
            "%s", xenio_params.enabled[XENIO_##id] ? "on" : "off")

#define FEATURE(id)                                                         \
    SWITCH(id)                                                              \
    /* These read as empty. /xenio/domains has the choices in force. */     \
    SETTING(id##_dom, #id "-dom", set_choices(#id "-dom", s, XENIO_##id),   \
            "%s", "")

#define NUMBER(field, name, low, high)                                      \
    SETTING(field, name, set_number(name, s, &xenio_params.field, low, high), \
            "%u", xenio_params.field)

FEATURE(cosched)
FEATURE(steal)
SWITCH(boost)
SETTING(rule, "cosched-rule", set_rule("cosched-rule", s),
        "%s", rule_names[xenio_params.rule])
NUMBER(events, "cosched-events", 1, 100000)
NUMBER(followers, "cosched-followers", 1, XENIO_MAX_FOLLOWERS)
NUMBER(wait_us, "cosched-wait-us", 100, 30000)

#if !XENIO_BUILT_SKIP_FLUSH
SETTING(skip_flush, "skip-flush", keep_off("skip-flush", s), "%s", "off")
#endif
#if !XENIO_BUILT_FAST_RDTSC
SETTING(fast_rdtsc, "fast-rdtsc", keep_off("fast-rdtsc", s), "%s", "off")
#endif
#if !XENIO_BUILT_KEEP_WALKS
SETTING(keep_walks, "keep-walks", keep_off("keep-walks", s), "%s", "off")
#endif
#if !XENIO_BUILT_HALT_IN_PLACE
SETTING(halt_in_place, "halt-in-place", keep_off("halt-in-place", s),
        "%s", "off")
#endif
