"""Has make build pyperfd and the tests' C helpers for a guest."""

import subprocess
from pathlib import Path

from .catalog import ARMV8_PAC, BULLSEYE_AMD64, Guest

CROSS = {"amd64": "x86_64", "arm64": "aarch64", "armhf": "arm", "riscv64": "riscv64"}


def make(*arguments: object) -> None:
    subprocess.run(["make", "--silent", "--no-print-directory", *map(str, arguments)], check=True)


def host_libraries(guest: Guest) -> dict[Path, Path]:
    """The share that on-host-libraries/pyperfd needs (mk/guest.mk)."""
    return {Path("/host"): Path("/usr/lib/x86_64-linux-gnu")} if guest.userland == BULLSEYE_AMD64 else {}


def pyperfd(build: Path, guest: Guest) -> Path:
    """One build serves every guest of an architecture."""
    cross = CROSS[guest.userland.architecture]
    if cross == "x86_64":
        program = build / ("on-host-libraries/pyperfd" if host_libraries(guest) else "pyperfd")
        make(f"BUILD={build}", program)
    else:
        program = build / cross / "pyperfd"
        make(f"BUILD={program.parent}", f"CROSS={cross}", program)
    return program.absolute()


def helpers(build: Path, guest: Guest) -> Path:
    """They are loaded into the guest's Python, so they are built against its own C library."""
    folder = build / str(guest.userland)
    flags = "-mbranch-protection=pac-ret+leaf" if guest.board == ARMV8_PAC else ""
    cross = CROSS[guest.userland.architecture]
    make(f"BUILD={folder}", f"CROSS={cross}", f"RELEASE={guest.userland}", f"CPU_FLAGS={flags}", "helpers")
    return (folder / "targets").absolute()
