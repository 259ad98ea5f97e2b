# Upstream versions and build options. The command line and the environment win.
# The build tool reads this file too, so keep to NAME ?= VALUE lines.

# Debian's Xen source package. The checksums apply to this version alone; apt
# checks any other against Debian's signed index.
XEN_VERSION ?= 4.17.5+72-g01140da4e8-1
XEN_ORIG_SHA256 ?= 53922f4d0a02c577f2ea9d63f65989cd88715779eebeed879ca1d314103ee06e
XEN_DEBIAN_SHA256 ?= 5bcf3812c64585e270e0b3fa6ee8fd16dff7b9bc0f61375d648c64672484c4d9

# A Xen tree to build from instead. It is only read.
XEN_SRC ?=

# With 1, `make deb` accepts a Xen that is older than Debian's newest. Only for the lab.
ALLOW_OLD_XEN ?= 0

# The dom0 kernel series, 6.1 or 6.12. Debian's exact versions move, so they are
# looked up at the first build and again by `make refresh`.
KERNEL ?= 6.1
