// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "prefetch.h"

/* The page's stream, moved to the front.  A new one replaces the oldest. */
static struct stream *stream_of(struct prefetcher *prefetcher, uint64_t line)
{
    struct stream *streams = prefetcher->streams;
    struct stream found = { line / PAGE_LINES + 1, line % PAGE_LINES, 0 };
    unsigned age = 0;

    while (age < PREFETCH_STREAMS - 1 && streams[age].page != found.page) {
        age++;
    }
    if (streams[age].page == found.page) {
        found = streams[age];
    }
    memmove(streams + 1, streams, age * sizeof(*streams));
    streams[0] = found;
    return streams;
}

struct prefetch prefetch_after(struct prefetcher *prefetcher, uint64_t line,
                               unsigned degree)
{
    struct stream *stream = stream_of(prefetcher, line);
    int offset = line % PAGE_LINES, step = offset - stream->last;
    /* A stream that goes on has asked for all but the furthest line already. */
    int nearest = step == stream->step ? (int)degree : 1;
    int room = step > 0 ? PAGE_LINES - 1 - offset : offset;
    int furthest = room < (int)degree ? room : (int)degree;

    stream->last = offset;
    stream->step = step == 1 || step == -1 ? step : 0;
    if (!stream->step || nearest > furthest) {
        return (struct prefetch){ 0 };
    }
    return (struct prefetch){ line + step * nearest, step,
                              furthest - nearest + 1 };
}
