// SPDX-License-Identifier: GPL-2.0-only
#include "chosen.h"
#include "nic.h"

/* A packet's lines leave the LLC long before this many more have come. */
#define RECENT_PACKETS (1u << 20)

static uint64_t packets, bytes, lines, injected, written_back, packet_lines_written_back,
                lines_evicted_unread, packets_evicted_unread, cycles;

const struct counter nic_counters[] = {
    COUNTER(packets), COUNTER(bytes), COUNTER(lines), COUNTER(injected),
    COUNTER(written_back), COUNTER(packet_lines_written_back),
    COUNTER(lines_evicted_unread), COUNTER(packets_evicted_unread), COUNTER(cycles), { 0 }
};

static uint32_t number;                 /* the latest packet's */
static bool lost_a_line[RECENT_PACKETS];
static bool making_room_for_nic;

void nic_stalls(uint64_t more)
{
    cycles += more;
}

static void no_longer_unread(struct line_state *state)
{
    if (state->unread) {
        state->unread = false;
        model.unread[state->llc]--;
    }
}

void nic_line_touched(uint64_t line, bool store)
{
    struct line_state *state = &model.lines[line];

    no_longer_unread(state);
    if (store && state->from_nic) {
        state->from_nic = false;
    }
}

static struct ways ways(unsigned llc, bool for_nic)
{
    making_room_for_nic = for_nic;
    return chosen.ways ? chosen.ways(llc, for_nic) : ANY_WAY;
}

static bool evicted(unsigned llc, struct victim victim)
{
    struct line_state *state = &model.lines[victim.line];
    struct eviction eviction = { llc, victim.dirty, making_room_for_nic, state };

    FOR_CHOSEN(policy) {
        if (policy->evicts && policy->evicts(&eviction)) {
            victim.dirty = false;
        }
    }
    if (state->unread && state->llc == llc) {
        bool *lost = &lost_a_line[state->packet % RECENT_PACKETS];

        no_longer_unread(state);
        lines_evicted_unread++;
        packets_evicted_unread += !*lost;
        *lost = true;
    }
    packet_lines_written_back += victim.dirty && state->from_nic;
    return victim.dirty;
}

void nic_start(void)
{
    static const struct keeper keeper = { ways, evicted };

    model.lines = allocate_by_line(sizeof(*model.lines));
    hierarchy_set_keeper(model.caches, &keeper);
}

static void write_line(const struct nic_line *line, int core)
{
    struct line_state *state = &model.lines[line->line];
    bool of_packet = line->role != STATUS_LINE;
    /* On their own, the live model's policies leave the ring in memory. */
    bool admitted = core != TO_MEMORY && (of_packet || chosen.injects);
    struct outcome outcome = { 0 };

    no_longer_unread(state);
    FOR_CHOSEN(policy) {
        admitted = admitted && (!policy->admits || policy->admits(line));
    }
    if (admitted && chosen.injects) {
        hierarchy_inject(model.caches, line->arrival->llc, line->line, true, &outcome);
    } else {
        hierarchy_dma(model.caches, line->line, &(int){ admitted ? core : TO_MEMORY },
                      &outcome);
    }
    *state = (struct line_state){ number, line->arrival->llc, of_packet,
                                  line->role == PAYLOAD_LINE, of_packet && admitted };
    model.unread[state->llc] += state->unread;
    lines += of_packet;
    injected += state->unread;
    written_back += outcome.events[0][WRITTEN_BACK];
    FOR_CHOSEN(policy) {
        if (policy->wrote) {
            policy->wrote(line, admitted);
        }
    }
}

static void write_all(const struct arrival *arrival, int core)
{
    const struct dma *dma = arrival->dma;
    uint64_t headers_end = dma->is.prefix_bytes + arrival->headers.bytes, offset = 0;
    unsigned count[PAYLOAD_LINE + 1] = { 0 };

    for (unsigned i = 0; i < dma->is.transfers; i++) {
        const struct capture_transfer *t = &dma->transfers[i];
        uint64_t at = t->address, end = at + t->bytes;

        for (; t->kind != READ_DESCRIPTOR && at < end; at += LINE_BYTES - at % LINE_BYTES) {
            struct nic_line line = { arrival, at / LINE_BYTES, STATUS_LINE, 0 };

            if (t->kind == WRITE_DATA) {
                line.role = offset + at - t->address < headers_end ? HEADER_LINE :
                                                                     PAYLOAD_LINE;
            }
            line.index = count[line.role]++;
            write_line(&line, core);
        }
        offset += t->kind == WRITE_DATA ? t->bytes : 0;
    }
    bytes += offset > dma->is.prefix_bytes ? offset - dma->is.prefix_bytes : 0;
}

void nic_receive(const struct dma *dma)
{
    union xenio_map_row row = { dma->is.row };
    bool mapped = row.f.flags & XENIO_ROW_VALID && row.f.cpu < model.shape.cores;
    struct arrival arrival = {
        dma, headers_parse(dma->is.head, dma->is.head_bytes), dma->is.interrupt_core,
        mapped ? row.f.cpu : -1, TO_MEMORY
    };
    int core = TO_MEMORY;

    /* An entry that was skipped has no frame. */
    if (dma->is.head_bytes) {
        core = chosen.place ? chosen.place(&arrival) :
               chosen.injects ? (int)arrival.interrupt_core : TO_MEMORY;
        if ((unsigned)core < model.shape.cores) {
            arrival.llc = core / model.shape.cores_per_llc;
        } else {
            core = TO_MEMORY;
        }
        packets++;
        lost_a_line[++number % RECENT_PACKETS] = false;
        FOR_CHOSEN(policy) {
            if (policy->arrives) {
                policy->arrives(&arrival);
            }
        }
    }
    write_all(&arrival, core);
}
