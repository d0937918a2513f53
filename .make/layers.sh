#!/bin/sh
# Fails if a folder of src/ or include/ includes a header of one that is not below it.
set -eu

# From the bottom up; docs/architecture.md says what each is for.
layers="base codec address task launchers runs diagnosis logs roster loop net process observer
    storage http identity membership fleet readiness page routes status inject runner sidecar cli"

status=0
allowed=
for layer in $layers; do
    allowed="${allowed:+$allowed|}$layer"
    # The generated headers are under rollcall/.
    if grep -rsnE '^#include "[^"]*/' "src/$layer" "include/$layer" |
        grep -vE "#include \"($allowed|rollcall)/" >&2; then
        echo "$layer may include only: $allowed" >&2
        status=1
    fi
done
for folder in src/*/ include/*/; do
    basename "$folder" | grep -qxE "$allowed" || {
        echo "$folder is in no layer: add it to $0" >&2
        status=1
    }
done
exit $status
