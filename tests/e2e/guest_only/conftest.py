"""These tests reconfigure the kernel, so their files are named such that pytest does not find them itself."""

import os
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def in_a_guest():
    assert os.environ.get("PYPERFD_DISPOSABLE_GUEST"), "refusing to reconfigure a real host"


@pytest.fixture
def setting():
    """setting(path, value) holds until the test ends."""
    before = {}

    def change(path, value):
        before.setdefault(path, Path(path).read_text())
        Path(path).write_text(str(value))

    yield change
    for path, value in before.items():
        Path(path).write_text(value)
