#include "diagnosis/kinds.h"

static const struct kind_facts kinds[] = {
    [KIND(EXCEPTION)] = {ROLE(CAUSE), "raised", "all raised"},
    [KIND(GPU_OUT_OF_MEMORY)] = {ROLE(CAUSE), "ran out of GPU memory"},
    [KIND(HOST_OUT_OF_MEMORY)] = {ROLE(CAUSE), "ran out of host memory"},
    [KIND(GPU_FAULT)] = {ROLE(CAUSE), "had a GPU fault", .may_be_machines = true},
    [KIND(DISK)] = {ROLE(CAUSE), "could not use its disk", "could not use their disks",
                    .may_be_machines = true},
    [KIND(CRASH)] = {ROLE(CAUSE), "crashed", .may_be_machines = true},
    [KIND(KILLED)] = {ROLE(CAUSE), "was killed", "were killed", .may_be_machines = true},
    [KIND(UNKNOWN)] = {ROLE(CAUSE), "exited"},
    [KIND(EXITED_EARLY)] = {ROLE(CAUSE), "exited with code 0 while others still needed it",
                            "exited with code 0 while others still needed them",
                            .is_silence = true},
    [KIND(HANG)] = {ROLE(CAUSE), "hung", .may_be_machines = true, .is_silence = true},
    [KIND(SUSPENDED)] = {ROLE(CAUSE), "was suspended, as by SIGSTOP",
                         "were suspended, as by SIGSTOP", .is_silence = true},
    [KIND(MISMATCH)] = {ROLE(CAUSE), "called another collective than its peers",
                        "called another collective than their peers", .is_silence = true},
    [KIND(SLOW)] = {ROLE(CAUSE), "is slower than its peers", "are slower than their peers",
                    .may_be_machines = true, .is_silence = true},
    [KIND(VANISHED)] = {ROLE(CAUSE), "vanished", .may_be_machines = true, .is_silence = true},
    [KIND(NEVER_CAME)] = {ROLE(CAUSE), "never came", .may_be_machines = true, .is_silence = true},
    [KIND(NETWORK)] = {ROLE(CAUSE), "had a network fault", .may_be_machines = true},
    [KIND(DIFFERS)] = {ROLE(CAUSE), "was set up unlike the others",
                       "were set up unlike the others"},

    [KIND(PEER_LOST)] = {ROLE(VICTIM), "lost its peer", "lost their peer"},
    [KIND(COLLECTIVE_TIMEOUT)] = {ROLE(VICTIM), "timed out waiting"},
    [KIND(WAITING)] = {ROLE(VICTIM), "was left waiting", "were left waiting"},

    [KIND(STOPPED_BY_LAUNCHER)] = {ROLE(EXTERNAL), "The job was stopped from outside"},
    [KIND(TIME_LIMIT)] = {ROLE(EXTERNAL), "The job reached its time limit"},
    [KIND(PREEMPTED)] = {ROLE(EXTERNAL), "The job was preempted"},
};

const struct kind_facts *kind_facts(Kind kind)
{
    static const struct kind_facts none = {.of_one = "failed"};
    return (size_t)kind < COUNT_OF(kinds) && kinds[kind].role ? &kinds[kind] : &none;
}
