"""Makes the tree of headers and libraries that `make CROSS=...` builds against, and prints its path."""

import argparse
import os
import re
from itertools import chain
from pathlib import Path

from .archive import Archive, Release
from .cache import cached

LIBGCC = {"bullseye": "libgcc-10-dev", "bookworm": "libgcc-12-dev", "trixie": "libgcc-14-dev"}


def build_packages() -> list[str]:
    return re.sub("#.*", "", Path(__file__).with_name("build.txt").read_text()).split()


def c_runtime(release: Release) -> list[str]:
    """What any C program is linked with."""
    return ["libc6-dev", LIBGCC[release.suite]]


def libraries() -> list[str]:
    return [package for package in build_packages() if package.endswith("-dev")]


def make_links_relative(tree: Path) -> None:
    """An absolute link would lead the cross linker to the host's libraries."""
    for folder, _, names in chain(os.walk(tree / "usr/lib"), os.walk(tree / "usr/lib64")):
        for link in (Path(folder, name) for name in names):
            if link.is_symlink() and (target := os.readlink(link)).startswith(("/lib", "/usr")):
                link.unlink()
                link.symlink_to(os.path.relpath(f"{tree}{target}", folder))


def unpack_sysroot(cache: Path, release: Release, packages: list[str], tree: Path) -> None:
    archive = Archive(cache, release)
    archive.unpack(archive.closure(packages), tree)
    make_links_relative(tree)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m packages.sysroot", description=__doc__)
    parser.add_argument("cache", type=Path)
    parser.add_argument("release", help="a suite and an architecture, such as trixie-arm64")
    options = parser.parse_args()
    cache, release = options.cache.resolve(), Release(*options.release.split("-"))
    packages = c_runtime(release) + libraries()
    print(cached(cache / str(release), packages, lambda tree: unpack_sysroot(cache, release, packages, tree)))


if __name__ == "__main__":
    main()
