# Every supported CPython, from conda-forge. $(PYTHONS_DIR)/3.13t/bin/python is one, with NumPy, and a rule
# that needs it depends on $(call python_stamp,3.13t). MATRIX='3.9 3.14t' narrows `make test-matrix`.

MATRIX_RELEASES := 3.6.15 3.7.12 3.8.20 3.9.23 3.10.22 3.11.17 3.12.15 3.13.16 3.13.13t 3.14.8 3.14.7t 3.15.1
PYTHONS_DIR := $(CACHE)/pythons
# Single releases, without any library: $(RELEASES_DIR)/3.12.0/bin/python.
RELEASES_DIR := $(CACHE)/releases

threading_of = $(if $(filter %t,$(1)),t)
series_of = $(basename $(1))$(call threading_of,$(1))
release_of = $(strip $(foreach each,$(MATRIX_RELEASES),$(if $(filter $(1),$(call series_of,$(each))),$(each))))
# conda-forge tells CPython from PyPy, and free-threaded builds from the others, by the build string.
conda_python = 'python=$(1:t=)=*_$(if $(filter 3.13.% 3.14.% 3.15.%,$(1)),cp$(subst .,,$(call series_of,$(1))),cpython)'
python_stamp = $(foreach series,$(1),$(PYTHONS_DIR)/$(series)/installed-$(call release_of,$(series)))
release_stamp = $(1:%=$(RELEASES_DIR)/%/installed)

MATRIX ?= $(foreach release,$(MATRIX_RELEASES),$(call series_of,$(release)))
CONDA_CREATE = micromamba create --quiet --yes --no-pyc --override-channels -c conda-forge -p $(@D)

$(foreach release,$(MATRIX_RELEASES),$(call python_stamp,$(call series_of,$(release)))):
	$(CONDA_CREATE) $(call conda_python,$(patsubst installed-%,%,$(@F))) numpy
	@touch $@

$(RELEASES_DIR)/%/installed:
	$(CONDA_CREATE) --no-deps $(call conda_python,$*)
	@touch $@

.PHONY: pythons test-matrix
pythons: $(call python_stamp,$(MATRIX))

test-matrix: e2e-programs pythons ## the portable end-to-end tests on every CPython (as root); MATRIX=3.9 picks
	$(PYTEST) $(TESTS) -m portable --pyperfd=$(BUILD)/pyperfd \
		$(MATRIX:%=--python=$(PYTHONS_DIR)/%/bin/python) $(PYTEST_FLAGS)
