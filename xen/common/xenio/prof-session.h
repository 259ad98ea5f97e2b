/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The lifetime of a xenoprof session. Part of xenoprof.c, whose state it needs.
 *
 * A session takes NMIs and holds references to domains, so it must not outlive
 * its client. The client has the buffers mapped, and dom0's kernel unmaps them
 * however it ends. So a session with a mapped buffer is in use, and one with
 * none may be ended from any state: by XENOPROF_shutdown, by the next
 * XENOPROF_init, or after a few seconds by Xen.
 *
 * Locking: xenoprof_lock, which the timer takes too. Mappings come and go
 * without it. One that appears as a session ends keeps its pages from being
 * shared again or freed.
 */

#ifndef __XENIO_PROF_SESSION_H__
#define __XENIO_PROF_SESSION_H__

/* A client has this many looks, a second apart, to map its first buffer. */
#define XENIO_PROF_GRACE    3

static struct timer xenio_prof_watcher;
static unsigned int xenio_prof_unmapped;

static bool xenio_prof_mapped(const struct xenoprof *x)
{
    const struct page_info *page = x ? virt_to_page(x->rawbuf) : NULL;
    int i;

    for ( i = 0; x && i < x->npages; i++ )
    {
        unsigned long count = ACCESS_ONCE(page[i].count_info);

        if ( (count & PGC_count_mask) > !!(count & PGC_allocated) )
            return true;
    }

    return false;
}

static bool xenio_prof_in_use(void)
{
    unsigned int i;

    for ( i = 0; i < pdomains; i++ )
        if ( xenio_prof_mapped(passive_domains[i]->xenoprof) )
            return true;

    return xenio_prof_mapped(xenoprof_primary_profiler->xenoprof);
}

static int xenio_prof_end_session(void)
{
    struct domain *d = xenoprof_primary_profiler;

    if ( !d )
        return 0;

    if ( xenio_prof_in_use() )
        return -EBUSY;

    if ( xenoprof_state == XENOPROF_PROFILING )
        xenoprof_arch_stop();
    if ( xenoprof_state >= XENOPROF_COUNTERS_RESERVED )
        xenoprof_arch_release_counters();

    reset_passive_list();
    while ( adomains )
        if ( active_domains[--adomains] )
            put_domain(active_domains[adomains]);
    if ( d->xenoprof )
    {
        d->xenoprof->domain_type = XENOPROF_DOMAIN_IGNORED;
        unshare_xenoprof_page_with_guest(d->xenoprof);
    }
    release_pmu_ownership(PMU_OWNER_XENOPROF);

    activated = 0;
    backtrace_depth = 0;
    xenoprof_state = XENOPROF_IDLE;
    xenoprof_primary_profiler = NULL;

    return 0;
}

static void cf_check xenio_prof_watch(void *unused)
{
    spin_lock(&xenoprof_lock);

    if ( !xenoprof_primary_profiler || xenio_prof_in_use() )
        xenio_prof_unmapped = 0;
    else if ( ++xenio_prof_unmapped >= XENIO_PROF_GRACE &&
              !xenio_prof_end_session() )
        xenio_prof_count(abandoned, 1);

    if ( xenoprof_primary_profiler )
        set_timer(&xenio_prof_watcher, NOW() + SECONDS(1));

    spin_unlock(&xenoprof_lock);
}

static int xenio_prof_begin_session(int *num_events, char *cpu_type)
{
    int rc = xenio_prof_end_session();

    if ( rc )
        return rc;

    xenio_prof_unmapped = 0;
    set_timer(&xenio_prof_watcher, NOW() + SECONDS(1));

    return xenio_prof_choose(num_events, cpu_type);
}

static int __init cf_check xenio_prof_session_init(void)
{
    init_timer(&xenio_prof_watcher, xenio_prof_watch, NULL, 0);

    return 0;
}
__initcall(xenio_prof_session_init);

/* DOMID_IDLE stands for the work that Xen does in no domain's time. */
static struct domain *xenio_prof_get_domain(domid_t domid)
{
    if ( domid != DOMID_IDLE )
        return get_domain_by_id(domid);

    get_knownalive_domain(idle_vcpu[0]->domain);

    return idle_vcpu[0]->domain;
}

#endif /* __XENIO_PROF_SESSION_H__ */
