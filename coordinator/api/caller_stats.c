#include "coordinator/api/caller_stats.h"

#include "coordinator/engine/prefix_survey.h"

bool caller_sees_lane(const Call *call, const LaneReport *lane) {
    const Value *listed = call->caller.limits.channels;
    for (size_t i = 0; lane->channel && i < value_count(listed); i++)
        if (str_is(value_str(value_at(listed, i)), lane->channel->name))
            return true;
    return !*call->prefix;
}

typedef struct {
    const Call *call;
    Meters *meters;
} DownCount;

static void count_if_down(void *context, const LaneReport *lane) {
    const DownCount *count = context;
    count->meters->attention[ATTENTION_CHANNEL_DOWN] +=
        lane->state == LANE_DOWN && caller_sees_lane(count->call, lane);
}

CallerStats caller_stats(Call *call) {
    const HostStats all = call->host->stats(call->host->context);
    if (!*call->prefix)
        return (CallerStats){all, call->host->meters};
    Meters *meters = arena_alloc(&call->arena, sizeof *meters);
    CallerStats own = {{.store = all.store, .uptime_ms = all.uptime_ms}, meters};
    meters->attention[ATTENTION_STORE] = all.store->room.level != STORE_ROOM_ENOUGH;
    Engine *engine = call_engine_if_up(call);
    if (!engine)
        return own;
    const Now now = clock_now();
    prefix_survey(engine, call->prefix, own.host.workflows, meters, now);
    own.host.runs = runs_counts_under(engine_runs(engine), call->prefix);
    lanes_visit(runs_lanes(engine_runs(engine)), count_if_down, &(DownCount){call, meters}, now);
    return own;
}
