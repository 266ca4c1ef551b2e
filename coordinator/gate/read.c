/* The course of a read: what the poll may skip, the batches, and what moves on at the end. */
#include "coordinator/gate/read.h"

#include "coordinator/gate/claim.h"

#include <stdlib.h>

/* As many as fit in 48 MB. A bigger table is looked up in the store, row by row. */
enum { MAX_SETTLED_ROWS = 3000000 };
/* What a read may hold in memory. The errors below name them. */
enum { MAX_KEPT_ITEMS = 250000, MAX_KEPT_BYTES = 32 * MIB };

static const Error too_many_items = {
    ERR_LIMIT,
    .message = "the source has more than 250,000 items, the limit for a read that is decided whole",
    .hint = "Select fewer, or use a `polling` trigger without `changed`, which takes any number."};
static const Error list_too_large = {
    ERR_LIMIT, .message = "the list is larger than 32MiB, the limit for `changed`",
    .hint = "Select fewer items or fields, or leave out `changed` to get a run for each item."};

const char *verdict_name(Verdict verdict) {
    static const char *const names[] = {
        [VERDICT_FILTERED] = "filtered", [VERDICT_BASELINE] = "baseline",
        [VERDICT_TOO_OLD] = "too old",   [VERDICT_KNOWN] = "known",
        [VERDICT_DEFERRED] = "deferred", [VERDICT_HELD] = "held",
        [VERDICT_FIRED] = "new",         [VERDICT_DISCARDED] = "discarded",
    };
    return names[verdict];
}

static uint64_t cursor_column(const Trigger *trigger) {
    const Str column = value_str(value_get(value_get(trigger->options, "cursor"), "column"));
    return column.len ? hash_fast(column, 0) : 0;
}

/* Whether TABLE_PRESENT lists the last response, and nothing else. */
static bool has_plain_list(const Gate *gate, const GateRead *read) {
    return read->buffered && !gate->spec->trigger->changed && !gate->spec->trigger->paged;
}

static void offer_known(const Gate *gate, GateRead *read, Poll *poll, const char *resume) {
    const uint32_t pass_known = gate->subscription->pass_known;
    poll->known = present_known(gate);
    poll->flags |= gate->spec->trigger->paged ? POLL_STOP_AT_KNOWN : POLL_SKIP_KNOWN;
    poll->resume = str_of(resume);
    poll->pass_known = resume ? 0 : pass_known;
    read->resumed = resume != NULL;
    /* Newer items may have pushed what the last polls read onto the page to resume from, and that
     * must not look like the end of the backlog. Their hashes lead the list. */
    if (read->resumed)
        poll->known = str_from(poll->known, pass_known * sizeof(uint64_t));
}

static void ask_for_filtered(const Gate *gate, GateRead *read, Poll *poll) {
    read->shows_filtered =
        value_kind(value_get(gate->spec->trigger->options, "where")) != VALUE_NULL;
    if (!read->shows_filtered || !present_tracks_filtered(gate, read))
        return;
    poll->flags |= POLL_SHOW_FILTERED;
    if (!read->resumed)
        poll->known = present_known(gate);
}

static void offer_shortcuts(const Gate *gate, GateRead *read, Poll *poll) {
    const SubscriptionState *subscription = gate->subscription;
    const Trigger *trigger = gate->spec->trigger;
    /* A server's validators may be wrong, so once a day they are not trusted. */
    read->unconditional = llabs(gate->now.wall_ms - subscription->unconditional_ms) >= DAY_MS;
    /* What an older revision found unchanged may read otherwise now. And the list that waits for
     * `confirm` has no former identities to compare by. */
    const bool reread = read->converts || (trigger->changed && read->own_oldest != read->revision);
    read->unconditional |= reread;
    if (!read->unconditional) {
        poll->etag = str_of(subscription->etag);
        poll->last_modified = str_of(subscription->last_modified);
    }
    /* Where count_items has no list to go by, the first poll after a restart counts afresh. */
    if (!reread && (subscription->counted || has_plain_list(gate, read)))
        poll->body_hash = subscription->body_hash;
    if (!read->buffered || trigger->changed ||
        ((trigger->fire_on_edit || reread) && !trigger->paged))
        return;
    offer_known(gate, read, poll, subscription->resume);
}

