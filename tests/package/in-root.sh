#!/bin/bash
# in-root.sh DIR COMMAND...: runs COMMAND in a clean Debian root, unpacked into DIR on first use
# from $ROLLCALL_BASE. Its mounts and processes end with it.
set -euo pipefail

root=$1
shift
if [ $$ != 1 ]; then
    if [ ! -d "$root/usr" ]; then
        mkdir -p "$root"
        tar -C "$root" -xf "$ROLLCALL_BASE"
        cp --remove-destination /etc/resolv.conf /etc/hosts "$root/etc/"
        # As in Debian's container images, installing a package starts no daemon.
        printf '#!/bin/sh\nexit 101\n' | install -m 755 /dev/stdin "$root/usr/sbin/policy-rc.d"
    fi
    exec unshare --mount --pid --uts --ipc --fork --kill-child "$0" "$root" "$@"
fi

mount --bind "$root" "$root"
mount -t proc proc "$root/proc"
mount -t tmpfs tmpfs "$root/dev/shm"
mount -t devpts -o newinstance,ptmxmode=666 devpts "$root/dev/pts"
mount --bind "$root/dev/pts/ptmx" "$root/dev/ptmx"
env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/root DEBIAN_FRONTEND=noninteractive \
    ${http_proxy:+"http_proxy=$http_proxy" "no_proxy=127.0.0.1,localhost"} chroot "$root" "$@"
