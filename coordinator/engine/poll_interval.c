#include "coordinator/engine/poll_interval.h"

#include <stdlib.h>

static SlowingRule rule_of(const Workflow *workflow) {
    return (SlowingRule){workflow->spec->trigger->every_ms, workflow->spec->trigger->max_every_ms};
}

/* A reset begins anew, and so does an edit of what is read. */
static uint64_t basis_of(const Workflow *workflow) {
    return hash_mix(workflow->subscription.number, workflow->spec->selection_hash);
}

int64_t poll_interval_ms(const Workflow *workflow) {
    const SlowingRule rule = rule_of(workflow);
    const IntervalState *state = workflow->interval;
    if (!rule.max_every_ms || !state || state->basis != basis_of(workflow))
        return rule.every_ms;
    return slowing_interval_ms(&state->slowing, rule, workflow->polls.last_ms,
                               workflow->health.failures);
}

/* A push may come before a cache in front of the feed has its news. */
static SlowingPoll describe(const Workflow *workflow, const End *end, const ReadCounts *counts) {
    const Arrivals *arrivals = &counts->arrivals;
    const bool all_dated = arrivals->dated == counts->items;
    return (SlowingPoll){
        .at_ms = workflow->polls.last_ms,
        .failed = end->status == END_FAILED,
        .changed = arrivals->count + counts->fired + counts->held > 0,
        .backlog = counts->deferred > 0 || counts->cut_short ||
                   workflow->subscription.agreeing > 0 || workflow->timers.was_pushed,
        .fresh_ms = end->fresh_ms,
        .was_read = end->status == END_READ,
        .ttl_ms = end->ttl_ms,
        .window = (int64_t)arrivals->window,
        .arrivals = (int64_t)arrivals->count,
        .oldest_ms = all_dated ? arrivals->oldest_ms : 0,
        .newest_ms = all_dated ? arrivals->newest_ms : 0,
    };
}

void poll_interval_note(Events *events, Workflow *workflow, const End *end,
                        const ReadCounts *counts) {
    if (!workflow->spec->trigger->max_every_ms) {
        if (workflow->interval)
            event_save(events, workflow);
        free(workflow->interval);
        workflow->interval = NULL;
        return;
    }
    if (!workflow->interval)
        workflow->interval = mem_alloc(sizeof *workflow->interval);
    IntervalState *state = workflow->interval;
    if (state->basis != basis_of(workflow))
        *state = (IntervalState){.basis = basis_of(workflow)};
    const SlowingPoll poll = describe(workflow, end, counts);
    if (slowing_note(&state->slowing, rule_of(workflow), &poll))
        event_save(events, workflow);
}
