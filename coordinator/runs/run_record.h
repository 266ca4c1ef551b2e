/* What the store holds of a run: a payload that never changes, a small record that follows its
 * progress, and numbered attachments for whatever may be large. */
#pragma once

#include "coordinator/config/step_type.h"
#include "coordinator/delivery/lane_place.h"
#include "coordinator/runs/runs.h"
#include "coordinator/store/record.h"

/* Stored: the numbers never change. */
typedef enum {
    STEP_STATUS_OPEN = 0,
    STEP_STATUS_SUCCEEDED = 1,
    STEP_STATUS_SKIPPED = 2,
    STEP_STATUS_CONTINUED = 3, /* failed, with `on_error: continue` */
    STEP_STATUS_FAILED = 4,
    STEP_STATUS_COUNT
} StepStatus;

/* How far a step, or the present element of its `foreach`, has come. Stored: the numbers never
 * change. */
typedef enum {
    PHASE_NEW = 0,
    PHASE_ENTERED = 1, /* its `if` held */
    PHASE_ACTING = 2,
    PHASE_TIMING = 3,
    PHASE_DONE = 4,
    PHASE_COUNT
} StepPhase;

/* Texts are NUL-terminated. */
typedef struct {
    Str name;     /* its id, or a position such as "#2.1" */
    Str identity; /* what delivery ids are made from; it stays if an edit moves the step */
    bool named;
    const StepType *type;
    uint64_t hash; /* see edits_step_hash */
    StepStatus status;
    StepPhase phase;
    uint64_t attempts;
    uint64_t failures; /* in a row: its place in the retry delays */
    int64_t until_ms;  /* wall time of the end of a wait, or of the next attempt; else 0 */
    Str error;         /* of the last attempt */
    Str tolerated;     /* the first error that `on_error: continue` let pass */
    uint64_t result;   /* an attachment, or 0 */
    uint64_t result_size;
    /* The attachment with the `foreach` list, or 0. One for each element's result follows it. */
    uint64_t list;
    uint64_t count, position;
    PartPlace part, next_part; /* of the action that is due, and of the one after it */
    Str history;               /* see steps/retries.h */
} StepState;

typedef struct {
    uint64_t id;
    RunState state;           /* never RUN_RUNNING in the store */
    Str workflow, definition; /* NUL-terminated, as are reason and hint */
    bool digest;
    bool gathering;        /* a digest that still takes entries, which are its attachments */
    bool bad_item;         /* failed before it began, because `where`, the key or the id did */
    bool unsorted;         /* held before it could join a digest */
    bool orphan;           /* held because its workflow is gone */
    bool created_instance; /* `instance.created` */
    uint64_t instance;     /* a serial number, or 0 */
    int64_t created_ms, changed_ms, wake_ms;
    uint64_t replay;
    uint64_t attachments; /* the highest number used */
    uint64_t gathered_bytes;
    Str reason, hint;
    /* The definition that the steps below were last matched with; see edits.h. */
    uint64_t edit_hash, moves;
    Str layout;
    StepState **steps;
    size_t step_count, step_capacity, last_found;
    LanePlace place; /* from when a step that acts is ready until it has succeeded or failed */
} RunRecord;

typedef struct {
    Str claim;
    uint64_t subscription;
    Str item; /* JSON */
    Str fingerprint;
    Str previous_fingerprint, feed, url;
    Str instance_id;
    Str claim_keys; /* record_add_str of each key that goes when the run is cleaned up */
    bool is_delete;
} RunPayload;

static inline bool run_is_finished(RunState state) {
    return state >= RUN_SUCCEEDED;
}

/* A failed step is not finished: a retry of the run takes it up again. */
static inline bool step_is_finished(const StepState *step) {
    return step->status != STEP_STATUS_OPEN && step->status != STEP_STATUS_FAILED;
}

void run_record_encode(const RunRecord *record, Buf *out);
/* *out belongs to arena. */
bool run_record_decode(uint64_t id, Str bytes, Arena *arena, RunRecord *out);

/* Records of unfinished runs lie apart from the rest, so that one scan loads them. */
Key run_record_prefix(bool finished);
void run_record_put(Store *store, const RunRecord *record);
bool run_record_get(Store *store, uint64_t id, bool finished, Arena *arena, RunRecord *out);
void run_record_delete(Store *store, uint64_t id, bool finished);

/* NULL if the run has not reached the step. */
StepState *run_record_find_step(RunRecord *record, Str name);
/* Borrows name. */
StepState *run_record_add_step(RunRecord *record, Str name, Arena *arena);
void run_record_remove_step(RunRecord *record, const StepState *step);

/* The payload is attachment 0. */
Key run_attachment_key(uint64_t id, uint64_t number);
/* A payload or attachment that is damaged or missing reads as null, and its run is noted for
 * damage.h. So is a finished run whose record is damaged. */
void run_payload_put(Store *store, uint64_t id, const RunPayload *payload);
RunPayload run_payload_get(Store *store, uint64_t id, Arena *arena);
void run_payload_delete(Store *store, uint64_t id);

void run_attachment_put(Store *store, uint64_t id, uint64_t number, Str bytes);
Str run_attachment_get(Store *store, uint64_t id, uint64_t number, Arena *arena);
void run_attachment_delete(Store *store, uint64_t id, uint64_t number);
void run_attachments_clear(Store *store, RunRecord *record);
