#!/bin/sh
# SPDX-License-Identifier: MIT
# Usage: elaborate.sh UNIT 'BLACK BOXES' DESIGN SOURCE...
# Writes one module in Yosys's own format. UNIT.NAME sets its parameter NAME to 1. If the logic is
# what it was, DESIGN keeps its date, and so the unit is not synthesised and routed again.
set -eu

unit=${1%.*} flag=${1#"${1%.*}"} others=$2 design=$3
shift 3

options=${flag:+-G ${flag#.}=1}
for other in $others; do
	[ "$other" = "$unit" ] || options="$options --blackboxed-module $other"
done
"${YOSYS:-yosys}" -qq -p "
	read_slang --top $unit --timescale 1ns/1ps --ignore-initial $options $*
	write_rtlil $design.new" >/dev/null
# The reader passes a black box's local parameters to it, which synthesis would refuse. Line numbers
# move with any edit.
sed -i -e '/^  cell \\odpu_/,/^  end/{/^    parameter/d}' -e '/^ *attribute \\src /d' "$design.new"
if cmp -s "$design.new" "$design"; then
	rm "$design.new"
else
	mv "$design.new" "$design"
fi