GateRead *gate_read_begin(const Gate *gate, uint32_t worker_revision, RulingFn *explain,
                          void *context, Poll *poll) {
    const SubscriptionState *subscription = gate->subscription;
    const WorkflowSpec *spec = gate->spec;
    const Trigger *trigger = spec->trigger;
    GateRead *read = mem_alloc(sizeof *read);
    read->explain = explain;
    read->context = context;
    read->buffered = trigger->kind != TRIGGER_POLLING || trigger->changed;
    read->baseline =
        !subscription->has_read && (trigger->history == HISTORY_BASELINE || trigger->changed);
    read->keys_before = subscription->seen_count - subscription->out_count;
    edits_begin(gate, read);
    boundary_correct(gate);
    read->unconditional = true;
    read->cache.arena = &read->arena;
    read->cache.store_is_empty = !subscription->has_read && subscription->seen_count == 0;
    *poll = (Poll){
        .flags = explain ? POLL_EXPLAIN : 0,
        .options = trigger->options_json,
        .url = str_of(spec->url),
        .shown_url = str_of(spec->shown_url),
        .created_ms = subscription->created_ms,
    };
    upgrade_begin(gate, read, worker_revision, poll);
    read->cache.revision = read->revision;
    if (subscription->cursor && subscription->cursor_column == cursor_column(trigger))
        poll->cursor = str_of(subscription->cursor);
    if (explain)
        return read;
    if (trigger->max_every_ms)
        poll->flags |= POLL_TELL_FRESHNESS;
    if (read->baseline && !trigger->changed && !trigger->fire_on_delete)
        poll->flags |= POLL_NO_JSON;
    /* Only a read that completes gives it back. */
    read->settled = subscription_take_settled(gate->subscription);
    const bool same_items =
        subscription->has_read && !read->after_edit && !read->rekeyed && !trigger->fire_always;
    const bool as_before = same_items && subscription->trigger_hash == spec->trigger_hash;
    if (as_before)
        offer_shortcuts(gate, read, poll);
    /* Stopping at what is known is no mere shortcut: beyond it lies history that was never read. */
    else if (same_items && trigger->paged && read->buffered && !trigger->changed)
        offer_known(gate, read, poll, NULL);
    if (!as_before || read->converts)
        counter_map_free(&read->settled);
    ask_for_filtered(gate, read, poll);
    return read;
}

void gate_read_count_edits(GateRead *read, CounterMap *counts) {
    read->edit_counts = counts;
}

void gate_read_destroy(GateRead **read) {
    GateRead *self = *read;
    if (!self)
        return;
    arena_free(&self->arena);
    free(self->entries);
    buf_free(&self->matched);
    buf_free(&self->present);
    buf_free(&self->stale);
    counter_map_free(&self->keys);
    counter_map_free(&self->versions);
    counter_map_free(&self->settled);
    counter_map_free(&self->replaced);
    counter_map_free(&self->noted);
    counter_map_free(&self->converted);
    counter_map_free(&self->former_versions);
    buf_free(&self->unstored);
    buf_free(&self->parked);
    arena_free(&self->parked_texts);
    counter_map_free(&self->rekeyed_from);
    counter_map_free(&self->awaited);
    counter_map_free(&self->had);
    columns_destroy(&self->columns);
    sweep_destroy(&self->sweep);
    free(self);
    *read = NULL;
}

ReadCounts gate_read_counts(const GateRead *read) {
    return read->counts;
}

static void keep_texts(Item *item, Arena *arena) {
    Str *const texts[] = {&item->json, &item->correlation, &item->error, &item->formers};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = texts[i]->len ? arena_copy(arena, *texts[i]) : STR("");
}

