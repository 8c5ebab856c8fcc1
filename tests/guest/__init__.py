"""Boots Debian kernels under QEMU and runs pyperfd's tests in them. mk/guest.mk is the front end."""
