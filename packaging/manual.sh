#!/bin/bash
# manual.sh PROGRAM VERSION <TEMPLATE: writes the man page, with the options as PROGRAM's --help has them.
set -euo pipefail

program=$1 version=$2

# A cross-built program cannot run here; its page refers to --help instead.
list_options() {
	local help
	if ! help=$("$program" "$@" --help 2>/dev/null); then
		printf 'See \\fBpyperfd %s \\-\\-help\\fR.\n' "$*"
		return
	fi
	# A long option has its text on the next line.
	sed -E -n -e '/^ +(-., )?--[^ ]+( [^ ]+)?$/ { N; s/\n//; }' -e 's/\\/\\e/g' -e 's/-/\\-/g' \
		-e 's/^ +((\\-., )?\\-\\-[^ ]+( [A-Z][^ ]*)?) +(.*)/.TP\n.B \1\n\\\&\4/p' <<<"$help"
}

while IFS= read -r line; do
	read -r -a words <<<"$line"
	if [ "${words[0]:-}" = @OPTIONS@ ]; then
		list_options "${words[@]:1}"
	else
		printf '%s\n' "${line//@VERSION@/$version}"
	fi
done
