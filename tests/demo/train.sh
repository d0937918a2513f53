#!/bin/sh
# train.sh RANK FIRST_STEP STEPS STEP_SECONDS [FAILING_STEP]: pretends to train, under `rollcall run`.
set -eu

rank=$1 step=$2 steps=$3 step_seconds=$4 failing_step=${5:-}

ask() {
    path=$1
    shift
    curl --disable --fail --silent --show-error --output /dev/null "$ROLLCALL_URL$path" "$@"
}

report() {
    awk -v step="$step" -v steps="$steps" 'BEGIN {
        srand(step)
        loss = 0.4 + 3.8 * exp(-14 * step / steps) * (0.9 + rand() / 5) + rand() / 12
        printf "{\"step\": %d, \"total_steps\": %d, ", step, steps
        printf "\"metrics\": {\"loss\": %.4f, \"accuracy\": %.4f}}", loss, exp(-loss / 2)
    }'
}

while [ "$step" -le "$steps" ]; do
    if [ "$step" = "$failing_step" ]; then
        cat >&2 <<TRACEBACK
Traceback (most recent call last):
  File "train.py", line 88, in <module>
    loss.backward()
torch.OutOfMemoryError: CUDA out of memory on rank $rank (staged by the demo)
TRACEBACK
        exit 1
    fi
    # As in a collective operation, nobody goes on while a rank is missing.
    ask "/v1/wait?for=roster&timeout=10m"
    ask /v1/task/progress --data "$(report)"
    sleep "$step_seconds"
    step=$((step + 1))
done
