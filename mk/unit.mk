# C unit tests: each tests/unit/test_NAME.c is a cmocka program, run from the top of the tree.
# UNIT=NAME runs one.

UNIT ?= *
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/test_$(UNIT).c))

$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(ARCHIVE)
	@mkdir -p $(@D)
	$(LINK) $(LDLIBS) -lcmocka

.PHONY: test-unit run-unit
test-unit: ## C unit tests under ASan and UBSan
	$(MAKE) BUILD=$(BUILD)/sanitize SANITIZE=1 run-unit

run-unit: $(UNIT_TESTS)
	@set -e; for test in $^; do $$test; done
