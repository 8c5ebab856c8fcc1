# bash completion for pyperfd. Options come from --help, so they always suit the installed program.
# shellcheck shell=bash

_pyperfd_offer() {
	mapfile -t COMPREPLY < <(compgen "$@")
}

_pyperfd() {
	local program=$1 word=$2 previous=$3 commands='daemon history report diff view top dump heap doctor' command=() help i

	for ((i = 1; i < COMP_CWORD; i++)); do
		if [ "${COMP_WORDS[i]}" = -- ]; then
			((i + 1 < COMP_CWORD)) || _pyperfd_offer -c -- "$word"
			return 0
		fi
	done
	if ((COMP_CWORD > 1)) && [[ " $commands " == *" ${COMP_WORDS[1]} "* ]]; then
		command=("${COMP_WORDS[1]}")
	fi
	help=$("$program" "${command[@]}" --help 2>/dev/null)

	case $previous in
	-p | --pid) _pyperfd_offer -W "$(cd /proc && echo [0-9]*)" -- "$word" ;;
	-f | --format) _pyperfd_offer -W 'pprof folded html svg speedscope chrometrace' -- "$word" ;;
	--mode) _pyperfd_offer -P "${word%"${word##*,}"}" -W 'cpu wall off-cpu tasks stalls memory' -- "${word##*,}" ;;
	--group-by) _pyperfd_offer -W 'endpoint span trace_id thread gil wait service_name' -- "$word" ;;
	--at) _pyperfd_offer -W 'peak end' -- "$word" ;;
	--frames) _pyperfd_offer -W 'merged python full' -- "$word" ;;
	--context) _pyperfd_offer -W 'otel sentry structlog:' -- "$word" ;;
	--root) _pyperfd_offer -d -- "$word" ;;
	--unwind) _pyperfd_offer -W 'auto fp' -- "$word" ;;
	*)
		# With no reply, as for any other option's value, bash completes file names.
		if [[ $word == -* ]]; then
			_pyperfd_offer -W "$(sed -En 's/^ +(-., )?(--[a-z-]+).*/\2/p' <<<"$help")" -- "$word"
		elif ((COMP_CWORD == 1)); then
			_pyperfd_offer -W "$commands" -- "$word"
		fi
		;;
	esac
}

complete -o default -F _pyperfd pyperfd
