# Build options. The command line and the environment win.
# The build tool reads this file too, so keep to NAME ?= VALUE lines.

# A version of Debian 13's Xen source package. The default is the newest that it lists.
XEN_VERSION ?=

# A Xen tree to build from instead. It is only read.
XEN_SRC ?=

# With 1, `make deb` accepts a Xen that is older than Debian's newest. Only for the lab.
ALLOW_OLD_XEN ?= 0

# The dom0 kernel series. The version is Debian 13's newest.
KERNEL ?= 6.12
