# The service over time, and under a real systemd.

SOAK_SECONDS ?= 1200

.PHONY: soak test-soak test-systemd
soak: e2e-programs ## the daemon for 20 minutes under churn and faults (as root)
	SOAK_SECONDS=$(SOAK_SECONDS) $(PYTEST) tests/e2e/soak.py --capture=no --pyperfd=$(BUILD)/pyperfd

test-soak: SOAK_SECONDS = 28
test-soak: soak ## `make soak` for half a minute

test-systemd: deb ## install the package in an emulated machine, and run the unit there
	$(GUEST_TOOL) --no-build run systemd 'tests/systemd/test_unit.sh $(BUILD)/pyperfd_$(VERSION)_amd64.deb'
