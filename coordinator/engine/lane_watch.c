#include "coordinator/engine/lane_watch.h"

#include "common/base/counter_map.h"
#include "common/base/hash.h"
#include "common/base/log.h"

/* Workers join one by one after a start, and the one that is needed may come last. */
#define STRANDED_AFTER_MS (5 * SECOND_MS)

typedef struct {
    const Parts *parts;
    Now now;
    CounterMap down; /* the lanes that are due an alert, by a hash of their names */
    uint64_t down_hash;
    Buf stranded; /* why, for the first job that is */
} LaneSurvey;

static void note_stranded(LaneSurvey *survey, size_t count, const char *what, const char *name,
                          Stranded why, const WorkerPool *pool) {
    if (!why)
        return;
    CLEANUP(arena_free) Arena arena = {0};
    survey->parts->meters->attention[ATTENTION_STRANDED] += count;
    if (survey->stranded.len == 0)
        buf_printf(&survey->stranded, "%s%s waits, as %s", what, name,
                   fleet_stranded_text(why, pool, &arena));
}

static void note_lane(void *context, const LaneReport *lane) {
    LaneSurvey *survey = context;
    const Parts *parts = survey->parts;
    Meters *meters = parts->meters;
    const Now now = survey->now;
    note_stranded(survey, lane->waiting, "a step for ", lane->name, lane->stranded, lane->pool);
    if (lane->kind == LANE_PROGRAM)
        return;
    meters->lanes.resting += lane->state == LANE_RESTING;
    meters->lanes.down += lane->state == LANE_DOWN;
    meters->lanes.waiting += lane->waiting;
    if (lane->waiting && now.wall_ms - lane->oldest_ms > meters->lanes.oldest_ms)
        meters->lanes.oldest_ms = now.wall_ms - lane->oldest_ms;
    if (lane->trouble_ms == NEVER_MS ||
        (lane->state != LANE_DOWN && lane->trouble_ms > now.mono_ms))
        return;
    meters->attention[ATTENTION_CHANNEL_DOWN]++;
    const uint64_t hash = hash_fast(str_of(lane->name), 0);
    counter_map_add(&survey->down, hash);
    survey->down_hash += hash;
    if (now.mono_ms - lane->trouble_ms >= catalog_config(parts->catalog)->alerts.down_after_ms)
        alerts_raise(parts->alerts, ALERT_CHANNEL_DOWN, lane->name, lane->last_error, now);
}

static bool is_still_down(void *context, const char *name) {
    const LaneSurvey *survey = context;
    return counter_map_get(&survey->down, hash_fast(str_of(name), 0)) > 0;
}

static void follow_stranded(LaneWatch *watch, const LaneSurvey *survey) {
    const Parts *parts = survey->parts;
    const Now now = survey->now;
    const bool stranded = survey->stranded.len > 0;
    /* With no worker at all, nothing is known of who may run what. */
    if (!watch->looked || stranded != watch->stranded || fleet_working_count(parts->fleet) == 0)
        watch->stranded_ms = now.mono_ms;
    watch->stranded = stranded;
    if (now.mono_ms - watch->stranded_ms < STRANDED_AFTER_MS)
        return;
    if (stranded && !watch->logged)
        log_warn(NULL, "%s", survey->stranded.data);
    watch->logged = stranded;
    if (stranded)
        alerts_raise(parts->alerts, ALERT_STRANDED, NULL, survey->stranded.data, now);
    else
        alerts_clear(parts->alerts, ALERT_STRANDED, NULL, now);
}

int64_t lane_watch_tick(LaneWatch *watch, const Parts *parts, const Deliveries *deliveries,
                        Now now) {
    const Lanes *lanes = runs_lanes(parts->runs);
    if (now.mono_ms < watch->next_ms && watch->version == lanes_version(lanes))
        return watch->next_ms;
    Meters *meters = parts->meters;
    meters->lanes = (LaneMeters){0};
    meters->attention[ATTENTION_CHANNEL_DOWN] = meters->attention[ATTENTION_STRANDED] = 0;
    LaneSurvey survey = {.parts = parts, .now = now};
    lanes_visit(lanes, note_lane, &survey, now);
    if (now.mono_ms >= watch->polls_due_ms) {
        watch->polls = tasks_stranded(parts->tasks);
        watch->polls_due_ms = now.mono_ms + SECOND_MS;
    }
    const StrandedPolls *polls = &watch->polls;
    note_stranded(&survey, polls->count,
                  polls->why == STRANDED_BROWSER ? "a poll with render" : "a poll", "", polls->why,
                  &polls->pool);
    WorkerPool pool = {0};
    const Stranded of_alert = deliveries_stranded_alert(deliveries, &pool);
    note_stranded(&survey, 1, "an alert", "", of_alert, &pool);
    if (!watch->looked || survey.down_hash != watch->down_hash)
        alerts_clear_unless(parts->alerts, ALERT_CHANNEL_DOWN, is_still_down, &survey, now);
    follow_stranded(watch, &survey);
    watch->looked = true;
    watch->down_hash = survey.down_hash;
    watch->version = lanes_version(lanes);
    watch->next_ms = now.mono_ms + SECOND_MS;
    counter_map_free(&survey.down);
    buf_free(&survey.stranded);
    return watch->next_ms;
}
