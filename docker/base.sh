#!/bin/bash
# base.sh FILE: makes FILE, once: a minimal Debian root from this machine's own apt sources.
# It stands in for debian:slim where there is no registry. Needs root and mmdebstrap.
set -euo pipefail

archive=$1
mkdir -p "$(dirname "$archive")"
# Targets that run side by side share one archive.
exec 9>"$archive.lock"
flock 9
[ ! -f "$archive" ] || exit 0

sources=${APT_SOURCES:-/etc/apt/sources.list.d/debian.sources}
[ -f "$sources" ] || sources=/etc/apt/sources.list
suite=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)

echo "Bootstrapping Debian $suite into $archive"
unshare --mount --pid --uts --fork --kill-child --mount-proc \
    mmdebstrap --quiet --variant=apt --format=tar \
    --dpkgopt=force-unsafe-io --aptopt='Acquire::Languages "none"' \
    "$suite" "$archive.part" "$sources"
mv "$archive.part" "$archive"
