# The flame graph's page, `make demo`, and the viewers that the tests open outputs with.

# The page is compiled into the program: each of its files becomes the bytes of an initializer.
FLAMEGRAPH_PARTS := $(patsubst userspace/format/%,$(BUILD)/generated/%.inc,$(wildcard userspace/format/flamegraph/*))

$(BUILD)/generated/flamegraph/%.inc: userspace/format/flamegraph/%
	@mkdir -p $(@D)
	od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' >$@

GENERATED += $(FLAMEGRAPH_PARTS)
$(BUILD)/obj/userspace/format/html.o: $(FLAMEGRAPH_PARTS)

DEMO ?= $(BUILD)/demo.html

# Idle BLAS workers spin, which on a large machine would dwarf the rest.
.PHONY: demo
demo: $(BUILD)/pyperfd ## profile examples/tones.py, and write a flame graph (as root)
	OPENBLAS_NUM_THREADS=1 $< --frequency 999 --output $(DEMO) -- $(PYTHON) examples/tones.py
	@echo 'Open file://$(abspath $(DEMO)) in a browser.'

# speedscope comes from its makers' npm package. Node.js only fetches it, and none of its scripts is run.
SPEEDSCOPE_VERSION := 1.25.0
SPEEDSCOPE := $(CACHE)/speedscope-$(SPEEDSCOPE_VERSION).tgz
NODE_PREFIX := $(CACHE)/node-22

$(NODE_PREFIX)/installed:
	$(call conda_create,nodejs=22)

$(SPEEDSCOPE): | $(NODE_PREFIX)/installed
	$(call exclusively,speedscope,cd "$(@D)" && PATH="$(NODE_PREFIX)/bin:$$PATH" \
		npm pack --silent --ignore-scripts speedscope@$(SPEEDSCOPE_VERSION))

$(BUILD)/targets/speedscope/index.html: $(SPEEDSCOPE)
	@mkdir -p $(@D)
	tar --extract --touch --file $< --directory $(@D) --strip-components=3 package/dist/release

$(BUILD)/targets/made_up_profile: $(BUILD)/obj/tests/e2e/viewers/made_up_profile.o $(ARCHIVE)
	@mkdir -p $(@D)
	$(LINK) $(LDLIBS)

e2e-programs: $(BUILD)/targets/made_up_profile $(BUILD)/targets/speedscope/index.html
