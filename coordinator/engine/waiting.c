#include "coordinator/engine/waiting.h"

enum { LATE_MS = 3000 };

typedef struct {
    Str prefix;
    Histogram lag;
    uint64_t late;
    int64_t longest_ms;
    const Workflow *longest;
} Survey;

static void note_waiting(void *context, const Workflow *workflow, int64_t waited_ms) {
    Survey *survey = context;
    if (survey->prefix.len && !str_starts_with(str_of(workflow->spec->name), survey->prefix))
        return;
    histogram_add(&survey->lag, waited_ms * 1000);
    survey->late += waited_ms > LATE_MS;
    if (waited_ms > survey->longest_ms) {
        survey->longest_ms = waited_ms;
        survey->longest = workflow;
    }
}

static Survey measure(const Parts *parts, const char *prefix, Meters *meters, Now now) {
    Survey survey = {.prefix = str_of(prefix)};
    tasks_each_waiting(parts->tasks, now.mono_ms, note_waiting, &survey);
    meters->waiting_lag = survey.lag;
    meters->longest_wait_ms = survey.longest_ms;
    meters->attention[ATTENTION_LATE] = survey.late;
    return survey;
}

void waiting_count(const Parts *parts, const char *prefix, Meters *meters, Now now) {
    measure(parts, prefix, meters, now);
}

void waiting_survey(const Parts *parts) {
    const Survey survey = measure(parts, "", parts->meters, event_now(parts->events));
    health_note_late(parts->health, survey.late, survey.longest, survey.longest_ms);
}
