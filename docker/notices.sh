#!/bin/sh
# notices.sh DIR PREFIX: fills DIR with the licence and version of each library in the static
# binary. PREFIX is where libmicrohttpd.sh built its library.
set -eu

dir=$1
prefix=$2
mkdir -p "$dir"

cp "$prefix/copyright" "$dir/libmicrohttpd"
echo "libmicrohttpd $(cat "$prefix/version")" >"$dir/SOURCES"

libgcc=$(dpkg-query --search "$(gcc -print-libgcc-file-name)" | cut -d: -f1)
# libprotobuf-dev is here for struct.proto, from which some of our code is generated.
for package in libc6-dev "$libgcc" libjansson-dev libprotobuf-c-dev libprotobuf-dev \
    libevent-dev libc-ares-dev libb2-dev libmbedtls-dev libsqlite3-dev libyaml-dev zlib1g-dev \
    ca-certificates; do
    source=$(dpkg-query --show --showformat '${source:Package} ${source:Version}' "$package")
    echo "$source" >>"$dir/SOURCES"
    cp "/usr/share/doc/$package/copyright" "$dir/${source% *}"
done

# Debian's notices point to these texts instead of holding them.
grep -oh '/usr/share/common-licenses/[A-Za-z0-9.-]*[A-Za-z0-9]' "$dir"/* | sort -u |
    while read -r text; do
        [ ! -f "$text" ] || install -D -m 644 "$text" "$dir/common-licenses/${text##*/}"
    done
