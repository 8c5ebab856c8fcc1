# Tests on other kernels and architectures, under QEMU. tests/guest/catalog.py lists the guests.
#   make test-guest GUEST=riscv64 TESTS=tests/e2e/test_merge.py PYTEST_FLAGS='-k order'
#   make test-guest GUEST=armhf NATIVE=1    (compiles in the guest, instead of cross-building)
#   make guest-run GUEST=x86_64-5.10 CMD='pyperfd doctor'

GUEST ?= x86_64-5.10
CI_GUESTS := x86_64-5.10 restricted aarch64 aarch64-smp riscv64
# To save time, CI runs only the tests of native stacks on these.
CI_BRIEF_GUESTS := aarch64-16k armhf
BRIEF_TESTS := tests/e2e/test_merge.py tests/e2e/test_unwinding.py
GUEST_TOOL = $(PYTHON) -m tests.guest --cache $(CACHE)/guests --build $(BUILD) $(if $(NATIVE),--native --timeout 7200)
GUEST_TESTS = $(if $(filter file,$(origin TESTS)),,$(TESTS)) $(PYTEST_FLAGS)

.PHONY: test-guest test-guests test-clang guest-run
test-guest: ## the portable end-to-end tests in one emulated machine, such as GUEST=aarch64
	$(GUEST_TOOL) test $(GUEST) -- $(GUEST_TESTS)

test-guests: ## the same in each guest that CI runs
	$(GUEST_TOOL) test $(CI_GUESTS) -- $(GUEST_TESTS)
	$(GUEST_TOOL) test $(CI_BRIEF_GUESTS) -- $(BRIEF_TESTS) $(PYTEST_FLAGS)

# Each clang makes other BPF code, with other needs of stack. Debian 13 has this one.
OTHER_CLANG ?= clang-19
test-clang: ## the BPF that OTHER_CLANG makes, under the oldest verifier; and the service on that kernel
	$(MAKE) test-guest BUILD=$(BUILD)/$(OTHER_CLANG) CLANG=$(OTHER_CLANG) GUEST=x86_64-5.10 \
		TESTS='$(patsubst %,tests/e2e/test_%.py,platform unwinding daemon)' PYTEST_FLAGS='-m "" $(PYTEST_FLAGS)'

guest-run: export GUEST_COMMAND = $(value CMD)
guest-run: ## run CMD in GUEST, with this folder shared and pyperfd on the PATH
	$(GUEST_TOOL) run $(GUEST) "$$GUEST_COMMAND"

# Debian 11 has no libbpf 1. There the host's build runs on the host's libraries, which the guest mounts at /host.
$(BUILD)/on-host-libraries/pyperfd: $(BUILD)/obj/daemon/main.o $(ARCHIVE)
	@mkdir -p $(@D)
	$(LINK) $(LDLIBS) -Wl,--dynamic-linker=/host/ld-linux-x86-64.so.2,--disable-new-dtags,-rpath=/host