static void explain_entries(const Gate *gate, const GateRead *read) {
    CLEANUP(buf_free) Buf claim = {0};
    for (const Entry *entry = read->entries; entry < read->entries + read->count; entry++) {
        if (entry->wants_run)
            continue;
        Ruling ruling = {&entry->item, entry->verdict, entry->reason, STR(""), entry->run};
        if (entry->verdict != VERDICT_FILTERED) {
            buf_clear(&claim);
            claim_write_name(gate, &entry->item.key, &claim);
            ruling.claim = buf_str(&claim);
        }
        if (entry->verdict == VERDICT_KNOWN && !ruling.run)
            ruling.run = claim_load(gate, &entry->item.key).run;
        if (entry->verdict == VERDICT_KNOWN && !ruling.run && entry->seen &&
            entry->seen->deferred_as > gate->subscription->deferred_first) {
            ruling.verdict = VERDICT_DEFERRED;
            ruling.reason = REASON_STORED;
        }
        read->explain(read->context, &ruling);
    }
}

static void make_room(GateRead *read, size_t more) {
    if (read->count + more <= read->capacity)
        return;
    read->capacity = read->count + read->count / 2 + more;
    read->entries = mem_resize(read->entries, read->capacity, sizeof *read->entries);
}

/* A read that may yet fail for `min_items` must not have fired anything. */
static bool is_short(const Gate *gate, const GateRead *read) {
    return !read->complete && (int64_t)read->counts.items <
                                  value_get_int(gate->spec->trigger->options, "min_items", 0);
}

static void park_wanting(const Gate *gate, GateRead *read) {
    size_t kept = 0;
    for (Entry *entry = read->entries; entry < read->entries + read->count; entry++) {
        if (entry->wants_run && (read->parked.len / sizeof *entry >= MAX_KEPT_ITEMS ||
                                 read->kept_bytes > MAX_KEPT_BYTES))
            admit_leave(gate, read, entry,
                        "too many new items came before `min_items` was reached");
        if (!entry->wants_run) {
            read->entries[kept++] = *entry;
            continue;
        }
        keep_texts(&entry->item, &read->parked_texts);
        read->kept_bytes += entry->item.json.len;
        buf_add(&read->parked, entry, sizeof *entry);
    }
    read->count = kept;
}

static void unpark(GateRead *read) {
    const size_t count = read->parked.len / sizeof(Entry);
    if (count == 0)
        return;
    make_room(read, count);
    memmove(read->entries + count, read->entries, read->count * sizeof(Entry));
    memcpy(read->entries, read->parked.data, read->parked.len);
    read->count += count;
    buf_free(&read->parked);
}

static void judge_batch(const Gate *gate, GateRead *read) {
    const bool parks = is_short(gate, read);
    if (!parks)
        unpark(read);
    upgrade_note_revision(gate, read);
    upgrade_find_legacies(gate, read);
    identity_resolve(gate, read);
    upgrade_carry_over(gate, read);
    decide_entries(gate, read);
    if (read->buffered)
        present_find_departed(gate, read);
    if (parks)
        park_wanting(gate, read);
    else
        admit_entries(gate, read);
    if (read->explain) {
        explain_entries(gate, read);
        return;
    }
    missed_meet_entries(gate, read);
    passed_over_note_entries(gate, read);
}

/* Empties the batch, but for the few entries that wait to see whether they are part of a flood. */
static void next_batch(GateRead *read) {
    Arena old = read->arena;
    read->arena = (Arena){0};
    read->cache = (SeenCache){.arena = &read->arena, .revision = read->revision};
    size_t kept = 0;
    for (size_t i = 0; i < read->count; i++) {
        if (!read->entries[i].wants_run)
            continue;
        read->entries[kept] = read->entries[i];
        keep_texts(&read->entries[kept++].item, &read->arena);
    }
    read->count = kept;
    arena_free(&old);
}

