/* Decides when each step may leave for its receiver. docs/delivery.md has the rules.
 *
 * A lane holds no action, only a small member for each step. A step asks for its turn before it is
 * rendered, and asks again when lanes_next names it. Pure; the state of a lane in trouble is
 * written to the store's open batch. */
#pragma once

#include "coordinator/delivery/action.h"
#include "coordinator/delivery/lane_place.h"
#include "coordinator/store/store.h"

/* How long a step with the default retries is tried. */
#define LANE_PATIENCE_MS (3 * DAY_MS)

typedef struct Lanes Lanes;
typedef struct LaneMember LaneMember;

/* Borrows config until the next is given. */
Lanes *lanes_new(Store *store, const Config *config, Performer performer, Now now);
/* Frees the members too. */
void lanes_destroy(Lanes **lanes);
void lanes_configure(Lanes *lanes, const Config *config, Now now);
void lanes_workers_changed(Lanes *lanes);

/* The lane of a step that is in a pool which its receiver is not in. A lane's steps go to the same
 * workers, and the name tells which after a restart. */
Str lanes_name_in_pool(Str receiver, const WorkerPool *pool, Arena *arena);

/* Whose step it is. */
typedef struct {
    uint64_t run;
    const void *workflow; /* the same for the runs that share a `concurrency` */
    uint32_t concurrency;
} LaneSender;

typedef enum {
    TURN_NOW,   /* it counts as being sent, until lanes_answer, lanes_keep or lanes_leave */
    TURN_SOON,  /* it is in line, and its run keeps its place in the workflow */
    TURN_LATER, /* it is parked */
} LaneTurn;

/* *member is NULL for a step that is in no lane. These three update it. The first also updates
 * place, and gives needs the lane's standing. */
LaneTurn lanes_ask(Lanes *lanes, LaneMember **member, LaneSender sender, LanePlace *place,
                   JobNeeds *needs, Now now);
/* For a stored place: the step is parked, or else away until it asks again. */
void lanes_keep(Lanes *lanes, LaneMember **member, LaneSender sender, const LanePlace *place);
void lanes_leave(Lanes *lanes, LaneMember **member, Now now);

/* Learns from the outcome of a step that was being sent, which is then away. Gives how long the
 * lane now holds such a step back: 0 if the failure is the step's own, and NEVER_MS if the lane is
 * down.
 */
int64_t lanes_answer(Lanes *lanes, LaneMember *member, const Outcome *outcome, LanePlace *place,
                     Now now);
/* Has a lane that is down probed now. */
void lanes_hurry(Lanes *lanes, const LaneMember *member);

/* A run whose step must now ask again or leave, or 0. */
uint64_t lanes_next(Lanes *lanes, Now now);
/* The mono_ms at which lanes_next may next give one. */
int64_t lanes_next_ms(const Lanes *lanes);

/* 5s, doubled that many times, and at most 1m. */
int64_t lanes_backoff_ms(uint64_t doublings);
/* The error for which a step in line must give up at this wall time, or NULL. That takes the
 * default retries, three days, and a lane that rests or is down and has been tried since the start.
 */
const char *lanes_refusal(const LaneMember *member, int64_t now_ms);
/* What a step in line waits for. Empty for one that is away or being sent. */
Str lanes_explain(const Lanes *lanes, const LaneMember *member, Arena *arena);

typedef enum { LANE_OK, LANE_RESTING, LANE_DOWN, LANE_STATE_COUNT } LaneState;
const char *lane_state_name(LaneState state);

/* Times are on the monotonic clock, but for oldest_ms and quiet_until_ms. */
typedef struct {
    LaneKind kind;
    const char *name;
    const Channel *channel; /* NULL unless the config has it */
    LaneState state;
    size_t waiting;         /* its steps: in line, being sent, or due a retry */
    int64_t oldest_ms;      /* when the first of them became ready, or NO_DATE */
    int64_t quiet_until_ms; /* or NO_DATE */
    int64_t trouble_ms;     /* from when it needs a person, or NEVER_MS */
    const char *last_error; /* or NULL */
    Stranded stranded;      /* why no worker that is present may run its steps */
    const WorkerPool *pool;
} LaneReport;

void lanes_visit(const Lanes *lanes, void (*visit)(void *context, const LaneReport *report),
                 void *context, Now now);
/* Grows when a lane's state changes, or whether it is stranded. */
uint64_t lanes_version(const Lanes *lanes);
