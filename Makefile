# Entry points. The work is done by tools/builder; docs/building.md describes it.
# Options given to make reach the tools through the environment. Config.mk has the defaults.

PYTHON := /usr/bin/python3
export PYTHONPATH := $(CURDIR)/tools/builder:$(CURDIR)/tools/lab:$(CURDIR)/tools/meter:$(CURDIR)/tools/xenio:$(CURDIR)/tools/xenoprof:$(CURDIR)/tools/bench:$(CURDIR)/tools/soak

.PHONY: all deb check test test-full demo bench dca soak refresh clean help bootstrap
.NOTPARALLEL:

all: bootstrap ## Build the hypervisor and dom0's modules into build/dist
	@$(PYTHON) -m xenio_build dist

deb: bootstrap ## Build the Debian packages into build/deb
	@$(PYTHON) -m xenio_build deb

demo: bootstrap ## Boot stock Xen and xenio nested, send traffic, and compare them
	@$(PYTHON) -m xenio_bench demo

bench: bootstrap ## Run the benchmark; the report goes to build/bench
	@$(PYTHON) -m xenio_bench run

dca: bootstrap ## Compare DCA policies in the cache model; the report goes to build/dca
	@$(PYTHON) -m xenio_bench dca

soak: bootstrap ## Churn a debug host under verified traffic; the report goes to build/soak
	@$(PYTHON) -m xenio_soak

check: bootstrap ## Lint, types and unit tests; no VM
	@$(PYTHON) -m xenio_build check

test: bootstrap ## The checks, and the nested tests of every feature
	@$(PYTHON) -m xenio_build test

test-full: bootstrap ## The same, with the slow combinations
	@$(PYTHON) -m xenio_build test-full

refresh: bootstrap ## Look up Debian's current Xen and kernel for the lab
	@$(PYTHON) -m xenio_build refresh

clean: bootstrap ## Empty build/, except for patch edits that are not saved yet
	@$(PYTHON) -m xenio_build clean

help: ## Show this list
	@sed -n 's/^\([a-z-]*\):.*## /\1|/p' Makefile | awk -F'|' '{ printf "make %-10s %s\n", $$1, $$2 }'
	@echo 'Options: XEN_VERSION=VERSION, XEN_SRC=DIRECTORY, ALLOW_OLD_XEN=1'

bootstrap:
	@scripts/bootstrap python3
