# Installs the Debian packages that packages/*.txt list. Beside `demo` or `all` it installs only what those
# need, so that `sudo make setup demo` does not fetch QEMU and a browser.

SETUP_TOPICS ?= $(if $(filter-out setup demo all install,$(MAKECMDGOALS)),*,$(if $(word 2,$(MAKECMDGOALS)),build demo,*))

.PHONY: setup
setup: ## install the packages for building, testing and benchmarks (as root)
	@packages/install.sh $(wildcard $(SETUP_TOPICS:%=packages/%.txt))

ifneq ($(filter setup,$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif
