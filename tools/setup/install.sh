#!/bin/bash
# SPDX-License-Identifier: MIT
# Installs what is missing for each PURPOSE, on Debian or Ubuntu.
#
# A purpose is any of these: a list of Debian packages in tools/setup/packages, a list of
# conda-forge's in tools/setup/conda, and a dependency group in pyproject.toml. A line of a list is
# "name", "name [amd64]" or, for Debian, "name | alternative", or an option for micromamba. The
# last two kinds go into the environment $VENV, by default build/venv; a purpose with a conda list
# needs one of its own.
set -euo pipefail
cd "$(dirname "$0")/../.."

lists=tools/setup/packages
conda_lists=tools/setup/conda
venv=${VENV:-build/venv}

say() {
	echo "setup: $*" >&2
}

has_python_group() {
	sed -n '/^\[dependency-groups\]/,/^\[[a-z]/p' pyproject.toml | grep "^$1 = " >/dev/null
}

# The lines that apply to this machine, of a list that need not exist.
read_list() {
	local arch

	[[ -f $1 ]] || return 0
	arch=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
	sed -E "s/ *#.*//; s/ \[$arch\]$//; /^$|\]$/d" "$1"
}

package_lines() {
	for purpose; do
		read_list "$lists/$purpose"
		if has_python_group "$purpose"; then
			echo python3-venv
		fi
	done | sort -u
}

is_satisfied() {
	local line=$1 name

	for name in ${line//|/ }; do
		if [[ $(dpkg-query -Wf '${db:Status-Status} ' "$name" 2>/dev/null) =~ (^| )installed ]]; then
			return 0
		fi
	done
	return 1
}

install_debian_packages() {
	local line missing="" as_root=()

	if ! command -v apt-get >/dev/null; then
		say "this is not Debian or Ubuntu; going on as if the equivalents of these were installed:"
		say "$(package_lines "$@" | paste -sd,)"
		return
	fi
	while read -r line; do
		is_satisfied "$line" || missing+="${missing:+, }$line"
	done < <(package_lines "$@")
	[[ $missing ]] || return 0

	say "installing with apt: $missing"
	((EUID == 0)) || as_root=(sudo)
	local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive
		apt-get -qq -o DPkg::Lock::Timeout=600)
	# One source that does not answer fails the update, but need not stop the installation.
	"${apt[@]}" update || true
	if ! "${apt[@]}" satisfy --no-install-recommends --no-remove "$missing" >/dev/null; then
		say "that failed. Run this as root, then try again:"
		echo "  apt-get update && apt-get satisfy '$missing'" >&2
		exit 1
	fi
}

install_conda_packages() {
	local stamp=$venv/.conda-$1 wanted

	mapfile -t wanted < <(read_list "$conda_lists/$1")
	[[ $(cat "$stamp" 2>/dev/null) != "${wanted[*]}" ]] || return 0
	if ! command -v micromamba >/dev/null; then
		say "\"$1\" needs micromamba, for these from conda-forge: ${wanted[*]}"
		exit 1
	fi
	say "installing from conda-forge into $venv: ${wanted[*]}"
	micromamba create --quiet --yes --no-pyc --prefix "$(realpath -m "$venv")" \
		--override-channels --channel conda-forge "${wanted[@]}"
	echo "${wanted[*]}" >"$stamp"
}

install_python_group() {
	local stamp=$venv/.installed-$1 wanted

	wanted=$(sed -n '/^\[dependency-groups\]/,/^\[[a-z]/p' pyproject.toml | cksum)
	[[ $(cat "$stamp" 2>/dev/null) != "$wanted" ]] || return 0
	say "installing the Python packages of the group \"$1\" in pyproject.toml into $venv"
	[[ -x $venv/bin/pip ]] || python3 -m venv "$venv"
	# Most modules are never imported, and compiling them takes longer than installing them.
	local pip=("$venv/bin/python" -m pip install --quiet --no-compile --disable-pip-version-check)
	"${pip[@]}" 'pip>=25.1' # The first that knows dependency groups.
	"${pip[@]}" --group "$1"
	if has_python_group "$1-sources"; then
		"${pip[@]}" --no-deps --upgrade --target "$venv/sources" --group "$1-sources"
	fi
	echo "$wanted" >"$stamp"
}

if (($# == 0)); then
	echo "usage: $0 PURPOSE..., such as: $(cd $lists && echo *)" >&2
	exit 2
fi
for purpose; do
	if [[ ! -f $lists/$purpose && ! -f $conda_lists/$purpose ]] && ! has_python_group "$purpose"; then
		say "there is no purpose named \"$purpose\""
		exit 2
	fi
done
install_debian_packages "$@"
for purpose; do
	install_conda_packages "$purpose"
	if has_python_group "$purpose"; then
		install_python_group "$purpose"
	fi
done
