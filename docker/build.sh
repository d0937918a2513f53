#!/bin/bash
# build.sh IMAGE ARCHIVE [BUILD-FLAG...]: builds the image, and saves it as a Docker archive.
#
# It compiles in a base made from this machine's apt sources, so it needs root on Debian and no
# registry. TOOLS is where that base and the cached layers are kept.
set -euo pipefail

image=$1
archive=$2
shift 2
flags=(--file docker/Dockerfile --tag "$image" "$@")
base=localhost/rollcall-base

if [ "$(id -u)" != 0 ] || ! grep -qx ID=debian /etc/os-release; then
    echo "This needs root on Debian. Elsewhere: docker build -f docker/Dockerfile -t $image ." >&2
    exit 1
fi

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

mkdir -p "$(dirname "$archive")"
rm -f "$archive"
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
echo "$image is in $archive: $(stat -c %s "$archive") bytes"
