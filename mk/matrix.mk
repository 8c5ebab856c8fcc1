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

$(foreach release,$(MATRIX_RELEASES),$(call python_stamp,$(call series_of,$(release)))):
	$(call conda_create,$(call conda_python,$(patsubst installed-%,%,$(@F))) numpy)

$(RELEASES_DIR)/%/installed:
	$(call conda_create,--no-deps $(call conda_python,$*))

.PHONY: pythons test-matrix interpreter-programs
pythons: $(call python_stamp,$(MATRIX))

# Every interpreter gets these files whole, and the portable tests of those that depend on its version.
MATRIX_WHOLE := $(patsubst %,tests/e2e/test_%.py,line_tables python_frames)
MATRIX_PORTABLE := $(patsubst %,tests/e2e/test_%.py,accuracy merge threads)
MATRIX_PYTEST = $(PYTEST) --pyperfd=$(BUILD)/pyperfd $(MATRIX:%=--python=$(PYTHONS_DIR)/%/bin/python) $(PYTEST_FLAGS)

test-matrix: e2e-programs pythons ## end-to-end tests on every CPython (as root); MATRIX=3.9 picks
	$(MATRIX_PYTEST) $(MATRIX_WHOLE)
	$(MATRIX_PYTEST) $(MATRIX_PORTABLE) -m portable

# What the tests of unusual interpreters run. They find the cache through the environment.
export PYPERFD_TEST_CACHE := $(CACHE)
ifndef SANITIZE
test-e2e: interpreter-programs
endif
interpreter-programs: $(CACHE)/tools/spin_bundle $(CACHE)/musl-python/bin/python $(call python_stamp,3.14) \
	$(call release_stamp,3.12.0 3.14.0)

$(CACHE)/musl-python/bin/python:
	$(call exclusively,musl,tests/e2e/build_musl_python.sh "$(CACHE)/musl-python")

$(CACHE)/tools/installed:
	$(call conda_create,$(call conda_python,$(call release_of,3.12)) numba pyinstaller)

$(CACHE)/tools/spin_bundle: | $(CACHE)/tools/installed
	$(call exclusively,bundle,cd "$(@D)" && bin/pyinstaller --log-level ERROR --onefile --name $(@F) \
		--distpath . "$(CURDIR)/tests/e2e/targets/spin.py")
