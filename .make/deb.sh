#!/bin/sh
# deb.sh WORK VERSION OUT: packs the files under WORK/debian/rollcall as a .deb in OUT.
set -eu
umask 022

version=$2
out=$(realpath "$3")
name=$(git config user.name 2>/dev/null || echo "rollcall packager")
email=$(git config user.email 2>/dev/null || echo root@localhost)
cd "$1"
root=debian/rollcall

strip --remove-section=.comment --remove-section=.note $root/usr/bin/rollcall
gzip -9n $root/usr/share/man/man1/rollcall.1

cat >debian/control <<EOF
Source: rollcall
Section: net
Priority: optional
Maintainer: $name <$email>

Package: rollcall
Architecture: any
Depends: \${shlibs:Depends}
Description: HTTP sidecar for distributed training jobs
 rollcall runs beside each pod or Slurm task of a training job. It says who
 the task is, where the others are, whether everyone is here, who failed
 first, and what the run is doing.
EOF
cat >debian/changelog <<EOF
rollcall ($version) unstable; urgency=medium

  * Version $version.

 -- $name <$email>  $(date -R -d "@${SOURCE_DATE_EPOCH:-$(date +%s)}")
EOF

mkdir -p $root/DEBIAN
(cd $root && find usr -type f -exec md5sum {} + | sort -k 2 >DEBIAN/md5sums)
dpkg-shlibdeps $root/usr/bin/rollcall
dpkg-gencontrol -P$root
chmod -R u=rwX,go=rX $root
dpkg-deb --root-owner-group --build $root "$out"
