# `make lint` checks every source file; FILES='a.c b.py' checks a few. `make format` takes FILES too.

FILES ?= $(wildcard $(shell git ls-files --cached --others --exclude-standard 2>/dev/null || \
	find . -type f -not -path './$(BUILD)/*' -not -path './.git/*' -printf '%P\n'))
LINTED = $(filter-out tests/fuzz/corpus/%,$(FILES))
scripts_for = $(shell awk 'FNR == 1 && /^.!.*$(1)/ { print FILENAME } { nextfile }' $(LINTED) /dev/null)

C_FILES = $(filter %.c %.h,$(LINTED))
SHELL_FILES = $(sort $(filter %.sh %.bash,$(LINTED)) $(call scripts_for,sh$$))
PYTHON_FILES = $(sort $(filter %.py,$(LINTED)) $(call scripts_for,python))
TYPED_FILES = $(filter-out tests/e2e/%,$(foreach file,$(PYTHON_FILES), \
	$(if $(filter test_% conftest.py,$(notdir $(file))),,$(file))))
VIEWER_FILES = $(filter viewer/%.js viewer/%.mjs viewer/%.css,$(LINTED))
# Runs a command on a list of files, unless that is empty.
on_files = $(if $(strip $(2)),@echo '$(1)' && $(1) $(2))

.PHONY: lint lint-includes lint-words lint-format lint-tidy lint-shell lint-python lint-viewer format
lint: lint-includes lint-words lint-format lint-shell lint-python lint-viewer lint-tidy ## formatters and linters, on everything or on FILES

lint-includes:
	$(PYTHON) mk/check_includes.py

# The product uses the field's plain words in place of these.
PRIVATE_WORDS := strangers?|doubt(s|ful)?|heat|welcome|census|misled|ma[kd]e.good|handicaps?|ledgers?|spell
lint-words:
	! grep -rniE '(^|[^a-z])($(PRIVATE_WORDS))([^a-z]|$$)' bpf daemon include userspace walk

lint-format:
	$(call on_files,clang-format --dry-run --Werror,$(C_FILES))

lint-shell:
	$(call on_files,shellcheck --external-sources,$(SHELL_FILES))

# Each folder of scripts stands alone, and two may hold a module of the same name. mypy does not follow the
# benchmark's imports into the tests' harness, so the benchmark is loaded.
lint-python:
	$(call on_files,$(PYTHON) -m black --quiet --check --diff --line-length 110,$(PYTHON_FILES))
	$(call on_files,$(PYTHON) -m flake8,$(PYTHON_FILES))
	@set -e; $(foreach folder,$(sort $(dir $(TYPED_FILES))),echo mypy $(folder); \
		$(PYTHON) -m mypy --strict --scripts-are-modules --no-error-summary --cache-dir $(BUILD)/mypy \
		$(foreach file,$(TYPED_FILES),$(if $(filter $(folder),$(dir $(file))),$(file)));)
	PYTHONPATH=tests/e2e $(PYTHON) tests/bench/bench.py --help >/dev/null

node_tool = @echo $(1) && "$(NODE_PREFIX)/bin/node" "$(NODE_TOOLS)/node_modules/$(2)"
PRETTIER = $(call node_tool,prettier,prettier/bin/prettier.cjs) --log-level warn
VIEWER_TOOLS = $(if $(VIEWER_FILES),$(NODE_TOOLS)/installed)

# Types cross modules, so one changed file has them all checked. Joined, two may clash over a name.
lint-viewer: $(VIEWER_TOOLS) $(VIEWER)/script.js
ifneq ($(VIEWER_FILES),)
	$(PRETTIER) --check $(VIEWER_FILES)
	$(call node_tool,eslint,eslint/bin/eslint.js) --config viewer/eslint.config.mjs --max-warnings 0 viewer
	$(call node_tool,tsc,typescript/bin/tsc) --project viewer
	"$(NODE_PREFIX)/bin/node" --check --input-type=module <$(VIEWER)/script.js
endif

# One process reads all the files, because starting clang-tidy takes a third as long as checking one.
tidy = $(if $(1),@echo clang-tidy && clang-tidy --quiet $(1) -- $(2) -fno-caret-diagnostics)
lint-tidy: $(GENERATED)
	$(call tidy,$(filter bpf/%.c,$(C_FILES)),$(BPF_CPPFLAGS) $(BPF_CFLAGS) -DARCH_HEADER='"arch/x86_64.h"')
	$(call tidy,$(filter-out bpf/% %.h,$(C_FILES)),$(ALL_CPPFLAGS) -include mk/analyzer.h -std=gnu11 -Wall -Wextra -Wshadow)

format: $(VIEWER_TOOLS) ## reformat everything, or FILES
	$(if $(VIEWER_FILES),$(PRETTIER) --write $(VIEWER_FILES))
	$(call on_files,clang-format -i,$(C_FILES))
	$(call on_files,$(PYTHON) -m black --quiet --line-length 110,$(PYTHON_FILES))
