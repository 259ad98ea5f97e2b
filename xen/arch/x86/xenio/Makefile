# SPDX-License-Identifier: GPL-2.0-only
obj-y += llc.o
obj-y += llc-decode.o
obj-y += llc-option.o
obj-y += prof-source.o
obj-y += prof-timer.o
obj-y += rdtsc.o
obj-y += unmap.o
