# speedscope, which the tests open its format with, comes from its makers' npm package. Node.js only fetches it,
# and none of its scripts is run.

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

e2e-programs: $(BUILD)/targets/speedscope/index.html
