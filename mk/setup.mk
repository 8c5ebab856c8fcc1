# Installs the Debian packages that packages/*.txt list. Beside the goals below it installs only what those
# need, so that `sudo make setup demo` does not fetch QEMU and a browser.

TOPICS.all := build
TOPICS.install := build
TOPICS.demo := build demo
TOPICS.deb := build packaging
SETUP_TOPICS ?= $(or $(foreach goal,$(filter-out setup,$(MAKECMDGOALS)),$(or $(TOPICS.$(goal)),*)),*)

.PHONY: setup
setup: ## install the packages for building, testing and benchmarks (as root)
	@packages/install.sh $(wildcard $(SETUP_TOPICS:%=packages/%.txt))

# Other goals must wait, and the makefiles have already asked a compiler that may not be there yet. When one of
# them is remade, make reads them all again.
ifneq ($(and $(filter setup,$(MAKECMDGOALS)),$(word 2,$(MAKECMDGOALS)),$(if $(MAKE_RESTARTS),,first)),)
mk/setup.mk: setup
	@touch $@
endif
