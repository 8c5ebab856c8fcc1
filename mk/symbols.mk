# What the tests of native names and unwind rules run, besides pyperfd.

e2e-programs: $(BUILD)/targets/read_object

$(BUILD)/targets/read_object: $(BUILD)/obj/tests/drivers/read_object.o $(ARCHIVE)
	@mkdir -p $(@D)
	$(LINK) $(LDLIBS)
