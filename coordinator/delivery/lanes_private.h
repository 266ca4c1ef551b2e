/* Shared by the parts of the lanes: who is in them (lanes.c), whose turn it is (lanes_turns.c),
 * what answers say of a receiver (lanes_health.c), and what is shown (lanes_report.c). */
#pragma once

#include "common/base/heap.h"
#include "coordinator/delivery/lanes.h"
#include "coordinator/schedule/rate_window.h"

#include <uthash.h>

typedef struct Lane Lane;
typedef struct KeyChain KeyChain;

typedef enum { MEMBER_AWAY, MEMBER_IN_LINE, MEMBER_OUT } MemberStage;

/* A lane has a line for each combination of these, as each is let through at other times. */
enum { LINE_PARKED = 1 << 0, LINE_URGENT = 1 << 1, LINE_OWN_RETRY = 1 << 2, LINE_COUNT = 1 << 3 };

struct LaneMember {
    Lane *lane;
    LaneSender sender;
    HeapNode among_all, in_line; /* both by the place's ready_stamp */
    uint64_t failed_stamp;
    int64_t ready_ms, sent_ms;
    MemberStage stage;
    uint8_t line;
    bool singled_out;
    LaneMember *prev, *next; /* among those that are out */
    KeyChain *chain;         /* or NULL. Only its first member may stand in a line. */
    LaneMember *chain_prev, *chain_next;
};

struct KeyChain {
    UT_hash_handle hh;
    uint64_t key;
    LaneMember *members;
};

typedef struct {
    bool down;
    int64_t rest_until_ms, probe_ms, trouble_ms;
    uint32_t rests;     /* in a row */
    int64_t resting_ms; /* when the first of them began */
    uint32_t failures;  /* in a row */
    uint64_t failed_run;
    bool several_runs; /* are among those failures */
    uint64_t ok_stamp; /* of the last success */
    char *last_error;
    bool tried, stored; /* since the start; the store has a record of it */

    /* While it rests or is down, one step is out at a time. */
    LaneMember *probe;
    uint32_t rounds, witnesses; /* probes of the first in line; later steps tried after the last */
    LaneMember *witness;        /* a later step that is to be tried, or is out */
    uint32_t first_status;      /* with which the first in line was refused */
    /* A witness got through, so those before it that get this status are singled out. */
    uint64_t witness_stamp;
    uint32_t refusing_status;
} LaneHealth;

/* What the lanes of one pool have of its workers. */
typedef struct LaneShare {
    WorkerPool pool;
    /* Those that lack only room on the workers: by whether they have a step out, and standing. */
    Lane *starved[2][STANDING_COUNT];
    size_t out_count; /* steps that workers have */
    struct LaneShare *next;
} LaneShare;

struct Lane {
    UT_hash_handle hh;
    LaneKind kind;
    const Channel *channel; /* NULL unless the config has it */
    uint64_t options_hash;  /* of that channel */
    bool is_file;
    JobNeeds needs; /* with its standing */
    Stranded stranded;
    LaneShare *share; /* of the pool in needs */

    Heap members, lines[LINE_COUNT];
    LaneMember *out;
    size_t out_count;
    uint64_t backlog_stamp; /* the parked members up to this one are the backlog */
    RateWindow window;
    LaneHealth health;
    bool quick; /* its last attempt ended soon, however it ended */
    int64_t used_ms, logged_ms;

    HeapNode due;
    Lane **starved_in; /* the list in which it waits for a share, or NULL */
    Lane *prev, *next;
    char key[]; /* a letter for the kind, then the name */
};

struct Lanes {
    Store *store;
    Performer performer;
    Lane *by_key;
    KeyChain *chains;
    Heap due;
    LaneShare *shares;
    uint64_t stamp, version;
    Now now; /* of the last lanes_next */
};

static inline const char *lane_name(const Lane *lane) {
    return lane->key + 1;
}
static inline uint64_t member_stamp(const LaneMember *member) {
    return (uint64_t)member->among_all.at;
}
static inline LaneMember *lane_member_at(const Lane *lane, size_t index) {
    return CONTAINER_OF(lane->members.nodes[index], LaneMember, among_all);
}
static inline bool member_is_behind_its_key(const LaneMember *member) {
    return member->chain && member->chain->members != member;
}

/* lanes.c */
Lane *lanes_open(Lanes *lanes, LaneKind kind, Str name);
void lanes_close(Lanes *lanes, Lane *lane);
uint64_t lanes_stamp(Lanes *lanes, Now now);
/* Has lanes_next look at the lane. */
void lanes_touch(Lanes *lanes, Lane *lane);
void lanes_move(Lanes *lanes, LaneMember *member, MemberStage stage, uint8_t line);
/* Makes *member agree with place. */
void lanes_place(Lanes *lanes, LaneMember **member, LaneSender sender, const LanePlace *place,
                 MemberStage stage);
void lanes_set_needs(Lanes *lanes, Lane *lane, JobNeeds needs);

/* lanes_turns.c */
void lanes_end_starving(Lane *lane);
/* The wall time at which the present quiet hours end, or NO_DATE. */
int64_t lane_quiet_until_ms(const Lane *lane, Now now);
/* When its rate lets another step go. */
int64_t lane_rate_free_ms(const Lane *lane);

/* lanes_health.c */
void lanes_load_health(Lanes *lanes, Now now);
/* Forgets all trouble, also in the store. */
void lanes_clear_health(Lanes *lanes, Lane *lane);
static inline bool lane_is_resting(const Lane *lane, Now now) {
    return now.mono_ms < lane->health.rest_until_ms ||
           (lane->health.rests > 0 && lane->members.count > 0);
}
