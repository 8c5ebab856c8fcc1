# What tests and the benchmark download or take long to make. It goes in $(CACHE), which checkouts may share.

# Runs a command that makes $@, unless another make, which shares the cache, has done so meanwhile.
exclusively = mkdir -p "$(CACHE)" && (flock 9 && test -e "$@" || { $(2); }) 9>"$(CACHE)/$(1).lock"
# Makes the environment that holds the stamp $@.
conda_create = $(call exclusively,conda,micromamba create --quiet --yes --no-pyc --override-channels \
	-c conda-forge -p "$(@D)" $(1) && touch "$@")

# --- Interpreters ---

# Every supported CPython 3, from conda-forge. $(PYTHONS_DIR)/3.13t/bin/python is one, with NumPy, and a rule
# that needs it depends on $(call python_stamp,3.13t).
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

.PHONY: pythons interpreter-programs
pythons: $(call python_stamp,$(MATRIX))

# What the tests of unusual interpreters run. They find the cache through the environment.
export PYPERFD_TEST_CACHE := $(CACHE)
interpreter-programs: $(CACHE)/tools/spin_bundle $(CACHE)/musl-fnv-python/bin/python $(call python_stamp,3.8 3.9 3.12 3.14 3.14t) \
	$(call release_stamp,3.12.0 3.14.0)

$(CACHE)/musl-fnv-python/bin/python:
	$(call exclusively,musl,tests/e2e/build_musl_python.sh "$(CACHE)/musl-fnv-python")

$(CACHE)/tools/installed:
	$(call conda_create,$(call conda_python,$(call release_of,3.12)) numba pyinstaller)

$(CACHE)/tools/spin_bundle: | $(CACHE)/tools/installed
	$(call exclusively,bundle,cd "$(@D)" && bin/pyinstaller --log-level ERROR --onefile --name $(@F) \
		--distpath . "$(CURDIR)/tests/e2e/targets/spin.py")

# greenlet's structs differ between its releases, and between CPython's.
GEVENT_STAMPS := $(patsubst %,$(CACHE)/gevent/%/installed,3.10 3.14)
interpreter-programs: $(GEVENT_STAMPS)

$(CACHE)/gevent/%/installed:
	$(call conda_create,$(call conda_python,$(call release_of,$*)) gevent=25.9.1 greenlet=3.3.0)

include mk/python2.mk

# --- DataFrames ---

# With PyArrow, pandas keeps strings in Arrow's memory. Change the folder's number as for the frameworks below.
PANDAS := $(CACHE)/pandas-1

$(PANDAS)/installed:
	$(call conda_create,$(call conda_python,$(call release_of,3.13)) pandas=3.0.6 pyarrow-core=25.0.0 \
		libarrow-compute=25.0.0)

$(PANDAS)/compiled: $(PANDAS)/installed
	PYTHONDONTWRITEBYTECODE= $(@D)/bin/python -c 'import pandas, pyarrow.compute'
	touch $@

# --- Frameworks ---

# The newest releases that the recipes are tested with. Change the folder's number with them, here and in the tests.
FRAMEWORKS := $(CACHE)/frameworks-1

$(FRAMEWORKS)/installed:
	$(call conda_create,$(call conda_python,$(call release_of,3.13)) aiohttp=3.14.3 anyio=4.15.1 asgiref=3.11.1 \
		celery=5.6.3 django=6.0.3 fastapi-core=0.136.3 flask=3.1.3 gevent=25.9.1 gunicorn=25.3.0 httptools=0.7.1 \
		opentelemetry-sdk=1.44.0 sentry-sdk=2.55.0 starlette=1.6.0 structlog=25.5.0 uvicorn=0.54.0 uvloop=0.22.1 \
		aiosqlite=0.22.1 sqlalchemy=2.1.4)

