#!/bin/sh
# SPDX-License-Identifier: MIT
# Usage: synth.sh FAMILY PERIOD-PS UNIT 'ALL UNITS' NETLIST SOURCE...
# Synthesises one module, with the other units as black boxes.
set -eu

family=$1 period=$2 unit=$3 units=$4 netlist=$5
shift 5
yosys=${YOSYS:-yosys}
stem=${netlist%.*}

boxes=
for other in $units; do
	[ "$other" = "$unit" ] || boxes="$boxes --blackboxed-module $other"
done
"$yosys" -qq -l "$stem.log" -p "
	read_slang --top $unit --timescale 1ns/1ps --ignore-initial $boxes $*
	write_rtlil $stem.words" >/dev/null
# The reader passes a black box's local parameters to it, which the next step would refuse.
sed -i '/^  cell \\odpu_/,/^  end/{/^    parameter/d}' "$stem.words"

options="-top $unit -flatten -noiopad -noclkbuf -nowidelut"
[ "$family" = xc7 ] || options="$options -uram"
# Yosys packs adders and registers into DSP slices only for xc7, so those steps are always that
# family's; whatever fits its DSP48E1 also fits a DSP48E2. The budget counts LUTs of any size alike,
# so the mapper is told to as well.
"$yosys" -qq -w 'Resizing cell port' -l "$stem.log" -p "
	read_rtlil $stem.words
	synth_xilinx $options -family xc7 -run :coarse
	setattr -mod -set abc9_lut 1 =LUT?
	scratchpad -set abc9.D $period
	scratchpad -set abc9.verify 0
	synth_xilinx $options -family $family -run coarse:
	json -o $netlist $unit"
