#!/bin/sh
# SPDX-License-Identifier: MIT
# Prints the Yosys commands that put the buffers of odpu-64 on block RAMs of an ECP5-85F. Left to
# itself, nextpnr strings both along one row, where their thousands of wires crowd each other.
set -eu

buffers=u_compute.u_buffers

# The arguments are a RAM's name, its site from the left, and its row. Sites come in fours.
place() {
	group=$(($2 / 4)) site=$(($2 % 4))
	x=$((4 + 9 * group + 2 * site + (group >= 7 ? 2 : 0)))
	echo "select -assert-count 1 c:$1"
	echo "setattr -set BEL \"X$x/Y$3/EBR$site\" c:$1"
}

# The matrix engine picks one half of a row of weights, so the halves face each other.
for column in 0 1 2 3 4 5 6 7; do
	for part in 0 1 2 3; do
		place "$buffers.u_weights.g_column?$column?.rows.0.$part" \
			$((16 + column % 4 * 4 + part)) $((column < 4 ? 22 : 46))
	done
done

# A read picks among the same byte of all four banks, so those make a square.
for bank in 0 1 2 3; do
	for byte in 0 1 2 3 4 5 6 7; do
		place "$buffers.g_bank?$bank?.u_bank.g_column?0?.rows.0.$byte" \
			$((24 + 2 * byte + bank % 2)) $((bank < 2 ? 70 : 82))
	done
done
