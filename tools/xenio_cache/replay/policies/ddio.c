// SPDX-License-Identifier: GPL-2.0-only
/*
 * Intel's DDIO: the NIC writes into the LLC of its own socket.  A line that is
 * there is updated in place.  A new one may take only a few ways, which the CPUs
 * use too.  Farshin gives two as the default, in a note to section 2.3.2.2.
 */
#include "../policy.h"

static unsigned nr_ways = 2, nic_llc;

static const char *start(void)
{
    return nr_ways > model.shape.llc.ways ? "ways= is more than the LLC has" :
           nic_llc >= model.llcs ? "the machine has no LLC of the number in llc=" : NULL;
}

static int place(const struct arrival *arrival)
{
    (void)arrival;
    return nic_llc * model.shape.cores_per_llc;
}

static struct ways ways(unsigned llc, bool for_nic)
{
    (void)llc;
    return for_nic ? (struct ways){ FIRST_WAYS(nr_ways), 0 } : ANY_WAY;
}

REPLAY_POLICY(
    .name = "ddio",
    .summary = "Injects into a few ways of the NIC's own LLC",
    PARAMETERS(NUMBER("ways", nr_ways, 1, LEVEL_MAX_WAYS, "that a new line may take"),
               NUMBER("llc", nic_llc, 0, CAPTURE_MAX_CORES - 1, "the NIC's")),
    .injects = true, .start = start, .place = place, .ways = ways);
