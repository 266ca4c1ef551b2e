#include "coordinator/schedule/slowing.h"

/* A source may be busy on one day of the week, so a turnover counts in full for longer. */
#define TURNOVER_DOUBLES_MS (8 * DAY_MS)
#define LONGEST_MS (3650 * DAY_MS)
enum { POLLS_A_TURNOVER = 4, POLLS_A_QUIET = 4, POLLS_A_CHANGE = 2, USUAL_OF_CHANGES = 4 };

/* In whole intervals, so that workflows whose polls end a moment apart come to the same. */
static int64_t elapsed_ms(SlowingRule rule, int64_t from_ms, int64_t to_ms) {
    const int64_t span_ms = int64_min(int64_max(to_ms - from_ms, 0), LONGEST_MS);
    return (span_ms + rule.every_ms / 2) / rule.every_ms * rule.every_ms;
}

/* A poll that was pushed or asked for may come at once, but counts as one that waited its turn. */
static int64_t waited_ms(SlowingRule rule, int64_t from_ms, int64_t to_ms) {
    return int64_max(elapsed_ms(rule, from_ms, to_ms), rule.every_ms);
}

static int64_t scaled_ms(int64_t span_ms, int64_t times, int64_t parts) {
    const double scaled = (double)span_ms * (double)times / (double)parts;
    return scaled < (double)LONGEST_MS ? (int64_t)scaled : LONGEST_MS;
}

static int64_t aged_ms(int64_t turnover_ms, int64_t age_ms) {
    for (; age_ms >= TURNOVER_DOUBLES_MS && turnover_ms < LONGEST_MS; age_ms -= TURNOVER_DOUBLES_MS)
        turnover_ms *= 2;
    return turnover_ms;
}

static int64_t turnover_at(const Slowing *slowing, int64_t at_ms) {
    return slowing->turnover_ms ? aged_ms(slowing->turnover_ms, at_ms - slowing->turned_ms)
                                : LONGEST_MS;
}

static void note_turnover(Slowing *slowing, int64_t turnover_ms, int64_t turned_ms, int64_t at_ms) {
    turnover_ms = int64_max(turnover_ms, 1);
    if (aged_ms(turnover_ms, at_ms - turned_ms) > turnover_at(slowing, at_ms))
        return;
    slowing->turnover_ms = turnover_ms;
    slowing->turned_ms = turned_ms;
}

/* Dates tell of a rush that came before the first poll. Some sources date all items by the time of
 * the request, which tells nothing. */
static void note_dates(Slowing *slowing, const SlowingPoll *poll) {
    const int64_t span_ms = poll->newest_ms - poll->oldest_ms;
    if (span_ms >= MINUTE_MS)
        note_turnover(slowing, span_ms, int64_min(poll->newest_ms, poll->at_ms), poll->at_ms);
}

/* A lap ends when half the window has been replaced, so two items that chance to come together are
 * no rush. Of a whole new window nothing tells how fast it came, unless nobody was looking. */
static void note_arrivals(Slowing *slowing, SlowingRule rule, const SlowingPoll *poll) {
    const int64_t at_ms = poll->at_ms, window = poll->window, arrivals = poll->arrivals;
    const int64_t wait_ms = waited_ms(rule, slowing->answered_ms, at_ms);
    if (arrivals > 1 && arrivals >= window && wait_ms <= 2 * rule.max_every_ms)
        note_turnover(slowing, rule.every_ms, at_ms, at_ms);
    else if (arrivals > 1 && 2 * arrivals >= window)
        note_turnover(slowing, scaled_ms(wait_ms, window, arrivals), at_ms, at_ms);
    slowing->lap_items += arrivals;
    if (2 * slowing->lap_items < window)
        return;
    const int64_t lap_ms = waited_ms(rule, slowing->lap_ms, at_ms);
    note_turnover(slowing, scaled_ms(lap_ms, window, slowing->lap_items), at_ms, at_ms);
    slowing->lap_ms = at_ms;
    slowing->lap_items = 0;
}

static void note_change(Slowing *slowing, SlowingRule rule, const SlowingPoll *poll) {
    const int64_t quiet_ms = elapsed_ms(rule, slowing->changed_ms, poll->at_ms);
    slowing->usual_ms += (quiet_ms - slowing->usual_ms) / USUAL_OF_CHANGES;
    if (poll->window > 0 && poll->arrivals > 0)
        note_arrivals(slowing, rule, poll);
}

bool slowing_note(Slowing *slowing, SlowingRule rule, const SlowingPoll *poll) {
    const Slowing was = *slowing;
    if (poll->changed && was.answered_ms && !poll->failed)
        note_change(slowing, rule, poll);
    const bool is_first = !was.changed_ms || (!was.answered_ms && !poll->failed);
    if (is_first)
        slowing->lap_ms = poll->at_ms;
    /* The last: the clock has gone back. */
    if (is_first || poll->changed || poll->backlog || was.changed_ms > poll->at_ms)
        slowing->changed_ms = poll->at_ms;
    if (!poll->failed) {
        slowing->answered_ms = poll->at_ms;
        slowing->fresh_ms = poll->fresh_ms;
    }
    if (poll->was_read) {
        slowing->ttl_ms = poll->ttl_ms;
        slowing->window = poll->window;
    }
    if (poll->window > 0)
        note_dates(slowing, poll);
    return slowing->changed_ms != was.changed_ms || slowing->turnover_ms != was.turnover_ms ||
           slowing->ttl_ms != was.ttl_ms || slowing->window != was.window;
}

/* Three things want a longer interval, and three forbid it:
 *
 *   wants    a quarter of the time that the source has been quiet;
 *            half its usual time between changes, once it has been quiet for that long;
 *            what Cache-Control or <ttl> asks, which alone is rounded up
 *   forbids  `max_every`;
 *            a quarter of the time in which its items have been replaced;
 *            a failure, which is tried again after `every`, and then twice that, and so on
 *
 * A header is often the whole site's, and says little of a feed. So it counts only as far as the
 * window would hold if an item came as often as is known so far. */
int64_t slowing_interval_ms(const Slowing *slowing, SlowingRule rule, int64_t at_ms,
                            uint32_t failures) {
    const int64_t quiet_ms = elapsed_ms(rule, slowing->changed_ms, at_ms);
    if (quiet_ms == 0 || !slowing->changed_ms)
        return rule.every_ms;
    const int64_t earned_ms = int64_max(quiet_ms / POLLS_A_QUIET,
                                        int64_min(quiet_ms, slowing->usual_ms / POLLS_A_CHANGE));
    const int64_t asked_ms = int64_max(slowing->fresh_ms, slowing->ttl_ms);
    const int64_t trusted_ms =
        slowing->window ? scaled_ms(quiet_ms, slowing->window, POLLS_A_TURNOVER) : LONGEST_MS;
    const int64_t safe_ms = turnover_at(slowing, at_ms) / POLLS_A_TURNOVER;
    const int64_t top_ms = rule.max_every_ms / rule.every_ms * rule.every_ms;
    int64_t interval_ms = rule.every_ms;
    for (uint32_t step = 1; interval_ms < top_ms && step != failures; step++) {
        const int64_t next_ms = int64_min(2 * interval_ms, top_ms);
        const bool is_asked = interval_ms < asked_ms && next_ms <= trusted_ms;
        if (next_ms > safe_ms || (next_ms > earned_ms && !is_asked))
            break;
        interval_ms = next_ms;
    }
    return interval_ms;
}
