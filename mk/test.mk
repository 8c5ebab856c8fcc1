# The end-to-end tests, and `make test`. TESTS names test files, and PYTEST_FLAGS goes to pytest:
#   make test-e2e TESTS=tests/e2e/test_merge.py PYTEST_FLAGS='-k order'
# Other files under mk/ add what the tests need as prerequisites of e2e-programs.

TESTS ?= tests/e2e
PYTEST = $(PYTHON) -m pytest

# tests/e2e/targets/libNAME.c becomes a shared library, and any other NAME.c a program. They are built as
# packagers build extensions, and never with sanitizers. HELPER_FLAGS may be set per target.
HELPERS_DIR := $(BUILD)/targets
HELPER_NAMES := $(basename $(notdir $(wildcard tests/e2e/targets/*.c)))
HELPERS := $(addprefix $(HELPERS_DIR)/,$(addsuffix .so,$(filter lib%,$(HELPER_NAMES))) \
	$(filter-out lib%,$(HELPER_NAMES)))
BUILD_HELPER = $(CC) $(TARGET_FLAGS) -std=gnu11 -D_GNU_SOURCE -Wall -Wextra -O2 -g -fomit-frame-pointer -pthread \
	$(HELPER_FLAGS) $(TARGET_LDFLAGS) -o $@ $<

$(HELPERS_DIR)/lib%.so: tests/e2e/targets/lib%.c
	@mkdir -p $(@D)
	$(BUILD_HELPER) -shared -fPIC

$(HELPERS_DIR)/%: tests/e2e/targets/%.c
	@mkdir -p $(@D)
	$(BUILD_HELPER)

$(HELPERS_DIR)/libstacks.so: HELPER_FLAGS = -gz
$(HELPERS_DIR)/framed: HELPER_FLAGS = -fno-omit-frame-pointer -fno-optimize-sibling-calls

# tests/drivers/NAME.c is a program made of pyperfd's own code, for what no recording could show as exactly.
DRIVERS := $(patsubst tests/drivers/%.c,$(HELPERS_DIR)/%,$(wildcard tests/drivers/*.c))

$(DRIVERS): $(HELPERS_DIR)/%: $(BUILD)/obj/tests/drivers/%.o $(ARCHIVE)
	@mkdir -p $(@D)
	$(LINK) $(LDLIBS)

.PHONY: test test-e2e test-sanitize helpers e2e-programs sanitize-programs
helpers: $(HELPERS)
e2e-programs: $(BUILD)/pyperfd helpers $(DRIVERS)

test: test-unit test-e2e ## the unit and end-to-end tests (as root)

test-e2e: e2e-programs ## end-to-end tests of the real binary (as root); TESTS=FILE runs one file
	$(PYTEST) $(TESTS) --pyperfd=$(BUILD)/pyperfd $(PYTEST_FLAGS)

sanitize-programs:
	$(MAKE) BUILD=$(BUILD)/sanitize SANITIZE=1 $(BUILD)/sanitize/pyperfd

test-sanitize: ## end-to-end tests of a build with ASan and UBSan (as root)
	$(MAKE) BUILD=$(BUILD)/sanitize SANITIZE=1 test-e2e PYTEST_FLAGS='-m "portable or sanitize" $(PYTEST_FLAGS)'
