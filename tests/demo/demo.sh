#!/bin/sh
# demo.sh ROLLCALL: a job of four ranks on loopback. Rank 2 is late, and later hangs; rollcall names
# it and restarts the job, and says what that cost. It stays up until it is interrupted.
# DEMO_STEPS and DEMO_STEP_SECONDS set its length and pace; DEMO_STALL_AFTER and DEMO_STOP_AFTER
# say when a hang is named and when it is stopped.
set -eu

rollcall=$1
train=$(dirname "$0")/train.py
steps=${DEMO_STEPS:-600}
step_seconds=${DEMO_STEP_SECONDS:-0.2}
bad_step=$((steps / 10))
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
    host=demo-$1 machine=gpu-$(($1 + 15)) log=$logs/$2
    shift 2
    : >"$log"
    env -i PATH="$PATH" HOSTNAME="$host" NODE_NAME="$machine" ROLLCALL_NPROC_PER_NODE=1 \
        ROLLCALL_STALL_AFTER="${DEMO_STALL_AFTER:-5s}" \
        ROLLCALL_STOP_STALLED_AFTER="${DEMO_STOP_AFTER:-40s}" "$rollcall" "$@" >"$log" 2>&1 &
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

start_training() {
    launch "$1" "training-$1" run --env torch --restarts 1 --url "http://$(address_of "$1")" -- \
        python3 -B "$train" "$logs/pipes" "$steps" "$step_seconds" "$bad_step"
    trainers="${trainers:-} $!"
}

await_training() {
    for pid in $trainers; do wait "$pid" || :; done
}

# Through `wait`, which a signal interrupts at once.
pause_for_steps() {
    sleep "$(awk "BEGIN { print $1 * $step_seconds }")" &
    wait $!
}

mkdir "$logs/pipes"
for rank in 0 1 2 3; do mkfifo "$logs/pipes/$rank"; done
start_sidecar 0
chief=$(address_of 0)
start_training 0
for member in 1 3; do
    start_sidecar "$member" --chief "$chief"
    start_training "$member"
done
echo "The status page: http://$chief/"
echo "In a terminal:   $rollcall status --watch --url $chief"
echo
echo "The training and the machines' names are made up, and a stand-in takes PyTorch's place."
echo "The hang is real, and rollcall is not told of it."
echo
echo "Ranks 0, 1 and 3 are here, and wait for rank 2."
pause_for_steps 40

start_sidecar 2 --chief "$chief"
start_training 2
echo "Rank 2 has come, and training starts. At step $bad_step it will hang."
until grep 'the job has stalled' "$logs/training-0"; do
    kill -0 "$!" 2>/dev/null || {
        cat "$logs/training-2" >&2
        exit 1
    }
    sleep 0.2
done
echo "rollcall will stop the stalled job, and start it again from its last checkpoint."
await_training
tail -n 1 "$logs/training-0"
echo "Training has ended. Press Ctrl-C to stop the sidecars."
wait
