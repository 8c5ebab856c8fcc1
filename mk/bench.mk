# The benchmark; docs/performance.md has its method. PARTS picks parts, and BENCH_FLAGS the rest:
#   make bench PARTS=peers BENCH_FLAGS='--workloads mixed --tools pyperfd py-spy --rates 999 --time-factor 4'

# They need different versions of libunwind, so each has an environment of its own.
PY_SPY := $(CACHE)/bench/py-spy-0.4.2
AUSTIN := $(CACHE)/bench/austin-3.7.0

$(CACHE)/bench/py-spy-%/installed:
	$(call conda_create,py-spy=$*)

$(CACHE)/bench/austin-%/installed:
	$(call conda_create,austin=$*)

$(BUILD)/bench/floor: $(BUILD)/obj/tests/bench/floor.o
	@mkdir -p $(@D)
	$(LINK) -lbpf

$(BUILD)/bench/liblarge.so: tests/e2e/targets/libstacks.c tests/bench/large_library.S
	@mkdir -p $(@D)
	$(CC) -O2 -shared -fPIC -pthread -o $@ $^

.SECONDEXPANSION:

.PHONY: bench
bench: $(BUILD)/pyperfd helpers $(BUILD)/bench/floor $(BUILD)/bench/liblarge.so \
	$(PY_SPY)/installed $(AUSTIN)/installed $$(call python_stamp,3.15)
bench: ## measure cost beside other profilers (as root); PARTS=scale runs one part
	@PYTHONPATH=tests/e2e $(PYTHON) tests/bench/bench.py --build $(abspath $(BUILD)) --py-spy $(PY_SPY)/bin/py-spy \
		--austin $(AUSTIN)/bin/austin --new-python $(PYTHONS_DIR)/3.15/bin/python \
		$(if $(PARTS),--parts $(PARTS)) $(BENCH_FLAGS)
