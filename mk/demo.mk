# The README's first profile.

DEMO ?= $(BUILD)/demo.html

# Idle BLAS workers spin, which on a large machine would dwarf the rest.
.PHONY: demo
demo: $(BUILD)/pyperfd ## profile examples/tones.py, and write a flame graph (as root)
	OPENBLAS_NUM_THREADS=1 $< --frequency 999 --output $(DEMO) -- $(PYTHON) examples/tones.py
	@echo 'Open file://$(abspath $(DEMO)) in a browser.'
