#include "coordinator/engine/poll_log.h"

#include "common/base/log.h"
#include "coordinator/engine/poll_interval.h"

#include <stdlib.h>

/* A poll that changes nothing is stored only this often, for the sake of its time. */
#define SAVE_EVERY_MS (5 * MINUTE_MS)

/* What a RecentPoll has room for. */
enum { MAX_DURATION_MS = (1 << 30) - 1 };
_Static_assert(POLL_OUTCOME_COUNT == 4, "an outcome takes two bits");

static void log_counts(const Workflow *workflow, const ReadCounts *counts) {
    const char *name = workflow->spec->name;
    if (counts->deferred > 0)
        log_info(name, "%zu fired, and %zu deferred to a later poll", counts->fired,
                 counts->deferred);
    else if (counts->fired > 0)
        log_info(name, "%zu fired", counts->fired);
    if (counts->cut_short)
        log_warn(name, "paging reached pages.max; the next poll goes on from there");
    if (counts->held > 0)
        log_warn(name, "%zu runs are held because %s; use `picket release` or `picket cancel`",
                 counts->held, counts->hold_reason);
}

/* Of failures in a row with one text, only the newest holds it. So a source that has been down for
 * ten polls costs one text, and a failure without one reads as the next after it. */
static void keep_error(Workflow *workflow, bool has_failed) {
    if (has_failed && !workflow->polls.errors)
        workflow->polls.errors = mem_alloc(RECENT_POLLS * sizeof(char *));
    if (!workflow->polls.errors)
        return;
    char **own = workflow->polls.errors, **previous = own + 1;
    free(own[RECENT_POLLS - 1]);
    memmove(previous, own, (RECENT_POLLS - 1) * sizeof *own);
    *own = has_failed ? str_dup(str_of(workflow->health.last_error)) : NULL;
    if (*own && *previous && strcmp(*own, *previous) == 0) {
        free(*previous);
        *previous = NULL;
    }
}

static void add_recent(Workflow *workflow, RecentPoll poll) {
    keep_error(workflow, poll.outcome == POLL_OUTCOME_FAILED);
    memmove(workflow->polls.recent + 1, workflow->polls.recent, (RECENT_POLLS - 1) * sizeof poll);
    workflow->polls.recent[0] = poll;
}

PollOutcome poll_log_add(Events *events, Workflow *workflow, const End *end,
                         const ReadCounts *counts, int64_t took_ms) {
    static const PollOutcome outcomes[] = {
        [END_READ] = POLL_OUTCOME_READ,
        [END_UNCHANGED] = POLL_OUTCOME_UNCHANGED,
        [END_NOT_MODIFIED] = POLL_OUTCOME_NOT_MODIFIED,
        [END_FAILED] = POLL_OUTCOME_FAILED,
    };
    const int64_t wall_ms = event_now(events).wall_ms;
    add_recent(workflow, (RecentPoll){
                             .at_s = (uint32_t)(wall_ms / SECOND_MS),
                             .duration_ms =
                                 (uint32_t)(took_ms < MAX_DURATION_MS ? took_ms : MAX_DURATION_MS) &
                                 MAX_DURATION_MS,
                             .items = (uint32_t)counts->items,
                             .fired = (uint32_t)counts->fired,
                             .outcome = outcomes[end->status] & 3U,
                         });
    poll_log_set_time(workflow, wall_ms);
    poll_interval_note(events, workflow, end, counts);
    event_save_every(events, workflow, SAVE_EVERY_MS);
    log_counts(workflow, counts);
    return outcomes[end->status];
}

void poll_log_note_complete(Workflow *workflow, int64_t began_ms) {
    if (workflow->spec->poll_values)
        workflow->polls.complete_ms = began_ms;
}

/* A time before the subscription is from before a reset, and one to come is from a wrong clock. */
int64_t poll_log_since_ms(const Workflow *workflow, Now now) {
    const int64_t complete_ms = workflow->polls.complete_ms,
                  created_ms = workflow->subscription.created_ms;
    if (!workflow->spec->poll_values || complete_ms < created_ms || complete_ms > now.wall_ms)
        return created_ms < now.wall_ms ? created_ms : now.wall_ms;
    return complete_ms - value_get_int(workflow->spec->trigger->options, "overlap", 0);
}

void poll_log_set_time(Workflow *workflow, int64_t wall_ms) {
    workflow->polls.last_ms = wall_ms;
}

const Value *poll_log_describe(const Workflow *workflow, Arena *arena) {
    Value *polls = value_list(arena);
    const char *error = NULL;
    for (size_t place = 0; place < RECENT_POLLS && workflow->polls.recent[place].at_s; place++) {
        const RecentPoll *poll = &workflow->polls.recent[place];
        if (poll->outcome != POLL_OUTCOME_FAILED)
            error = NULL;
        else if (workflow->polls.errors[place])
            error = workflow->polls.errors[place];
        Value *entry = value_map(arena);
        value_set_time(arena, entry, "at", poll->at_s * SECOND_MS);
        value_set_text(arena, entry, "outcome", poll_outcome_name(poll->outcome));
        value_set_int(arena, entry, "duration_ms", poll->duration_ms);
        value_set_int(arena, entry, "items", poll->items);
        value_set_int(arena, entry, "fired", poll->fired);
        value_set_text(arena, entry, "error", error);
        value_push(arena, polls, entry);
    }
    return polls;
}
