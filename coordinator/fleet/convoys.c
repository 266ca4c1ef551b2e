#include "coordinator/fleet/convoys.h"

#include "common/base/hash.h"

size_t convoys_place(Convoys *convoys, const Fleet *fleet, Str host, size_t own, int64_t due_ms,
                     int64_t now_ms) {
    if (host.len == 0 || now_ms - due_ms > CONVOY_LATE_MS ||
        !fleet_is_local(fleet_worker(fleet, own)))
        return own;
    const uint64_t hash = hash_fast(host, 0);
    Convoy *convoy = &convoys->slots[hash % CONVOY_SLOTS];
    if (convoy->host != hash || convoy->began_ms < due_ms ||
        !fleet_is_local(fleet_worker(fleet, convoy->place)))
        *convoy = (Convoy){hash, now_ms, own};
    return convoy->place;
}
