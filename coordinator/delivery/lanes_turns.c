/* Whose turn it is: by the lane's health, its quiet hours and rate, and its share of the workers.
 */
#include "coordinator/delivery/lanes_private.h"

#include "common/text/timezone.h"

#include <utlist.h>

enum { MAX_OUT = 128, MAX_PROGRAMS_OUT = 32, MAX_LINES_OUT = 1024, DAY_MINUTES = 24 * 60 };
/* A run keeps its place in the workflow while it waits for a rate with at most this period. */
#define SHORT_RATE_MS (5 * SECOND_MS)
#define KEEP_IDLE_MS (5 * MINUTE_MS)
#define KEEP_FAILING_MS HOUR_MS

int64_t lane_quiet_until_ms(const Lane *lane, Now now) {
    const QuietHours *quiet = lane->channel ? &lane->channel->quiet : NULL;
    if (!quiet || quiet->from_minute == quiet->until_minute)
        return NO_DATE;
    const int64_t minute =
        (now.wall_ms + timezone_offset_s(quiet->zone, now.wall_ms) * SECOND_MS) / MINUTE_MS;
    const int64_t since = (minute - quiet->from_minute + DAY_MINUTES) % DAY_MINUTES;
    const int64_t length = (quiet->until_minute - quiet->from_minute + DAY_MINUTES) % DAY_MINUTES;
    return since < length ? timezone_next_ms(quiet->zone, quiet->until_minute, now.wall_ms)
                          : NO_DATE;
}

int64_t lane_rate_free_ms(const Lane *lane) {
    const Channel *channel = lane->channel;
    if (!channel || channel->rate_count == 0)
        return INT64_MIN;
    return rate_window_free_ms(&lane->window, lane->out_count, channel->rate_count,
                               channel->rate_ms);
}

/* The first of those whose line has all of these bits. */
static LaneMember *first_in_line(const Lane *lane, uint8_t bits) {
    HeapNode *first = NULL;
    for (size_t line = 0; line < LINE_COUNT; line++) {
        HeapNode *node = (line & bits) == bits ? heap_first(&lane->lines[line]) : NULL;
        if (node && (!first || node->at < first->at))
            first = node;
    }
    return first ? CONTAINER_OF(first, LaneMember, in_line) : NULL;
}

/* The bits that a line needs to be let through now. */
static uint8_t passing_bits(const Lane *lane, Now now) {
    return lane_quiet_until_ms(lane, now) == NO_DATE ? 0 : LINE_URGENT;
}

static LaneMember *next_probe(const Lane *lane, uint8_t bits, Now now) {
    const LaneHealth *health = &lane->health;
    const bool round_is_due = health->down && now.mono_ms >= health->probe_ms;
    LaneMember *witness = health->witness;
    if (health->probe)
        return NULL;
    if (!round_is_due && witness && witness->in_line.place && (witness->line & bits) == bits)
        return witness;
    return round_is_due || !health->down ? first_in_line(lane, bits) : NULL;
}

/* A parked step needs no place in its workflow, so the lane keeps to `concurrency` for it. That is
 * what makes a workflow's steps arrive in order. For a backlog it counts those of all workflows. */
static bool is_within_concurrency(const Lane *lane, const LaneMember *member) {
    if (lane->out_count < member->sender.concurrency)
        return true;
    if ((member->line & LINE_PARKED) && member_stamp(member) <= lane->backlog_stamp)
        return false;
    size_t count = 0;
    for (const LaneMember *other = lane->out; other; other = other->next)
        count += other->sender.workflow == member->sender.workflow;
    return count < member->sender.concurrency;
}

/* The member that may leave if the workers have room. */
static LaneMember *choose(const Lane *lane, Now now, bool *is_probe) {
    const LaneHealth *health = &lane->health;
    if (lane->stranded || now.mono_ms < health->rest_until_ms ||
        now.mono_ms < lane_rate_free_ms(lane))
        return NULL;
    const uint8_t bits = passing_bits(lane, now);
    LaneMember *member = health->down || health->rests > 0 ? next_probe(lane, bits, now) : NULL;
    *is_probe = member != NULL;
    if (member || (health->rests > 0 && !health->down))
        return member;
    member = first_in_line(lane, health->down ? bits | LINE_OWN_RETRY : bits);
    return member && (health->down || is_within_concurrency(lane, member)) ? member : NULL;
}

