/* What people are shown of the lanes. */
#include "coordinator/delivery/lanes_private.h"

#include <inttypes.h>

const char *lane_state_name(LaneState state) {
    static const char *const names[LANE_STATE_COUNT] = {
        [LANE_OK] = "ok", [LANE_RESTING] = "resting", [LANE_DOWN] = "down"};
    return names[state];
}

static LaneState state_of(const Lane *lane, Now now) {
    return lane->health.down ? LANE_DOWN : lane_is_resting(lane, now) ? LANE_RESTING : LANE_OK;
}

Str lanes_explain(const Lanes *lanes, const LaneMember *member, Arena *arena) {
    if (!member || member->stage != MEMBER_IN_LINE)
        return STR("");
    const Lane *lane = member->lane;
    const Now now = lanes->now;
    const char *name = lane_name(lane);
    const int64_t quiet_until_ms = lane_quiet_until_ms(lane, now);
    char time[CLOCK_TEXT_SIZE];
    if (lane->stranded)
        return arena_printf(arena, "no worker may run its step: %s",
                            fleet_stranded_text(lane->stranded, &lane->needs.pool, arena));
    if (!lane->is_file && lanes->performer.room && lane->share->out_count == 0 &&
        lanes->performer.room(lanes->performer.context, lane->needs) == 0)
        return STR("its step waits for a worker, and none is present");
    if (member_is_behind_its_key(member))
        return arena_printf(arena,
                            "its step waits for run %" PRIu64 ", which has the same dedup_key",
                            member->chain->members->sender.run);
    if (quiet_until_ms != NO_DATE && !(member->line & LINE_URGENT))
        return arena_printf(arena, "its step waits for %s, which is quiet until %s", name,
                            clock_format(quiet_until_ms, time));
    if (state_of(lane, now) != LANE_OK)
        return arena_printf(arena, "its step waits for %s, which is %s: %s", name,
                            lane_state_name(state_of(lane, now)),
                            str_of(lane->health.last_error).data);
    return arena_printf(arena, "its step waits for %s %s",
                        now.mono_ms < lane_rate_free_ms(lane) ? "the rate of" : "its turn at",
                        name);
}

void lanes_visit(const Lanes *lanes, void (*visit)(void *context, const LaneReport *report),
                 void *context, Now now) {
    for (const Lane *lane = lanes->by_key; lane; lane = lane->hh.next) {
        const size_t waiting = lane->members.count;
        const LaneState state = state_of(lane, now);
        /* A rest or a step that has left an empty lane behind is nobody's trouble. */
        const bool matters = state == LANE_DOWN || waiting > 0;
        visit(context, &(LaneReport){
                           .kind = lane->kind,
                           .name = lane_name(lane),
                           .channel = lane->channel,
                           .state = state,
                           .waiting = waiting,
                           .oldest_ms = waiting ? lane_member_at(lane, 0)->ready_ms : NO_DATE,
                           .quiet_until_ms = lane_quiet_until_ms(lane, now),
                           .trouble_ms = matters ? lane->health.trouble_ms : NEVER_MS,
                           .last_error = lane->health.last_error,
                           .stranded = waiting ? lane->stranded : STRANDED_NOT,
                           .pool = &lane->needs.pool,
                       });
    }
}

uint64_t lanes_version(const Lanes *lanes) {
    return lanes->version;
}
