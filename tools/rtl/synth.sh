#!/bin/sh
# SPDX-License-Identifier: MIT
# Usage: synth.sh FAMILY UNIT DESIGN NETLIST
# Synthesises what elaborate.sh has made of a module.
set -eu

family=$1 unit=${2%.*} design=$3 netlist=$4

if [ "$family" = ecp5 ]; then
	# The last steps only rename and check. Wide LUTs save little time here, and take much room.
	steps="synth_ecp5 -top $unit -nowidelut -run :check
		blackbox =A:whitebox
		$([ "$unit" != odpu ] || "${0%/*}/floorplan.sh")
		write_json $netlist"
else
	options="-top $unit -flatten -noiopad -noclkbuf -nowidelut"
	[ "$family" = xc7 ] || options="$options -uram"
	# Yosys packs adders and registers into DSP slices only for xc7, so those steps are always that
	# family's; whatever fits its DSP48E1 also fits a DSP48E2. The budget counts LUTs of any size
	# alike, so the mapper is told to as well.
	steps="synth_xilinx $options -family xc7 -run :coarse
		setattr -mod -set abc9_lut 1 =LUT?
		synth_xilinx $options -family $family -run coarse:
		json -o $netlist $unit"
fi
"${YOSYS:-yosys}" -qq -w 'Resizing cell port' -l "${netlist%.*}.log" -p "
	read_rtlil $design
	scratchpad -set abc9.verify 0
	$steps"
