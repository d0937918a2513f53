#!/bin/sh
# libmicrohttpd.sh PREFIX [TRIPLET]: builds Debian's libmicrohttpd, patches included, without TLS.
# Debian's own archive needs GnuTLS, which Debian does not ship in a form that links statically.
set -eu

mkdir -p "$1"
prefix=$(realpath "$1")
triplet=${2:-}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# A private copy of apt's state, so the machine's sources need no deb-src line, and we no root.
mkdir -p sources lists/partial
for file in /etc/apt/sources.list /etc/apt/sources.list.d/*debian.sources \
    /etc/apt/sources.list.d/*ubuntu.sources /etc/apt/sources.list.d/*sources.list; do
    [ ! -f "$file" ] ||
        sed -e '/^deb-src /d' -e 's/^deb /deb-src /' -e 's/^Types:.*/Types: deb-src/' "$file" \
            >"sources/${file##*/}"
done
private_apt() {
    apt-get -qq -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts="$work/sources" \
        -o Dir::State::Lists="$work/lists" -o Dir::Cache="$work" \
        -o APT::Sandbox::User="$(id -un)" "$@"
}

build() {
    private_apt update &&
        private_apt source --download-only libmicrohttpd &&
        dpkg-source --extract libmicrohttpd_*.dsc tree &&
        cd tree &&
        ./configure --prefix="$prefix" --disable-shared --with-pic --disable-https \
            --disable-bauth --disable-dauth --disable-postprocessor --disable-httpupgrade \
            --disable-doc --disable-examples --disable-curl --disable-dependency-tracking \
            ${triplet:+--host="$triplet"} \
            CFLAGS="-O2 -fstack-protector-strong -D_FORTIFY_SOURCE=2" LDFLAGS= &&
        make -j"$(nproc)" install &&
        cp debian/copyright "$prefix/copyright" &&
        dpkg-parsechangelog --show-field Version >"$prefix/version"
}

echo "Building libmicrohttpd without TLS into $prefix"
unset MAKEFLAGS
build >"$work/log" 2>&1 || {
    tail -n 40 "$work/log" >&2
    exit 1
}
