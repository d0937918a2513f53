/*
 * The messages of the check-in protocol, as api/rollcall/v1/roster.proto defines them.
 *
 * Whatever the readers here let through is within its bounds: ranks are below the count, and text
 * is no longer than we keep. So the two state machines need not check it again.
 */
#pragma once

#include "rollcall/v1/roster.pb-c.h"

#include "codec/codec.h"
#include "diagnosis/messages.h"
#include "roster/roster.h"
#include "runs/progress.h"

typedef Rollcall__V1__Attach Attach;
typedef Rollcall__V1__CheckIn CheckIn;
typedef Rollcall__V1__CheckInReply CheckInReply;
typedef Rollcall__V1__Command Command;
typedef Rollcall__V1__Counts Counts;
typedef Rollcall__V1__Failure Failure;
typedef Rollcall__V1__Grant Grant;
typedef Rollcall__V1__Outcome Outcome;
typedef Rollcall__V1__ProbeOrder ProbeOrder;
typedef Rollcall__V1__ProbeOrder__Target ProbeTarget;
typedef Rollcall__V1__Probing Probing;
typedef Rollcall__V1__Recollection Recollection;
typedef Rollcall__V1__Report Report;
typedef Rollcall__V1__ReportReply ReportReply;
typedef Rollcall__V1__Restart Restart;
typedef Rollcall__V1__Row Row;
typedef Rollcall__V1__Welcome Welcome;
typedef Rollcall__V1__SavedRoster SavedRoster;
typedef Rollcall__V1__SavedRoster__Holder SavedHolder;

#define RESTART(name) ROLLCALL__V1__RESTART__DECISION__##name

enum { PROTOCOL_VERSION = 3, LARGE_JOB_MEMBERS = 400, MEMBERS_WITH_OUTPUT = 32 };

/* A machine probes so many others, and reports as many stuck connections. */
enum { PROBED_PEERS = 8 };

#define OTHER_PROTOCOL "protocol: the chief and this member are of different releases of rollcall"
#define VANISHED_DETAIL "rollcall run vanished without a report, as when it is OOM-killed"

/* A `rollcall run` whose connection drops has this long to show that it is alive. */
#define VANISH_GRACE SECOND

/* These work on any message with the fields `exit_code` and `signal`. */
#define EXIT_STATUS_OF(message)                                                                    \
    exit_status_within_bounds(HAS(message, exit_code) ? (message)->exit_code : NO_CODE,            \
                              (message)->signal)
#define SET_EXIT_STATUS(message, status)                                                           \
    (SET_IF(message, exit_code, (status).exit_code != NO_CODE, (status).exit_code),                \
     SET_IF(message, signal, (status).signal, (status).signal))

/* A ticket has the attempt's number in its upper half, so the later of two is the greater. */
static inline uint64_t ticket_attempt(uint64_t ticket)
{
    return ticket >> 32;
}

struct exit_status exit_status_within_bounds(int exit_code, int signal);

/* How long a chief holds a check-in for which it has no update. */
uint64_t heartbeat_interval(size_t members, uint64_t most);

/* How long the chief may hold a check-in. A large job gives up some margin to spare its chief. */
uint64_t longest_hold(size_t members, uint64_t lost_after);

/* Drops what is beyond its bounds, or is no fact. */
void setups_bound(Setups *setups);

/* Refuses a check-in that is beyond its bounds, or cuts it down to them. It then has a report. */
bool check_in_bound(CheckIn *check_in, struct arena *arena, struct error *err);

/* Messages borrow their text from the roster. */
Row *row_to_message(const struct roster *roster, size_t rank, struct arena *arena);
Failure *failure_to_message(const struct failure *failure, struct arena *arena);

/* Leaves the counts alone, and ignores a rank that the roster lacks. */
void row_from_message(struct roster *roster, const Row *row);

/* Borrows the text. No failure if `message` is NULL or names a rank beyond `expected`. */
struct failure failure_from_message(const Failure *message, size_t expected, uint64_t now);

/* NULL if `text` is NULL, or longer than `max`. */
char *text_within(char *text, size_t max);
