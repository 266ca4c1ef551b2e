/* For `max_every`: how fast a source moves. An item counts whether or not it fires, as one that
 * `where` drops still pushes others out of a feed. */
#include "coordinator/gate/read.h"

void arrivals_note(const Gate *gate, GateRead *read, const Entry *entry) {
    Arrivals *arrivals = &read->counts.arrivals;
    const int64_t date_ms = entry->item.date_ms;
    if (entry->verdict != VERDICT_FILTERED)
        arrivals->count += entry->wants_run || entry->is_unknown;
    else if (read->buffered || entry->item.json.len > 0)
        arrivals->count += passed_over_is_newly_filtered(gate, read, entry);
    if (date_ms == NO_DATE)
        return;
    if (arrivals->dated++ == 0)
        arrivals->oldest_ms = arrivals->newest_ms = date_ms;
    if (date_ms < arrivals->oldest_ms)
        arrivals->oldest_ms = date_ms;
    if (date_ms > arrivals->newest_ms)
        arrivals->newest_ms = date_ms;
}

/* Pages, a cursor and poll.since reach back to the last read. A list that is watched as a whole,
 * or a page that is one item, is only ever seen as it is now. */
void arrivals_finish(const Gate *gate, GateRead *read) {
    const Trigger *trigger = gate->spec->trigger;
    const bool reaches_back =
        trigger->paged || gate->spec->poll_values || value_get(trigger->options, "cursor");
    if (!reaches_back && !trigger->changed && (read->counts.items > 1 || missed_is_feed(trigger)))
        read->counts.arrivals.window = read->counts.items;
}
