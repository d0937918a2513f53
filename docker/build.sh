#!/bin/bash
# build.sh IMAGE ARCHIVE [BUILD-FLAG...]: builds the image, and saves it as a Docker archive.
#
#   BASE    the Debian image to compile in, or "bootstrap" to make one from this machine's apt
#           sources. The default is the Dockerfile's with Docker, and "bootstrap" for root on
#           Debian without it.
#   TOOLS   where a bootstrapped base and its layers are kept
set -euo pipefail

image=$1
archive=$2
shift 2
flags=(--file docker/Dockerfile --tag "$image" "$@")
mkdir -p "$(dirname "$archive")"
rm -f "$archive"

has_docker() { docker info >/dev/null 2>&1; }
can_bootstrap() { [ "$(id -u)" = 0 ] && grep -qx ID=debian /etc/os-release; }

with_docker() {
    docker build "${flags[@]}" ${BASE:+--build-arg "BASE=$BASE"} .
    docker save --output "$archive" "$image"
}

with_buildah() {
    .make/need buildah
    buildah build --layers "${flags[@]}" ${BASE:+--build-arg "BASE=$BASE"} .
    buildah push --quiet "$image" "docker-archive:$archive:$image"
}

# Overlays are much faster than copies, but cannot stand on every file system.
storage_driver() {
    local trial=$TOOLS/overlay-trial driver=overlay
    mkdir -p "$trial"/{lower,upper,work}
    unshare --mount mount -t overlay overlay \
        -o "lowerdir=$trial/lower,upperdir=$trial/upper,workdir=$trial/work" "$trial/lower" \
        2>/dev/null || driver=vfs
    rm -rf "$trial"
    echo $driver
}

# Its mounts and processes end with it, and its storage is apart from the user's own.
private_buildah() {
    unshare --mount --pid --fork --kill-child --mount-proc \
        buildah --root "$TOOLS/buildah/$driver" --runroot "$scratch" --storage-driver "$driver" "$@"
}

with_bootstrapped_base() {
    local base=localhost/rollcall-base container
    can_bootstrap || {
        echo "BASE=bootstrap needs root on Debian" >&2
        exit 1
    }
    .make/need buildah mmdebstrap
    docker/base.sh "$TOOLS/base.tar"
    driver=$(storage_driver)
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    if ! private_buildah inspect --type image $base >/dev/null 2>&1; then
        container=$(private_buildah from scratch)
        private_buildah add --quiet "$container" "$TOOLS/base.tar" /
        private_buildah config --env PATH=/usr/sbin:/usr/bin:/sbin:/bin "$container"
        private_buildah commit --quiet --rm "$container" $base
    fi
    private_buildah build --layers --isolation chroot --pull-never "${flags[@]}" \
        --build-arg BASE=$base .
    private_buildah push --quiet "$image" "docker-archive:$archive:$image"
}

if [ "${BASE:-}" = bootstrap ]; then
    with_bootstrapped_base
elif has_docker; then
    with_docker
elif [ -z "${BASE:-}" ] && can_bootstrap; then
    with_bootstrapped_base
else
    with_buildah
fi
echo "$image is in $archive: $(stat -c %s "$archive") bytes"
