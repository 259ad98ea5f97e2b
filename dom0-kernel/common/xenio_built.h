/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Which fast paths has this module been built with?
 *
 * The build compares upstream's source with the module's list in fingerprints/,
 * and writes xenio_verdict.h. That has a constant for each path in the list,
 * such as XENIO_BUILT_NETBACK_TX for netback-tx. It is 0 if something that the
 * path stands in for has changed, and the path must then never be taken.
 */
#ifndef _XENIO_BUILT_H
#define _XENIO_BUILT_H

#include "xenio_verdict.h"

#endif
