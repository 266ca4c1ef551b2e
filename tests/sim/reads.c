/* How a worker reads the sources of model.c. */
#include "tests/sim/sim.h"

#include "common/base/counter_map.h"
#include "common/base/revision.h"
#include "proto/former.h"

#include <endian.h>
#include <inttypes.h>

static bool is_listed(const Thing *thing) {
    return thing->present && !thing->hidden;
}

static bool is_known(const Poll *poll, uint64_t raw) {
    const uint64_t wanted = htole64(raw);
    for (size_t at = 0; (poll->flags & POLL_SKIP_KNOWN) && at < poll->known.len; at += sizeof raw)
        if (memcmp(poll->known.data + at, &wanted, sizeof raw) == 0)
            return true;
    return false;
}

/* Each revision gives every item another key and fingerprint. */
static Item read_under(uint32_t revision, const ItemRules *rules, const Value *parsed,
                       Arena *arena) {
    Value *respelt = value_map(arena);
    value_set_text(arena, respelt, "guid",
                   arena_printf(arena, "%u/%s", revision, value_get_text(parsed, "guid")).data);
    value_set(arena, respelt, "thing", value_get(parsed, "thing"));
    value_set(arena, respelt, "wanted", value_get(parsed, "wanted"));
    Item item;
    item_judge(rules, respelt, STR(""), arena, &item, NULL);
    return item;
}

static Item read_item(const Poll *poll, const ItemRules *rules, const Value *parsed, Arena *arena) {
    Item item = read_under(poll->revision, rules, parsed, arena);
    Item formers[REVISION_LATEST];
    ItemList older[REVISION_LATEST];
    const size_t count = poll->revision - poll->oldest_revision;
    for (size_t i = 0; i < count; i++) {
        formers[i] = read_under(poll->oldest_revision + (uint32_t)i, rules, parsed, arena);
        older[i] = (ItemList){&formers[i], 1};
    }
    former_attach((ItemList){&item, 1}, older, count, arena);
    return item;
}

/* Gives false if the read broke off. */
static bool send_items(Sim *sim, size_t worker, const Message *job, SourceKind kind, End *end) {
    const Source *source = &sim->sources[kind];
    const ItemRules *rules =
        config_find(sim->configs[0], model_name(kind == SOURCE_STORED ? SOURCE_FEED : kind))
            ->trigger->rules;
    CLEANUP(arena_free) Arena arena = {0};
    Item items[MAX_ITEMS];
    uint64_t matched[MAX_ITEMS];
    size_t count = 0, skipped = 0;
    for (uint32_t i = 0; i <= source->count; i++) {
        if (i == source->count || (count > 0 && sim_chance(sim, 25))) {
            const Chunk chunk = {.number = end->chunks++,
                                 .items = items,
                                 .count = count,
                                 .matched = {(const char *)matched, skipped * sizeof *matched}};
            fake_worker_say(sim, worker,
                            (Message){.kind = MESSAGE_CHUNK, .job = job->job, .chunk = chunk});
            count = skipped = 0;
            if (sim->stormy && sim_chance(sim, 3))
                return false;
        }
        if (i == source->count || !is_listed(&source->things[i]))
            continue;
        const uint64_t raw = hash_mix(kind, i);
        if (is_known(&job->poll, raw)) {
            matched[skipped++] = htole64(raw);
            continue;
        }
        items[count] = read_item(&job->poll, rules, model_item(source, i, &arena), &arena);
        items[count++].raw = raw;
    }
    return true;
}

/* What was sent in the storm has come or been given up by then. */
enum { AFTERMATH_MS = 35000, SLACK_MS = 100 };

/* Once a request for the feed has been answered in a calm, the next is never over an interval away.
 */
static void note_request(Sim *sim, const Poll *poll) {
    FeedRhythm *rhythm = &sim->rhythm;
    const int64_t now_ms = sim->now.mono_ms, gap_ms = now_ms - rhythm->last_ms;
    const int64_t every_ms = config_find(sim->configs[sim->config], "feed")->trigger->every_ms;
    if (sim->stormy || rhythm->loads != sim->loads)
        *rhythm = (FeedRhythm){.from_ms = now_ms + AFTERMATH_MS, .loads = sim->loads};
    if (now_ms < rhythm->from_ms)
        return;
    if (rhythm->last_ms && gap_ms > every_ms + SLACK_MS)
        sim_fail(sim, "the feed was not asked for in %" PRId64 " ms", gap_ms);
    rhythm->shared += poll->fetch != 0;
    rhythm->in_step = gap_ms > every_ms - SLACK_MS ? rhythm->in_step + 1 : 0;
    rhythm->last_ms = now_ms;
}

static void note_page_request(Sim *sim) {
    FeedRhythm *rhythm = &sim->rhythm;
    const int64_t now_ms = sim->now.mono_ms, gap_ms = now_ms - rhythm->page_ms;
    const int64_t max_ms = config_find(sim->configs[sim->config], "page")->trigger->max_every_ms;
    if (sim->stormy || rhythm->loads != sim->loads || now_ms < rhythm->from_ms)
        return;
    if (rhythm->page_requests++ > 0 && gap_ms > max_ms + SLACK_MS)
        sim_fail(sim, "the page was left for %" PRId64 " ms, beyond max_every", gap_ms);
    rhythm->page_ms = now_ms;
}

static void read_source(Sim *sim, size_t worker, const Message *job) {
    const Poll *poll = &job->poll;
    const SourceKind kind = poll->url.len == 0                       ? SOURCE_ROWS
                            : str_contains(poll->url, STR("stored")) ? SOURCE_STORED
                            : str_contains(poll->url, STR("feed"))   ? SOURCE_FEED
                                                                     : SOURCE_PAGE;
    if (poll->revision > sim->workers[worker].revision)
        sim_fail(sim, "a worker was asked for a revision that it does not know");
    if (kind == SOURCE_FEED && !(poll->flags & POLL_RIDES)) {
        note_request(sim, poll);
        sim_hub_note_poll(sim);
    }
    if (kind == SOURCE_PAGE)
        note_page_request(sim);
    const Source *source = &sim->sources[kind];
    uint64_t hash = 1;
    for (uint32_t i = 0; i < source->count; i++)
        hash = is_listed(&source->things[i]) ? hash_mix(hash, i) : hash;
    CLEANUP(buf_free) Buf etag = {0};
    if (kind == SOURCE_FEED)
        buf_printf(&etag, "%" PRIx64, hash);
    End end = {.etag = buf_str(&etag), .body_hash = hash};
    if (kind == SOURCE_FEED && (poll->flags & POLL_FIND_HUB)) {
        end.hub = STR("http://hub.test/");
        end.topic = STR(SIM_TOPIC);
    }
    if ((poll->flags & POLL_TELL_FRESHNESS) && sim->workers[worker].revision >= REVISION_0_2)
        end.fresh_ms = sim->seed % 2 ? HOUR_MS : 0;
    if (etag.len > 0 && str_equal(poll->etag, end.etag))
        end.status = END_NOT_MODIFIED;
    else if (poll->body_hash == hash)
        end.status = END_UNCHANGED;
    else if (!send_items(sim, worker, job, kind, &end))
        end = (End){.status = END_FAILED, .error = STR("the connection was cut")};
    fake_worker_say(sim, worker, (Message){.kind = MESSAGE_END, .job = job->job, .end = end});
}

void model_serve(Sim *sim, size_t worker, const Message *message) {
    if (message->kind == MESSAGE_POLL)
        read_source(sim, worker, message);
}