/* A dry read decides on a copy of the subscription, whose texts it never touches. */
static Gate view_of(const Gate *gate, const GateRead *read, SubscriptionState *copy) {
    Gate view = *gate;
    if (read->explain) {
        *copy = *gate->subscription;
        view.subscription = copy;
    }
    return view;
}

static void add_entry(const Gate *gate, GateRead *read, const Item *item) {
    Entry *entry = &read->entries[read->count++];
    *entry = (Entry){.item = *item};
    const bool filtered = item->flags & ITEM_FILTERED;
    read->lacks_keys |= !filtered && !(item->flags & ITEM_OWN_KEY);
    if (!read->buffered) {
        if (filtered)
            present_add_filtered(read, item);
        return;
    }
    /* Only so many of them can be kept for `why`. */
    if (filtered && item->json.len > 0 && !read->explain &&
        read->filtered_count++ >= PASSED_OVER_KEPT)
        entry->item.json = STR("");
    if (!filtered && gate->spec->trigger->changed)
        read->kept_bytes += item->json.len;
    keep_texts(&entry->item, &read->arena);
}

const Error *gate_read_chunk(const Gate *gate, GateRead *read, const Chunk *chunk) {
    read->counts.items += chunk->count + chunk->matched.len / sizeof(uint64_t);
    if (read->buffered && read->counts.items > MAX_KEPT_ITEMS)
        return &too_many_items;
    columns_note(gate, read, chunk->columns);
    make_room(read, chunk->count);
    for (size_t i = 0; i < chunk->count; i++)
        add_entry(gate, read, &chunk->items[i]);
    if (read->buffered) {
        buf_add_str(&read->matched, chunk->matched);
        return read->kept_bytes > MAX_KEPT_BYTES ? &list_too_large : NULL;
    }
    SubscriptionState copy;
    const Gate view = view_of(gate, read, &copy);
    const uint64_t writes = store_write_count(gate->store);
    judge_batch(&view, read);
    if (!read->explain) {
        seen_flush(gate, &read->cache);
        /* Should the read fail from here on, the source may yet return to what they stand for. */
        if (store_write_count(gate->store) != writes)
            subscription_drop_validators(gate->subscription);
    }
    next_batch(read);
    return NULL;
}

static void set_number(SubscriptionState *subscription, uint64_t *field, uint64_t number) {
    subscription->dirty |= *field != number;
    *field = number;
}

/* How many settled items the next poll must page past before it may stop. The place to resume from
 * saves it that walk, but is lost in a restart. */
static void note_backlog(const Gate *gate, const GateRead *read, const End *end) {
    SubscriptionState *subscription = gate->subscription;
    const bool cut_short = read->counts.cut_short;
    size_t depth = !cut_short ? read->last_unstored : read->resumed ? read->fresh : read->count;
    if (read->resumed && (cut_short || depth > 0))
        depth += subscription->pass_known;
    if (!gate->spec->trigger->paged || !read->buffered)
        depth = 0;
    subscription->dirty |= subscription->pass_known != depth;
    subscription->pass_known = depth < UINT32_MAX ? (uint32_t)depth : UINT32_MAX;
    subscription_set_text(subscription, &subscription->resume,
                          cut_short && read->counts.unstored == 0 ? end->resume : STR(""));
}

