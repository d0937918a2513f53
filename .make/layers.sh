#!/bin/sh
# Fails if a folder of src/ or include/ includes a header of one that is not below it.
set -eu

# From the bottom up; docs/architecture.md says what each is for.
layers="base codec task/address task task/launchers diagnosis runs evidence/logs io/loop io/net
    io/process io/http evidence/observer evidence/observer/preload evidence evidence/proc
    evidence/hardware evidence/setup roster
    runs/job runs/storage task/identity roster/membership collector notify routes/readiness page routes
    inject run cli/status cli/sidecar cli"

status=0
allowed=
for layer in $layers; do
    allowed="${allowed:+$allowed|}$layer"
    # The generated headers are under rollcall/v1.
    if grep -snE '^#include "[^"]*/' "src/$layer"/*.[ch] "include/$layer"/*.h |
        grep -vE "#include \"($allowed|rollcall/v1)/[^/]*\"" >&2; then
        echo "$layer may include only: $allowed" >&2
        status=1
    fi
done
if find src include -name '*.[ch]' | cut -d/ -f2- | xargs dirname | grep -vxE "$allowed" >&2; then
    echo "These folders are in no layer: add them to $0" >&2
    status=1
fi
exit $status
