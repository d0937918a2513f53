#!/bin/sh
# demo.sh ROLLCALL: a job of four members on loopback. Rank 2 is late, then fails once and returns.
# DEMO_STEPS and DEMO_STEP_SECONDS set its length and pace. It stays up until it is interrupted.
set -eu

rollcall=$1
train=$(dirname "$0")/train.sh
steps=${DEMO_STEPS:-600}
step_seconds=${DEMO_STEP_SECONDS:-0.25}
failing_step=$((steps / 10))
logs=$(mktemp -d)

clean_up() {
    trap '' INT TERM HUP
    jobs -p >"$logs/pids"
    while read -r pid; do kill "$pid" 2>/dev/null || :; done <"$logs/pids"
    wait
    rm -rf "$logs"
}
trap clean_up EXIT
trap 'exit 0' INT TERM HUP

# Starts rollcall as rank $1, with its output in log $2. None of the caller's variables reach it:
# a token, a proxy or a launcher's would change the job.
launch() {
    host=demo-$1 log=$logs/$2
    shift 2
    : >"$log"
    env -i PATH="$PATH" HOSTNAME="$host" "$rollcall" "$@" >"$log" 2>&1 &
}

address_of() {
    sed -n 's/.*listening on \(127\.0\.0\.1:[0-9]*\).*/\1/p' "$logs/sidecar-$1"
}

start_sidecar() {
    rank=$1
    shift
    launch "$rank" "sidecar-$rank" serve --job demo --node-rank "$rank" --num-nodes 4 \
        --coordinator 127.0.0.1 --listen 127.0.0.1:0 "$@"
    until [ -n "$(address_of "$rank")" ]; do
        kill -0 $! 2>/dev/null || {
            cat "$logs/sidecar-$rank" >&2
            exit 1
        }
        sleep 0.05
    done
}

# start_training RANK FIRST_STEP [FAILING_STEP]
start_training() {
    launch "$1" "training-$1" run --url "http://$(address_of "$1")" -- \
        "$train" "$1" "$2" "$steps" "$step_seconds" "${3:-}"
}

# Through `wait`, which a signal interrupts at once.
pause_for_steps() {
    sleep "$(awk "BEGIN { print $1 * $step_seconds }")" &
    wait $!
}

start_sidecar 0
chief=$(address_of 0)
start_training 0 1
for member in 1 3; do
    start_sidecar "$member" --chief "$chief"
    start_training "$member" 1
done
echo "The status page: http://$chief/"
echo "In a terminal:   $rollcall status --watch --url $chief"
echo
echo "Ranks 0, 1 and 3 are here, and wait for rank 2."
pause_for_steps 40

start_sidecar 2 --chief "$chief"
start_training 2 1 "$failing_step"
echo "Rank 2 has come, and training starts."
wait $! || echo "Rank 2 has failed with status $?."
pause_for_steps 40

start_training 2 "$failing_step"
echo "Rank 2 is back, and a second attempt starts."
wait $!
echo "Training has ended. Press Ctrl-C to stop the sidecars."
wait