/* A lane's first step needs only a free slot, and the fleet keeps some for those that are prompt.
 * Further steps leave half of the slots free, or a quarter if the lane is prompt. So with 128
 * slots, nine receivers that hang hold about 64, and the next lane to come still finds room. */
static bool has_share(const Lanes *lanes, const LaneShare *share, JobNeeds needs, size_t held) {
    const Performer *performer = &lanes->performer;
    const size_t room = performer->room ? performer->room(performer->context, needs) : UINT32_MAX;
    const size_t weight = needs.standing == STANDING_PROMPT ? 3 : 1;
    return room > held && (held == 0 || room * weight > share->out_count);
}

static bool is_at_its_limit(const Lane *lane) {
    return lane->out_count >= (lane->is_file                ? MAX_LINES_OUT
                               : lane->kind == LANE_PROGRAM ? MAX_PROGRAMS_OUT
                                                            : MAX_OUT);
}

/* The first lane of one list that has its share now. */
static Lane *first_fed(const Lanes *lanes, const LaneShare *share, bool has_out,
                       Standing standing) {
    Lane *lane = share->starved[has_out][standing];
    if (lane &&
        !has_share(lanes, share, (JobNeeds){.standing = standing, .pool = share->pool}, has_out))
        return NULL;
    while (lane && !has_share(lanes, share, lane->needs, lane->out_count))
        lane = lane->next;
    return lane;
}

void lanes_end_starving(Lane *lane) {
    if (lane->starved_in)
        DL_DELETE(*lane->starved_in, lane);
    lane->starved_in = NULL;
}

/* The member whose turn it is. Lanes that lack only room on the workers take turns at it. */
static LaneMember *find_turn(Lanes *lanes, Lane *lane, Now now, bool *is_probe) {
    LaneMember *member = is_at_its_limit(lane) ? NULL : choose(lane, now, is_probe);
    Lane **starved = &lane->share->starved[lane->out_count > 0][lane->needs.standing];
    if (!member || lane->is_file || (lane->starved_in && lane->starved_in != starved))
        lanes_end_starving(lane);
    if (!member || lane->is_file)
        return member;
    const Lane *first = first_fed(lanes, lane->share, lane->out_count > 0, lane->needs.standing);
    if (first ? first == lane : has_share(lanes, lane->share, lane->needs, lane->out_count))
        return member;
    if (!lane->starved_in)
        DL_APPEND(*starved, lane);
    lane->starved_in = starved;
    return NULL;
}

/* Whether the steps of this line wait for an outage, a rest or quiet hours to end. */
static bool is_shut(const Lane *lane, size_t line, Now now) {
    return lane_is_resting(lane, now) || (lane->health.down && !(line & LINE_OWN_RETRY)) ||
           (passing_bits(lane, now) & ~line);
}

static bool wait_is_long(const Lane *lane, size_t line, Now now) {
    return is_shut(lane, line, now) || lane->stranded == STRANDED_POOL ||
           first_in_line(lane, LINE_PARKED) ||
           (now.mono_ms < lane_rate_free_ms(lane) && lane->channel->rate_ms > SHORT_RATE_MS);
}

LaneTurn lanes_ask(Lanes *lanes, LaneMember **member, LaneSender sender, LanePlace *place,
                   JobNeeds *needs, Now now) {
    if (!place->ready_stamp) {
        place->ready_stamp = lanes_stamp(lanes, now);
        place->ready_ms = now.wall_ms;
    }
    lanes_place(lanes, member, sender, place, MEMBER_IN_LINE);
    LaneMember *self = *member;
    Lane *lane = self->lane;
    lanes_set_needs(lanes, lane, *needs);
    *needs = lane->needs;
    bool is_probe = false;
    if (find_turn(lanes, lane, now, &is_probe) == self) {
        lanes_end_starving(lane);
        lanes_move(lanes, self, MEMBER_OUT, self->line);
        self->sent_ms = now.mono_ms;
        if (is_probe)
            lane->health.probe = self;
        place->parked = false;
        return TURN_NOW;
    }
    if (is_shut(lane, self->line, now))
        lane->backlog_stamp = lanes->stamp;
    place->parked |= member_is_behind_its_key(self) || wait_is_long(lane, self->line, now);
    if (!place->parked)
        return TURN_SOON;
    lanes_move(lanes, self, MEMBER_IN_LINE, self->line | LINE_PARKED);
    return TURN_LATER;
}