# Their packages have no bytecode. Where Python may write none, each server of each test would compile them again.
$(FRAMEWORKS)/compiled: $(FRAMEWORKS)/installed
	PYTHONDONTWRITEBYTECODE= $(@D)/bin/python -c 'import aiohttp.web, celery.bin.celery, celery.apps.worker, \
		django.core.asgi, django.core.wsgi, fastapi, flask, gunicorn.app.wsgiapp, gunicorn.workers.ggevent, \
		opentelemetry.sdk.trace, sentry_sdk, sqlalchemy.dialects.sqlite, sqlalchemy.ext.asyncio, structlog, uvicorn'
	touch $@

# --- Go ---

# Debian 12's Go is too old for the Collector's packages, which the tests' oracle uses. GO=PATH names another.
GO_VERSION := 1.26.3
GO_PREFIX := $(CACHE)/go-$(GO_VERSION)
GO ?= $(GO_PREFIX)/bin/go
GO_ENVIRONMENT = CGO_ENABLED=0 GOTOOLCHAIN=local GOROOT= GOPATH=$(CACHE)/go GOCACHE=$(CACHE)/go/build \
	GOFLAGS='-buildvcs=false -modcacherw'

$(GO_PREFIX)/.ready:
	$(call conda_create,go-nocgo=$(GO_VERSION))

$(GO_PREFIX)/bin/go: | $(GO_PREFIX)/.ready ;

# --- speedscope ---

# It comes from its makers' npm package. Node.js only fetches it, and none of its scripts is run.
SPEEDSCOPE_VERSION := 1.25.0
SPEEDSCOPE := $(CACHE)/speedscope-$(SPEEDSCOPE_VERSION).tgz
NODE_PREFIX := $(CACHE)/node-22

$(NODE_PREFIX)/installed:
	$(call conda_create,nodejs=22)

$(SPEEDSCOPE): | $(NODE_PREFIX)/installed
	$(call exclusively,speedscope,cd "$(@D)" && PATH="$(NODE_PREFIX)/bin:$$PATH" \
		npm pack --silent --ignore-scripts speedscope@$(SPEEDSCOPE_VERSION))

# --- What checks the page's scripts ---

# The folder is named after the lock file's contents, so a change there installs anew.
NODE_TOOLS := $(CACHE)/viewer-tools-$(firstword $(shell cksum <viewer/package-lock.json))

$(NODE_TOOLS)/installed: | $(NODE_PREFIX)/installed
	$(call exclusively,viewer-tools,mkdir -p "$(@D)" && cp viewer/package.json viewer/package-lock.json "$(@D)" && \
		cd "$(@D)" && PATH="$(NODE_PREFIX)/bin:$$PATH" npm ci --silent --ignore-scripts --no-audit && touch "$@")

# --- Other profilers ---

# They need different versions of libunwind, so each has an environment of its own.
PY_SPY := $(CACHE)/bench/py-spy-0.4.2
AUSTIN := $(CACHE)/bench/austin-3.7.0

$(CACHE)/bench/py-spy-%/installed:
	$(call conda_create,py-spy=$*)

$(CACHE)/bench/austin-%/installed:
	$(call conda_create,austin=$*)

# --- The benchmark's targets ---

# conda-forge's interpreter and its extensions carry DWARF. Change the folder's number with the packages.
BENCH_PYTHON := $(CACHE)/bench/python-1

$(BENCH_PYTHON)/installed:
	$(call conda_create,$(call conda_python,$(call release_of,3.12)) numpy=2.5.4 fastapi-core=0.136.3 flask=3.1.3 \
		gunicorn=25.3.0 uvicorn=0.54.0)

$(BENCH_PYTHON)/compiled: $(BENCH_PYTHON)/installed
	PYTHONDONTWRITEBYTECODE= $(@D)/bin/python -c 'import fastapi, flask, gunicorn.app.wsgiapp, numpy, uvicorn'
	touch $@

# The same code and symbols, without the DWARF.
$(BENCH_PYTHON)-stripped/stripped: $(BENCH_PYTHON)/compiled
	rm -rf "$(@D)"
	cp -a "$(<D)" "$(@D)"
	set -e; find "$(@D)" -type f \( -name '*.so*' -o -path '*/bin/python*' \) | while read -r file; do \
		if readelf --sections "$$file" 2>/dev/null | grep -q debug_info; then strip --strip-debug "$$file"; fi; \
	done
	touch $@
