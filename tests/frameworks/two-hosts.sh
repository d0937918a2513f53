#!/bin/sh
# two-hosts.sh COMMAND...: runs COMMAND on 192.0.2.1 with NODE=0, and on 192.0.2.2 with NODE=1.
# The hosts are network namespaces that reach only each other, and vanish with their processes.
set -eu

[ -n "${IS_UNSHARED-}" ] || IS_UNSHARED=1 exec unshare --map-root-user --net --mount "$0" "$@"

mount -t tmpfs tmpfs /run
ip netns add second
ip link add wire type veth peer name wire netns second
ip address add 192.0.2.1/24 dev wire
ip -n second address add 192.0.2.2/24 dev wire
for link in lo wire; do
    ip link set "$link" up
    ip -n second link set "$link" up
done

NODE=1 ip netns exec second "$@" &
NODE=0 "$@"
wait $!
