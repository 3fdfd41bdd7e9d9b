# SPDX-License-Identifier: MIT
# Completion for accel, from its own help. What has no list of words falls back on file names.

_accel() {
	local accel=$1 word=$2 previous=$3 command=${COMP_WORDS[1]} words

	if ((COMP_CWORD == 1)) || [[ $command == help ]]; then
		words=$("$accel" help | awk '/^  [a-z]/ { print $1 }')
	elif [[ $word == -* ]]; then
		words=$("$accel" help "$command" 2>/dev/null | sed -nE 's/^  (-., )?(--[a-z-]+).*/\2/p')
	elif [[ $previous == --device ]]; then
		words="auto all cpu reference rtl $("$accel" devices | awk 'NR > 1 { print $1 }')"
	else
		words=$("$accel" help "$command" 2>/dev/null |
			awk -v option="$previous" '$1 == option && gsub(/\|/, " ", $2) { print $2 }')
	fi
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -o default -F _accel accel
