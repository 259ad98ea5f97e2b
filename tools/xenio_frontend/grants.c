/* SPDX-License-Identifier: GPL-2.0-only */
/* Pages that another domain may use. They stay granted until the program ends. */

#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include <xen/gntalloc.h>

#include "frontend.h"

static int device;
static char *pages;
static uint32_t used;

void grant(uint32_t count, uint32_t domid, bool writable, uint32_t *references)
{
    struct ioctl_gntalloc_alloc_gref *request;

    if (!pages) {
        device = open_device("/dev/xen/gntalloc");
        pages = mmap(NULL, MAX_PAGES * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (pages == MAP_FAILED)
            err(1, "reserving addresses");
    }
    if (count > MAX_PAGES - used)
        errx(1, "no room for %u more pages", count);

    request = calloc(1, sizeof(*request) + count * sizeof(*references));
    if (!request)
        err(1, "calloc");
    request->domid = domid;
    request->flags = writable ? GNTALLOC_FLAG_WRITABLE : 0;
    request->count = count;
    if (ioctl(device, IOCTL_GNTALLOC_ALLOC_GREF, request))
        err(1, "granting %u pages", count);
    if (mmap(pages + used * PAGE, count * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
             device, request->index) == MAP_FAILED)
        err(1, "mapping %u granted pages", count);
    memcpy(references, (char *)request + offsetof(typeof(*request), gref_ids),
           count * sizeof(*references));
    free(request);
    used += count;
}

void *granted(uint32_t address, uint32_t length)
{
    if ((uint64_t)address + length > used * PAGE)
        errx(1, "%u bytes at %#x are beyond the granted pages", length, address);
    return pages + address;
}
