# `make` builds build/pyperfd. Each file under mk/ adds one group of targets; `make help` lists them.

VERSION := 0.1.0
BUILD ?= build
# What tests download or take long to make: interpreters, guest roots, oracles.
CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/pyperfd
PYTHON ?= /usr/bin/python3

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:

# Steps are named, not spelled out, unless V=1.
ifneq ($(V),1)
.SILENT:
MAKEFLAGS += --no-print-directory
endif
step = @printf '  %-4s %s\n' $(1) $@

include mk/toolchain.mk mk/sources.mk
include $(filter-out mk/toolchain.mk mk/sources.mk,$(sort $(wildcard mk/*.mk)))

.PHONY: help clean
help: ## list the targets
	@sed -n 's/^\([a-z0-9-]*\):.*## \(.*\)/\1\t\2/p' $(MAKEFILE_LIST) | sort | expand -t 16

clean: ## remove what was built
	rm -rf $(BUILD)
