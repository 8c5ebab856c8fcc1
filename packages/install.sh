#!/bin/bash
# install.sh LIST...: installs those of the listed Debian packages that are missing.
set -euo pipefail

missing=()
while read -r package; do
	if [ "$(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null)" != installed ]; then
		missing+=("$package")
	fi
done < <(sed 's/#.*//' "$@" | grep -o '[^[:space:]]\+' | sort -u)

if [ ${#missing[@]} -gt 0 ]; then
	if ! command -v apt-get >/dev/null || [ "$(id -u)" != 0 ]; then
		echo "setup: these packages are missing: ${missing[*]}" >&2
		echo "  On Debian or Ubuntu run this as root. Elsewhere install their equivalents." >&2
		exit 1
	fi
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
		-o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0 "${missing[@]}"
fi

if [[ " $* " == *"/tests.txt "* ]] && ! command -v micromamba >/dev/null; then
	echo "setup: micromamba is not on PATH, and Debian does not package it." >&2
	echo "  The tests and the benchmark need it for interpreters and tools from conda-forge; 'make' does not." >&2
	echo "  Install it as the Mamba project's manual describes." >&2
fi
