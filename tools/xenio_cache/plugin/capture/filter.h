/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Keeps out of a capture the accesses that can change no cache.
 *
 * Each core has a direct-mapped cache of CAPTURE_L1_SETS lines.  A line in it is
 * the newest of its set in any LRU L1 with that many sets or more, so another
 * hit changes nothing there.  A store must also find its line still dirty.
 * Another core's prefetcher may clean any line of a page that it touches, so
 * that ends the claim for the whole page.
 *
 * A policy may take a copy away from the CPU, and its lines out of every L1.
 * So a copy's accesses and the others never stand in for each other.
 */
#ifndef METER_CAPTURE_FILTER_H
#define METER_CAPTURE_FILTER_H

#include <stdbool.h>
#include <stdint.h>

void filter_reset(unsigned cores);

/* Needs no lock: an access that is dropped goes before any that it raced with. */
bool filter_drops(unsigned core, uint64_t line, bool store, bool copying);

/* Calls of these two must not overlap. */
void filter_keep(unsigned core, uint64_t line, bool store, bool copying);
void filter_remove(uint64_t line);

#endif
