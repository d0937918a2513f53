#!/bin/sh
# mutants.sh BUILD SEEDS: shows that the simulation fails when a rule of the roster is taken out.
# COMPILE, LINK and LIBS are the Makefile's.
set -eu

build=$1
seeds=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# mutate FAULT FILE SED-SCRIPT
mutate() {
    sed "$3" "src/roster/$2" >"$work/mutant.c"
    if cmp -s "src/roster/$2" "$work/mutant.c"; then
        echo "mutants: the change for '$1' no longer fits src/roster/$2" >&2
        exit 1
    fi
    eval "$COMPILE -w -Isrc/roster -c -o $work/mutant.o $work/mutant.c"
    eval "$LINK -o $work/sim $work/mutant.o $build/tests/sim/*.o $build/librollcall.a $LIBS"
    "$work/sim" "$seeds" >"$work/out" || true
    grep 'breaks the invariant' "$work/out" >"$work/broken" || {
        echo "mutants: the simulation did not notice when $1" >&2
        exit 1
    }
    echo "When $1, $(cat "$work/broken")"
}

mutate "a command from an earlier round counts" tally.c \
    's/\[TRAIT_READY\] = is_ready/& || (is_present \&\& is_under_way)/'
mutate "a chief refuses a rank that finished an earlier round" admission.c \
    's/own->stage >= STAGE_RELEASED/true/'
mutate "a sidecar whose command has finished counts" tally.c \
    's/\[TRAIT_READY\] = is_ready/& || is_finished/'
mutate "a sidecar that is merely up counts" tally.c \
    's/\[TRAIT_READY\] = is_ready/& || (is_present \&\& holder->stage == STAGE_NONE)/'
mutate "a check-in carries no evidence" workload.c \
    's/workload->evidence_revision != known.evidence_revision/false/'
mutate "a new chief forgets the command that its predecessor left" recovery.c \
    's/if (memory && memory->chief_command && own->is_embedded/if (false/; s/memory && has_chiefs_command_failed(chief, memory)/false/'
mutate "a restarted chain cannot catch up" barrier.c \
    's/peer && holder_is_catching_up(holder, holder->line, peer)/false/'
mutate "a restart is not called off for a member that has gone" restarts.c \
    's/has_gone(chief, rank)  *?/false ?/'
mutate "the barrier lets a restart start without every rank" barrier.c \
    's/return chief->tally\[TRAIT_WAITING\] == chief->roster.expected/return chief->tally[TRAIT_WAITING]/'
