"""Boots Debian kernels under QEMU and runs pyperfd's tests in them. mk/test.mk is the front end."""
