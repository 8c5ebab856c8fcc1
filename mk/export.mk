# The oracle that decodes uploads in the end-to-end tests. Debian 12's Go is too old for the Collector's packages,
# so the compiler comes from conda-forge. GO=PATH names another.

GO_VERSION := 1.26.3
GO_PREFIX := $(CACHE)/go-$(GO_VERSION)
GO ?= $(GO_PREFIX)/bin/go
GO_ENVIRONMENT = CGO_ENABLED=0 GOTOOLCHAIN=local GOROOT= GOPATH=$(CACHE)/go GOCACHE=$(CACHE)/go/build \
	GOFLAGS='-buildvcs=false -modcacherw'

$(GO_PREFIX)/.ready:
	$(call conda_create,go-nocgo=$(GO_VERSION))

$(GO_PREFIX)/bin/go: | $(GO_PREFIX)/.ready ;

$(BUILD)/targets/oracle: $(wildcard tests/oracle/*) | $(GO)
	cd tests/oracle && $(GO_ENVIRONMENT) $(GO) build -o $(abspath $@) .

e2e-programs: $(BUILD)/targets/oracle
