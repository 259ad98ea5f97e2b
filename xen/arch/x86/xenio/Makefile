# SPDX-License-Identifier: GPL-2.0-only
obj-y += llc.o
obj-y += llc-decode.o
obj-y += llc-option.o
obj-$(CONFIG_PV) += rdtsc.o
obj-$(CONFIG_PV) += unmap.o
obj-$(CONFIG_XENOPROF) += prof-source.o
obj-$(CONFIG_XENOPROF) += prof-timer.o
