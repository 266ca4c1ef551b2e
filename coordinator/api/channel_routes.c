/* The lanes: every channel, and the origins of `http` steps that have steps or are in trouble. */
#include "coordinator/api/caller_stats.h"
#include "coordinator/api/routes.h"

#include <stdlib.h>

typedef struct {
    const Call *call;
    const char *after;
    Buf lanes; /* of LaneReport */
} ChannelSearch;

static void collect(void *context, const LaneReport *lane) {
    ChannelSearch *search = context;
    const bool is_busy = lane->waiting > 0 || lane->state != LANE_OK;
    if ((lane->channel || (lane->kind == LANE_ORIGIN && is_busy)) &&
        caller_sees_lane(search->call, lane) && strcmp(lane->name, search->after) > 0)
        buf_add(&search->lanes, lane, sizeof *lane);
}

static int by_name(const void *left, const void *right) {
    return strcmp(((const LaneReport *)left)->name, ((const LaneReport *)right)->name);
}

static const Value *describe(const LaneReport *lane, bool whole, Now now, Arena *arena) {
    const int64_t age_ms = lane->waiting ? now.wall_ms - lane->oldest_ms : 0;
    Value *map = value_map(arena);
    value_set_text(arena, map, "name", lane->name);
    value_set_text(arena, map, "type", lane->channel ? lane->channel->type->variant.name : "http");
    value_set_text(arena, map, "state", lane_state_name(lane->state));
    value_set_time(arena, map, "quiet_until", lane->quiet_until_ms);
    /* The rest tells of the steps of all who use the channel. */
    if (!whole)
        return map;
    value_set_int(arena, map, "waiting", (int64_t)lane->waiting);
    value_set_int(arena, map, "oldest_s", age_ms > 0 ? age_ms / SECOND_MS : 0);
    value_set_text(arena, map, "last_error", lane->last_error);
    return map;
}

void route_channels(Call *call) {
    Arena *arena = &call->arena;
    Error err = {0};
    size_t limit = 0;
    if (call_page_limit(call, &limit, &err) < 0) {
        call_fail(call, &err);
        return;
    }
    Engine *engine = call_engine(call);
    if (!engine)
        return;
    const Now now = clock_now();
    ChannelSearch search = {call, .after = str_of(call_parameter(call, "after")).data};
    lanes_visit(runs_lanes(engine_runs(engine)), collect, &search, now);
    LaneReport *lanes = (LaneReport *)search.lanes.data;
    const size_t count = search.lanes.len / sizeof *lanes;
    if (count > 0)
        qsort(lanes, count, sizeof *lanes, by_name);
    Value *list = value_list(arena);
    for (size_t i = 0; i < count && i < limit; i++)
        value_push(arena, list, describe(&lanes[i], !*call->prefix, now, arena));
    Value *page = value_map(arena);
    value_set(arena, page, "channels", list);
    value_set_text(arena, page, "next", count > limit ? lanes[limit - 1].name : NULL);
    buf_free(&search.lanes);
    call_answer_json(call, STATUS_OK, page);
}