static void advance(const Gate *gate, const GateRead *read, const End *end) {
    SubscriptionState *subscription = gate->subscription;
    const WorkflowSpec *spec = gate->spec;
    const bool settled = read->counts.unstored == 0;
    if (!subscription->has_read || read->after_edit)
        store_require_sync(gate->store);
    subscription->dirty |=
        !subscription->has_read || subscription->has_versions != spec->trigger->fire_on_edit;
    subscription->dirty |= subscription->read_revision != read->revision;
    subscription->has_read = true;
    subscription->read_revision = read->revision;
    subscription->has_versions = spec->trigger->fire_on_edit;
    edits_finish(gate, read);
    columns_finish(gate, read);
    note_backlog(gate, read, end);
    if (settled && end->cursor.len > 0) {
        subscription_set_text(subscription, &subscription->cursor, end->cursor);
        set_number(subscription, &subscription->cursor_column, cursor_column(spec->trigger));
    }
    if (settled && subscription->pass_known == 0 && !read->resumed) {
        subscription_set_text(subscription, &subscription->etag, end->etag);
        subscription_set_text(subscription, &subscription->last_modified, end->last_modified);
        set_number(subscription, &subscription->body_hash, end->body_hash);
    } else {
        subscription_drop_validators(subscription);
    }
}

static void end_whole_read(const Gate *gate, GateRead *read, const End *end) {
    read->complete = true;
    /* A read that only takes stock of the source ends at pages.max. */
    const bool takes_stock =
        read->after_edit || read->rekeyed || read->baseline ||
        (!gate->subscription->has_read && gate->spec->trigger->history == HISTORY_BY_DATE);
    read->counts.cut_short = end->resume.len > 0 && !takes_stock;
    if (gate->spec->trigger->changed)
        changed_decide(gate, read, false);
    if (read->buffered)
        present_begin(gate, read);
    judge_batch(gate, read);
    if (read->explain)
        return;
    decide_prune(gate, read);
    if (gate->spec->trigger->max_every_ms)
        arrivals_finish(gate, read);
    if (read->buffered) {
        missed_find_gap(gate, read);
        present_finish(gate, read);
    } else if (read->shows_filtered) {
        present_finish_filtered(gate, read);
    }
    seen_flush(gate, &read->cache);
    const bool all_departed = departures_judge(gate, read);
    advance(gate, read, end);
    if (!all_departed)
        subscription_drop_validators(gate->subscription);
    if (!read->buffered && read->counts.unstored == 0 && read->versions.used <= MAX_SETTLED_ROWS)
        subscription_keep_settled(gate->subscription, &read->versions);
}

/* A source that is unchanged still has its items. After a restart, only a stored list of the last
 * response tells how many. */
static void count_items(const Gate *gate, GateRead *read, const End *end) {
    SubscriptionState *subscription = gate->subscription;
    if (end->status == END_READ)
        subscription->item_count = (uint32_t)read->counts.items;
    else if (!subscription->counted && has_plain_list(gate, read))
        subscription->item_count = (uint32_t)present_count(gate);
    else if (!subscription->counted)
        return;
    subscription->counted = true;
    read->counts.items = subscription->item_count;
}

void gate_read_end(const Gate *gate, GateRead *read, const End *end) {
    SubscriptionState copy;
    const Gate view = view_of(gate, read, &copy);
    read->feed = end->feed;
    if (end->status == END_READ)
        end_whole_read(&view, read, end);
    else if (end->status != END_FAILED && gate->spec->trigger->changed)
        changed_decide(&view, read, true);
    if (read->explain)
        return;
    admit_stored(gate, read);
    missed_finish(gate, read);
    read->counts.deferred = subscription_deferred(gate->subscription);
    if (end->status == END_FAILED)
        return;
    count_items(gate, read, end);
    SubscriptionState *subscription = gate->subscription;
    /* A change that waits for `confirm` still belongs to the read that found it. */
    if (subscription->agreeing == 0)
        claim_pass_lost_numbers(gate);
    if (end->status != END_READ && read->settled.used > 0)
        subscription_keep_settled(subscription, &read->settled);
    if (end->status == END_UNCHANGED) {
        subscription_set_text(subscription, &subscription->etag, end->etag);
        subscription_set_text(subscription, &subscription->last_modified, end->last_modified);
    }
    if (read->unconditional && (subscription->etag || subscription->last_modified)) {
        subscription->unconditional_ms = gate->now.wall_ms;
        subscription->dirty = true;
    }
}
