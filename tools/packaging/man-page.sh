#!/bin/bash
# SPDX-License-Identifier: MIT
# Prints the man page of the command $1, made from its help.
set -euo pipefail
accel=$1

help() {
	"$accel" help "$@" | sed 's/\\/\\e/g; s/-/\\-/g; s/^[.'\'']/\\\&&/'
}

cat <<'END'
.\" Made by `make docs` from the command's help.
.TH ACCEL 1 "" accel
.SH NAME
accel \- compile and run vision networks for the ODPU
.SH SYNOPSIS
.B accel
.I COMMAND
.RI [ ARGUMENT ]...\&
.RI [ OPTION ]...
.SH DESCRIPTION
END
help | awk -v RS= 'NR == 2'
echo .SH COMMANDS
for command in $("$accel" help | awk '/^  [a-z]/ { print $1 }'); do
	help "$command" | awk '
		sub(/^Usage: /, "") { print ".SS " $0; next }
		/^$/ || /^Options:/ || /\\-\\-help/ { next }
		/^Example:/ { print ".PP\n.EX"; example = 1; next }
		example { print; next }
		sub(/^  \\-/, "\\-") { split($0, parts, /  +/); print ".TP\n.B " parts[1]; $0 = parts[2] }
		{ sub(/^ +/, "") }
		length { print }
		END { if (example) print ".EE" }'
done
cat <<'END'
.SH EXIT STATUS
0 for success, 1 for a failure, 2 for a wrong call.
Messages and progress go to standard error.
END
