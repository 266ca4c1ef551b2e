#include "coordinator/runs/changes.h"

#include "coordinator/runs/state.h"

/* An empty name stands for any workflow, and RUN_STATE_COUNT for any state. */
static RunTopic topic_of(Str name, RunState state) {
    return (RunTopic){(uint32_t)(hash_fast(name, state) % STAMPS_OF_A_KIND)};
}

RunTopic changes_topic_of_list(const RunQuery *query) {
    const char *dot = query->prefix && !query->workflow ? strrchr(query->prefix, '.') : NULL;
    const Str name =
        dot ? (Str){query->prefix, (size_t)(dot - query->prefix)} : str_of(query->workflow);
    return topic_of(name, query->by_state ? query->state : RUN_STATE_COUNT);
}

RunTopic changes_topic_of_run(uint64_t run) {
    return (RunTopic){STAMPS_OF_A_KIND + (uint32_t)(run % STAMPS_OF_A_KIND)};
}

uint64_t changes_stamp(const Runs *runs, RunTopic topic) {
    return runs->changes.stamps[topic.stamp];
}

/* A list may name the workflow or its definition, which is its name up to one of the dots. */
void changes_note(RunChanges *changes, const char *workflow, uint64_t run, RunState state) {
    const Str name = str_of(workflow);
    const uint64_t stamp = ++changes->last;
    changes->stamps[changes_topic_of_run(run).stamp] = stamp;
    for (size_t len = 0; len <= name.len; len++) {
        if (len > 0 && len < name.len && name.data[len] != '.')
            continue;
        changes->stamps[topic_of((Str){name.data, len}, state).stamp] = stamp;
        changes->stamps[topic_of((Str){name.data, len}, RUN_STATE_COUNT).stamp] = stamp;
    }
}
