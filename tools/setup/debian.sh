#!/bin/bash
# SPDX-License-Identifier: MIT
# Unpacks Debian 12 packages for the guests into a folder. It installs nothing, needs no
# privileges, and keeps its own package lists, so any host can fetch for any architecture.
set -euo pipefail

usage() {
	cat >&2 <<-EOF
		usage: $0 kernel SERIES-FLAVOUR FOLDER   makes FOLDER/{vmlinuz,modules,headers}
		       $0 source FOLDER [PATH...]        the source of Linux 6.12, or parts of it
		       $0 sysroot ARCH FOLDER PACKAGE... those packages and what they depend on
	EOF
	exit 2
}

mirror=${DEBIAN_MIRROR:-http://deb.debian.org}
host_arch=$(dpkg --print-architecture)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
chmod 755 "$scratch" # Run as root, apt downloads as another user.

# Later calls of private_apt are for this architecture.
use_architecture() {
	local key="[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]"

	arch=$1
	[[ ! -d $scratch/$arch ]] || return 0
	mkdir -p "$scratch/$arch"/{lists,cache/archives}/partial
	cat >"$scratch/sources.list" <<-EOF
		deb $key $mirror/debian bookworm main
		deb $key $mirror/debian-security bookworm-security main
	EOF
	private_apt get update --error-on=any
}

private_apt() {
	local tool=$1

	shift
	"apt-$tool" -qq -o APT::Architecture="$arch" -o APT::Architectures="$arch" \
		-o Dir::Etc::SourceList="$scratch/sources.list" -o Dir::Etc::SourceParts=- \
		-o Dir::State::Lists="$scratch/$arch/lists" -o Dir::State::status=/dev/null \
		-o Dir::Cache="$scratch/$arch/cache" -o Dir::Cache::pkgcache=packages.bin \
		-o Debug::NoLocking=1 -o Acquire::Languages=none -o Acquire::Retries=3 \
		-o APT::Sandbox::User="$(id -un)" "$@"
}

# The dependency of the newest version of a package that matches a pattern.
dependency() {
	private_apt cache show --no-all-versions "$1" | sed -n 's/^Depends: //p' |
		grep -oE "$2" | sed -n 1p
}

unpack() {
	local package

	for package in "$1"/*.deb; do
		dpkg-deb --extract "$package" "$folder"
		rm "$package"
	done
}

fetch() {
	(cd "$scratch" && private_apt get download "$@")
	unpack "$scratch"
}

fresh_folder() {
	rm -rf "$1"
	mkdir -p "$1"
	folder=$(realpath "$1")
}

# A 64-bit host's modpost has the wrong sizes for a 32-bit module's device tables.
emulate_modpost() {
	local tool=usr/lib/$1/scripts/mod/modpost.real-lsb-32

	use_architecture armhf
	(cd "$scratch" && private_apt get download "$1")
	dpkg-deb --fsys-tarfile "$scratch"/*.deb | tar -xO "./$tool" >"$folder/$tool.armhf"
	chmod +x "$folder/$tool.armhf"
	cat >"$folder/$tool" <<-EOF
		#!/bin/sh
		exec qemu-arm -L /usr/arm-linux-gnueabihf "$folder/$tool.armhf" "\$@"
	EOF
}

kernel() {
	local series=${1%-*} flavour=${1##*-} headers release image common kbuild

	echo "fetching Debian's Linux $1" >&2
	use_architecture "${flavour/armmp/armhf}"
	# The series that Debian 12 came with has no number in its name.
	[[ $series == 6.1 ]] || flavour=$series-$flavour
	headers=$(dependency "linux-headers-$flavour" 'linux-headers-[^ ,]+')
	release=${headers#linux-headers-}
	common=$(dependency "$headers" 'linux-headers-[^ ,]+-common')
	kbuild=$(dependency "$headers" 'linux-kbuild-[^ ,]+')
	# The signed image can lag behind the headers. 32-bit Arm has only one, with no suffix.
	image=linux-image-$release
	[[ $arch == armhf ]] || image+=-unsigned
	fetch "$image" "$headers" "$common"
	use_architecture "$host_arch"
	fetch "$kbuild"
	[[ $flavour != *armmp ]] || emulate_modpost "$kbuild"

	cd "$folder"
	# The packages refer to each other by absolute paths, and to Debian's own compiler.
	sed -i "s|/usr/src/|$folder/usr/src/|" "usr/src/$headers/Makefile"
	[[ ! -f usr/src/$headers/.kernelvariables ]] ||
		sed -i '/CC\|CROSS_COMPILE/d' "usr/src/$headers/.kernelvariables"
	ln -s "usr/src/$headers" headers
	ln -s "$(dirname "$(find . -path '*/lib/modules/*' -name modules.order)")" modules
	mv "boot/vmlinuz-$release" vmlinuz
	touch vmlinuz
}

source_tree() {
	local archive=$folder/usr/src/linux-source-6.12.tar.xz

	echo "fetching the source of Debian's Linux 6.12" >&2
	use_architecture "$host_arch"
	fetch linux-source-6.12
	tar -xf "$archive" -C "$folder" --strip-components=1 --touch "${@/#/linux-source-6.12/}"
	rm -r "$archive"
}

sysroot() {
	local link

	echo "fetching Debian's libraries for $1" >&2
	use_architecture "$1"
	shift
	private_apt get install --download-only --no-install-recommends "$@" >/dev/null
	unpack "$scratch/$arch/cache/archives"
	find "$folder" -type l -lname '/*' | while read -r link; do
		ln -sfnr "$folder$(readlink "$link")" "$link"
	done
}

case ${1:-}:$# in
kernel:3) fresh_folder "$3"; kernel "$2" ;;
source:[2-9]) fresh_folder "$2"; source_tree "${@:3}" ;;
sysroot:[4-9] | sysroot:??) fresh_folder "$3"; sysroot "$2" "${@:4}" ;;
*) usage ;;
esac
