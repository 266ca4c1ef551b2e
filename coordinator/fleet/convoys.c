#include "coordinator/fleet/convoys.h"

#include "common/base/hash.h"

static bool takes_more(const Worker *worker, const Worker *own, JobNeeds needs) {
    return fleet_is_local(worker) && fleet_can_take(worker, needs) &&
           worker->in_flight < own->in_flight + CONVOY_MORE_JOBS;
}

size_t convoys_place(Convoys *convoys, const Fleet *fleet, JobNeeds needs, Str host, int64_t due_ms,
                     int64_t now_ms) {
    const Worker *own = fleet_worker(fleet, needs.home);
    if (needs.budget != BUDGET_POLLS || needs.standing != STANDING_PROMPT || host.len == 0 ||
        now_ms - due_ms > CONVOY_LATE_MS || !fleet_is_local(own))
        return needs.home;
    const uint64_t hash = hash_fast(host, 0);
    Convoy *convoy = &convoys->slots[hash % CONVOY_SLOTS];
    if (convoy->host != hash || convoy->began_ms < due_ms ||
        !takes_more(fleet_worker(fleet, convoy->place), own, needs))
        *convoy = (Convoy){hash, now_ms, needs.home};
    return convoy->place;
}
