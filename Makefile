# Entry points. The work is done by tools/xenio_build; docs/building.md describes it.
# Options given to make reach the tools through the environment. Config.mk has the defaults.

.PHONY: all deb check test test-full demo bench dca soak docs refresh clean help
.NOTPARALLEL:

all: ## Build the hypervisor and dom0's modules into build/dist
	@scripts/tool xenio_build dist

deb: ## Build the Debian packages into build/deb
	@scripts/tool xenio_build deb

demo: ## Boot stock Xen and xenio nested, send traffic, and compare them
	@scripts/tool xenio_bench demo

bench: ## Run the benchmark; the report goes to build/bench
	@scripts/tool xenio_bench run

dca: ## Compare DCA policies in the cache model; the report goes to build/dca
	@scripts/tool xenio_cache.studies

soak: ## Churn a debug host under verified traffic; the report goes to build/soak
	@scripts/tool xenio_soak

docs: ## Generate docs/reference from the commands' own help
	@scripts/tool xenio_docs

check: ## Lint, types and unit tests; no VM
	@scripts/tool xenio_build check

test: ## The checks, and the nested tests of every feature
	@scripts/tool xenio_build test

test-full: ## The same, with the slow combinations
	@scripts/tool xenio_build test-full

refresh: ## Look up Debian's current Xen and kernel for the lab
	@scripts/tool xenio_build refresh

clean: ## Empty build/, except for patch edits that are not saved yet
	@scripts/tool xenio_build clean

help: ## Show this list
	@sed -n 's/^\([a-z-]*\):.*## /\1|/p' Makefile | awk -F'|' '{ printf "make %-10s %s\n", $$1, $$2 }'
	@echo 'Options: XEN_VERSION=VERSION, XEN_SRC=DIRECTORY, ALLOW_OLD_XEN=1'
