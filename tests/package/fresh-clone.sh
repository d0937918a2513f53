#!/bin/bash
# What a newcomer does: in a clean Debian root with only git and make, clone, make run, make test.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
root=$(mktemp -d)
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"

"$here/in-root.sh" "$root" sh -c \
    'apt-get -qq update && apt-get -qq install -y --no-install-recommends git make' >/dev/null
git clone --quiet --bare --no-hardlinks "$here/../.." "$root/srv/rollcall.git"

cat >"$root/newcomer.sh" <<'SCRIPT'
set -euo pipefail
git clone --quiet file:///srv/rollcall.git /root/rollcall
cd /root/rollcall

# The network is the machine's, for apt, so the default port may be taken.
make run ARGS="--listen 127.0.0.1:0" >/root/run.log 2>&1 &
until address=$(grep -oP 'listening on \K127\.0\.0\.1:\d+' /root/run.log); do
    kill -0 $! 2>/dev/null || { cat /root/run.log; exit 1; }
    sleep 1
done
[ "$(curl -fsS "http://$address/v1/task/launcher")" = local ]
echo "make run: serving after $SECONDS s"

SECONDS=0
make test
echo "make test: passed after $SECONDS s"
SCRIPT
timeout 1h "$here/in-root.sh" "$root" bash /newcomer.sh
