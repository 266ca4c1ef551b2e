#include "coordinator/runs/damage.h"

#include "coordinator/runs/archive.h"
#include "coordinator/runs/digest.h"
#include "coordinator/runs/queues.h"
#include "coordinator/store/losses.h"

#include <inttypes.h>

enum { DROPS_PER_TICK = 64 };

/* Its claim cannot be found without its data, and stays. */
static void drop(Runs *runs, uint64_t id, Now now) {
    Arena *arena = &runs->arena;
    arena_reset(arena);
    RunRecord record;
    if (!queues_load(runs, id, arena, &record)) {
        if (archive_drop_unreadable(runs, id))
            losses_add(
                runs->store, NULL,
                arena_printf(arena, "finished run %" PRIu64 " is damaged, and was dropped", id)
                    .data,
                now);
        return;
    }
    if (record.gathering) {
        digest_mend(runs, &record, now);
        return;
    }
    const Str what =
        arena_printf(arena, "the data of run %" PRIu64 " (%s) is damaged, so it was dropped", id,
                     run_state_name(record.state));
    if (!run_is_finished(record.state))
        queues_move(runs, &record, RUN_CANCELLED, what, now);
    archive_remove(runs, &record);
    run_attachments_clear(runs->store, &record);
    run_payload_delete(runs->store, id);
    losses_add(runs->store, record.workflow.data, what.data, now);
}

bool damage_drop_runs(Runs *runs, Now now) {
    for (int i = 0; i < DROPS_PER_TICK; i++) {
        const uint64_t id = store_take_damaged_run(runs->store);
        if (id == 0)
            return false;
        drop(runs, id, now);
    }
    return true;
}

typedef struct {
    Store *store;
    uint64_t last_id;
    Arena arena;
} DataProbe;

static bool probe_run(void *context, Str key, Str value) {
    DataProbe *probe = context;
    const uint64_t id = key_read_u64(key, key.len - sizeof id);
    RunRecord record;
    arena_reset(&probe->arena);
    if (id > probe->last_id || !run_record_decode(id, value, &probe->arena, &record))
        return id <= probe->last_id;
    bool damaged = false;
    for (uint64_t number = 0; number <= record.attachments && !damaged; number++) {
        const Key data_key = run_attachment_key(id, number);
        Str data;
        store_get_if_sound(probe->store, key_str(&data_key), &probe->arena, &data, &damaged);
    }
    if (damaged)
        store_note_damaged_run(probe->store, id);
    return true;
}

static uint64_t id_at(Str key, uint64_t if_no_key) {
    if (key.len == 0)
        return if_no_key;
    if (key.data[0] == TABLE_PAYLOAD)
        return key_read_u64(key, 1);
    return (unsigned char)key.data[0] < TABLE_PAYLOAD ? 0 : UINT64_MAX;
}

void damage_probe_runs(Store *store, Str after, Str before) {
    DataProbe probe = {store, id_at(before, UINT64_MAX), {0}};
    for (int finished = 0; finished <= 1 && probe.last_id > 0; finished++) {
        const Key prefix = run_record_prefix(finished);
        Key from = prefix;
        key_add_u64(&from, id_at(after, 0));
        store_scan(store, key_str(&prefix), key_str(&from), probe_run, &probe);
    }
    arena_free(&probe.arena);
}