/* One that kept its place in its workflow, for a wait that has turned out long. */
static LaneMember *next_to_park(const Lane *lane, Now now) {
    for (size_t line = 0; line < LINE_COUNT; line++) {
        HeapNode *node = line & LINE_PARKED ? NULL : heap_first(&lane->lines[line]);
        if (node && wait_is_long(lane, line, now))
            return CONTAINER_OF(node, LaneMember, in_line);
    }
    return NULL;
}

static void keep_sooner(int64_t *at_ms, int64_t candidate_ms, Now now) {
    if (candidate_ms > now.mono_ms && candidate_ms < *at_ms)
        *at_ms = candidate_ms;
}

/* Sets the time at which a lane with nothing to do is looked at again, or forgets the lane. */
static void put_aside(Lanes *lanes, Lane *lane, Now now) {
    int64_t at_ms = NEVER_MS;
    const LaneHealth *health = &lane->health;
    if (first_in_line(lane, 0)) {
        keep_sooner(&at_ms, health->rest_until_ms, now);
        keep_sooner(&at_ms, health->down ? health->probe_ms : NEVER_MS, now);
        keep_sooner(&at_ms, lane_rate_free_ms(lane), now);
        /* Quiet hours follow the wall clock, which may jump. */
        if (passing_bits(lane, now))
            keep_sooner(&at_ms, now.mono_ms + MINUTE_MS - now.wall_ms % MINUTE_MS, now);
    } else if (lane->members.count == 0 && health->stored && !health->down) {
        /* The steps that it refused have gone, so the next one starts afresh after the rest. */
        at_ms = health->rest_until_ms;
        if (at_ms <= now.mono_ms)
            lanes_clear_health(lanes, lane);
    } else if (lane->members.count == 0 && !lane->channel) {
        const bool failing = health->failures > 0 || health->down;
        const int64_t idle_ms =
            lane->used_ms > health->rest_until_ms ? lane->used_ms : health->rest_until_ms;
        at_ms = idle_ms + (failing ? KEEP_FAILING_MS : KEEP_IDLE_MS);
        if (lane->kind != LANE_ORIGIN || at_ms <= now.mono_ms) {
            lanes_clear_health(lanes, lane);
            lanes_close(lanes, lane);
            return;
        }
    }
    if (at_ms == NEVER_MS)
        heap_remove(&lanes->due, &lane->due);
    else
        heap_set(&lanes->due, &lane->due, at_ms);
}

static Lane *first_starved_with_room(const Lanes *lanes) {
    Lane *lane = NULL;
    for (const LaneShare *share = lanes->shares; share; share = share->next)
        for (int has_out = 0; has_out <= 1; has_out++)
            for (Standing standing = 0; standing < STANDING_COUNT && !lane; standing++)
                lane = first_fed(lanes, share, has_out, standing);
    return lane;
}

uint64_t lanes_next(Lanes *lanes, Now now) {
    lanes->now = now;
    for (;;) {
        Lane *lane = first_starved_with_room(lanes);
        HeapNode *due = heap_first(&lanes->due);
        if (!lane && (!due || due->at > now.mono_ms))
            return 0;
        if (!lane)
            lane = CONTAINER_OF(due, Lane, due);
        bool is_probe = false;
        const LaneMember *member = find_turn(lanes, lane, now, &is_probe);
        if (!member)
            member = next_to_park(lane, now);
        if (member)
            return member->sender.run;
        put_aside(lanes, lane, now);
    }
}

int64_t lanes_next_ms(const Lanes *lanes) {
    return first_starved_with_room(lanes) ? INT64_MIN : heap_first_at(&lanes->due);
}
