// SPDX-License-Identifier: GPL-2.0-only
/* Defines the tracepoints that xenio_trace.h declares. */

#include "xenio_private.h"

#define CREATE_TRACE_POINTS
#include "xenio_trace.h"
