#!/bin/sh
# sysroot.sh DIR ARCH PACKAGE...: unpacks Debian's packages for another architecture into DIR.
# It uses a private copy of apt's state, so it needs no root, and installs nothing.
set -eu

mkdir -p "$1"
dir=$(realpath "$1")
arch=$2
shift 2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p lists/partial

private_apt() {
    apt-get -qq -o APT::Architecture="$arch" -o APT::Architectures="$arch" \
        -o Dir::State::Lists="$work/lists" -o Dir::State::status=/dev/null -o Dir::Cache="$work" \
        -o APT::Sandbox::User="$(id -un)" "$@"
}

private_apt update
private_apt download "$@"
for package in *.deb; do dpkg-deb --extract "$package" root; done
mv root/usr "$dir/usr"
