#include "worker/job/sink.h"

#include "common/base/revision.h"
#include "common/json/json.h"
#include "common/text/text.h"
#include "proto/former.h"
#include "worker/job/job_private.h"

#include <endian.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    ITEM_FRAMING_BYTES = 128, /* an item's hashes and flags on the wire */
    CHUNK_MAX_ITEMS = 2048,   /* so that one chunk does not hold the coordinator's loop for long */
    WARNING_MAX_BYTES = 512,
    WARNINGS_MAX_BYTES = 4 * KIB,
};

/* The items of one call of a SinkReadFn, held back until their formers are known. */
typedef struct {
    Buf items;
    bool is_former;
} HeldItems;

/* Marks a held item that stands for a skipped one. It is filtered, and has no key. */
enum { ITEM_SKIPPED = 1 << 30 };

struct ItemSink {
    Job *job;
    SinkCollection *collection;
    /* The poll's known hashes, by open addressing. 0 is no hash, so it marks a free slot. */
    uint64_t *known;
    size_t known_mask;
    SinkCounts counts;

    Item *items; /* the chunk in the making */
    size_t count, capacity, item_bytes;
    Arena item_texts;
    Buf matched, columns;

    bool in_read;
    HeldItems *held; /* NULL if items go straight into the chunk */
    Arena held_texts;

    Arena scratch; /* for judging one item */
    Buf feed, warnings;
};

static size_t known_slot(const ItemSink *sink, uint64_t raw) {
    size_t slot = (size_t)((raw * UINT64_C(0x9e3779b97f4a7c15)) >> 32) & sink->known_mask;
    while (sink->known[slot] != 0 && sink->known[slot] != raw)
        slot = (slot + 1) & sink->known_mask;
    return slot;
}

static bool is_known(const ItemSink *sink, uint64_t raw) {
    return sink->known && sink->known[known_slot(sink, raw)] != 0;
}

static void index_known(ItemSink *sink, Str packed) {
    const size_t count = packed.len / sizeof(uint64_t);
    if (count == 0)
        return;
    size_t slots = 4;
    while (slots < 2 * count)
        slots *= 2;
    sink->known = mem_alloc(slots * sizeof *sink->known);
    sink->known_mask = slots - 1;
    for (size_t i = 0; i < count; i++) {
        uint64_t raw;
        memcpy(&raw, packed.data + i * sizeof raw, sizeof raw);
        raw = le64toh(raw);
        sink->known[known_slot(sink, raw)] = raw;
    }
}

ItemSink *job_sink(Job *job) {
    if (!job->sink) {
        job->sink = mem_alloc(sizeof *job->sink);
        job->sink->job = job;
        index_known(job->sink, job->poll.known);
    }
    return job->sink;
}

void sink_free(ItemSink *sink) {
    free(sink->known);
    free(sink->items);
    arena_free(&sink->item_texts);
    arena_free(&sink->scratch);
    arena_free(&sink->held_texts);
    buf_free(&sink->matched);
    buf_free(&sink->columns);
    buf_free(&sink->feed);
    buf_free(&sink->warnings);
    free(sink);
}

void sink_send(ItemSink *sink, bool even_empty) {
    if (!even_empty && sink->count == 0 && sink->matched.len == 0)
        return;
    const Chunk chunk = {.items = sink->items,
                         .count = sink->count,
                         .matched = buf_str(&sink->matched),
                         .columns = buf_str(&sink->columns)};
    job_send_chunk(sink->job, chunk);
    sink->count = sink->item_bytes = 0;
    arena_reset(&sink->item_texts);
    buf_clear(&sink->matched);
    buf_clear(&sink->columns);
}

static void wake_thread(Job *job, void *context) {
    (void)context;
    job_unblock(job);
}

static void send_for_thread(Job *job, void *sink) {
    sink_send(sink, false);
    job_await_credit(job, wake_thread, NULL);
}

/* Sends the chunk in the making if it cannot take more bytes. False if the job was cancelled. */
static bool make_room(ItemSink *sink, size_t more) {
    Job *job = sink->job;
    atomic_store_explicit(&job->offload.progressed, true, memory_order_relaxed);
    const size_t bytes = sink->item_bytes + sink->matched.len;
    if (bytes + more <= CHUNK_MAX_BYTES && sink->count < CHUNK_MAX_ITEMS)
        return !job_cancelled(job);
    if (job->offload.pool)
        return job_block(job, send_for_thread, sink);
    sink_send(sink, false);
    return true;
}

bool sink_would_skip(const ItemSink *sink, uint64_t raw) {
    return (sink->job->poll.flags & POLL_SKIP_KNOWN) && is_known(sink, raw);
}

static bool is_former_reading(const ItemSink *sink) {
    return sink->held && sink->held->is_former;
}

static Str keep_text(Arena *arena, Str text) {
    return text.len > 0 ? arena_copy(arena, text) : (Str){0};
}

static Item with_own_texts(Item item, Arena *arena) {
    item.json = keep_text(arena, item.json);
    item.correlation = keep_text(arena, item.correlation);
    item.error = keep_text(arena, item.error);
    item.formers = keep_text(arena, item.formers);
    return item;
}

/* False if the job was cancelled. */
static bool hold_item(ItemSink *sink, Item item) {
    if (sink->held->is_former)
        item.json = (Str){0};
    item = with_own_texts(item, &sink->held_texts);
    buf_add(&sink->held->items, &item, sizeof item);
    atomic_store_explicit(&sink->job->offload.progressed, true, memory_order_relaxed);
    return !job_cancelled(sink->job);
}

bool sink_skip(ItemSink *sink, uint64_t raw) {
    if (!sink_would_skip(sink, raw))
        return false;
    if (sink->held) {
        hold_item(sink, (Item){.flags = ITEM_SKIPPED | ITEM_FILTERED, .raw = raw});
        return true;
    }
    const uint64_t packed = htole64(raw);
    if (make_room(sink, sizeof packed))
        buf_add(&sink->matched, &packed, sizeof packed);
    sink->counts.items++;
    sink->counts.known++;
    return true;
}

static size_t older_revisions(const Poll *poll) {
    return poll->oldest_revision < poll->revision && poll->revision <= REVISION_LATEST
               ? poll->revision - poll->oldest_revision
               : 0;
}

/* Paging must stop at an item that an older revision settled, too. */
static bool was_ever_known(const ItemSink *sink, const Item *item) {
    for (size_t i = 0; item->formers.len > 0 && i < older_revisions(&sink->job->poll); i++)
        if (is_known(sink, former_get(item, i).raw))
            return true;
    return is_known(sink, item->raw);
}

/* False if the job was cancelled. */
static bool keep_item(ItemSink *sink, const Item *item) {
    const size_t bytes = ITEM_FRAMING_BYTES + item->json.len + item->correlation.len +
                         item->error.len + item->formers.len;
    if (!make_room(sink, bytes))
        return false;
    if (sink->count == sink->capacity) {
        sink->capacity = sink->capacity ? 2 * sink->capacity : 4;
        sink->items = mem_resize(sink->items, sink->capacity, sizeof *sink->items);
    }
    sink->items[sink->count++] = with_own_texts(*item, &sink->item_texts);
    sink->item_bytes += bytes;
    sink->counts.items++;
    sink->counts.known += was_ever_known(sink, item);
    return true;
}

static int cancelled(Error *err) {
    return error_set(err, ERR_CANCELLED, NULL, "the poll was cancelled");
}

typedef struct {
    const Value *value;
    uint64_t raw;
    int64_t date_ms;
} ParsedItem;

static void show_filtered(ItemSink *sink, const Value *value, Item *item) {
    if (item->raw && is_known(sink, item->raw))
        return;
    const Str json = json_text(&sink->scratch, value);
    if (!item->raw)
        item->raw = hash_fast(json, 0) | 1;
    if (!is_known(sink, item->raw))
        item->json = json;
}

static int judge_item(ItemSink *sink, void *context, Error *err) {
    const ParsedItem *parsed = context;
    Job *job = sink->job;
    const bool paced = job->offload.pool && job->compiled->has_expressions;
    Item judged = {0};
    arena_reset(&sink->scratch);
    if (paced)
        item_pace_begin(&job->offload.pace);
    const ItemSavings savings = {parsed->date_ms, job->poll.flags & POLL_NO_JSON};
    item_judge_saving(job->compiled->rules, parsed->value, savings, &sink->scratch, &judged);
    if (paced)
        item_pace_end(&job->offload.pace);
    judged.raw = parsed->raw;
    if ((job->poll.flags & POLL_SHOW_FILTERED) && (judged.flags & ITEM_FILTERED))
        show_filtered(sink, parsed->value, &judged);
    if (job->poll.flags & POLL_NO_JSON)
        judged.json = (Str){0};
    if ((job->poll.flags & POLL_EXPLAIN) && judged.json.len == 0)
        judged.json = json_text(&sink->scratch, parsed->value);
    return (sink->held ? hold_item(sink, judged) : keep_item(sink, &judged)) ? 0 : cancelled(err);
}

void sink_collect(ItemSink *sink, SinkCollection *collection) {
    sink->collection = collection;
}

static int collect_item(ItemSink *sink, const Value *item, Error *err) {
    SinkCollection *collection = sink->collection;
    arena_reset(&sink->scratch);
    const size_t size = json_text(&sink->scratch, item).len;
    if (size > collection->room)
        return error_set(err, ERR_LIMIT, "Select fewer items.",
                         "the items are over the limit of a step's result");
    collection->room -= size;
    value_push(collection->arena, collection->items, value_copy(collection->arena, item));
    return job_cancelled(sink->job) ? cancelled(err) : 0;
}

int sink_add(ItemSink *sink, const Value *item, uint64_t raw, int64_t date_ms, Error *err) {
    if (sink->collection)
        return collect_item(sink, item, err);
    ParsedItem parsed = {item, raw, date_ms};
    return sink_read(sink, judge_item, &parsed, err);
}

static int read_under(ItemSink *sink, RevisionScope *scope, HeldItems *held, SinkReadFn *read,
                      void *context, Error *err) {
    const RevisionScope outer = revision_swap(*scope);
    sink->in_read = true;
    sink->held = held;
    const int result = read(sink, context, err);
    sink->in_read = false;
    sink->held = NULL;
    *scope = revision_swap(outer);
    return result;
}

static ItemList list_of(const HeldItems *held) {
    return (ItemList){(Item *)held->items.data, held->items.len / sizeof(Item)};
}

/* A former reading that cannot be had now, for want of a process or of memory, fails the poll:
 * without it known items would look new. One that finds the body unreadable has no items. */
static int attach_formers(ItemSink *sink, ItemList now, SinkReadFn *read, void *context,
                          Error *err) {
    const Poll *poll = &sink->job->poll;
    const size_t count = older_revisions(poll);
    HeldItems held[REVISION_LATEST] = {0};
    ItemList older[REVISION_LATEST] = {0};
    int result = 0;
    for (size_t i = 0; i < count && result == 0; i++) {
        RevisionScope scope = {.revision = poll->oldest_revision + (uint32_t)i};
        held[i].is_former = true;
        result = read_under(sink, &scope, &held[i], read, context, err);
        if (result == ERR_INVALID)
            result = 0;
        older[i] = list_of(&held[i]);
    }
    if (result == 0)
        former_attach(now, older, count, &sink->held_texts);
    for (size_t i = 0; i < count; i++)
        buf_free(&held[i].items);
    return result;
}

int sink_read(ItemSink *sink, SinkReadFn *read, void *context, Error *err) {
    if (sink->in_read)
        return read(sink, context, err);
    const Poll *poll = &sink->job->poll;
    RevisionScope scope = {.revision = poll->revision};
    if (older_revisions(poll) == 0)
        return read_under(sink, &scope, NULL, read, context, err);

    HeldItems held = {0};
    int result = read_under(sink, &scope, &held, read, context, err);
    const ItemList now = list_of(&held);
    if (result == 0 && scope.same_from > poll->oldest_revision)
        result = attach_formers(sink, now, read, context, err);
    for (size_t i = 0; i < now.count && result == 0; i++) {
        if (now.items[i].flags & ITEM_SKIPPED)
            sink_skip(sink, now.items[i].raw);
        else if (!keep_item(sink, &now.items[i]))
            result = cancelled(err);
    }
    buf_free(&held.items);
    arena_reset(&sink->held_texts);
    return result;
}

SinkCounts sink_counts(const ItemSink *sink) {
    return sink->counts;
}

void sink_set_feed(ItemSink *sink, const Value *feed) {
    if (sink->collection)
        sink->collection->title =
            value_string(sink->collection->arena, value_str(value_get(feed, "title")));
    if (is_former_reading(sink))
        return;
    buf_clear(&sink->feed);
    json_write(&sink->feed, feed);
}

void sink_set_columns(ItemSink *sink, const Str *names, size_t count) {
    if (is_former_reading(sink))
        return;
    CLEANUP(arena_free) Arena arena = {0};
    Value *list = value_list(&arena);
    for (size_t i = 0; i < count; i++)
        value_push(&arena, list, value_string(&arena, names[i]));
    buf_clear(&sink->columns);
    json_write(&sink->columns, list);
}

static bool has_line(Str lines, Str line) {
    for (size_t at = 0; at < lines.len;) {
        const size_t len = strcspn(lines.data + at, "\n");
        if (str_equal((Str){lines.data + at, len}, line))
            return true;
        at += len + 1;
    }
    return false;
}

void sink_warn(ItemSink *sink, const char *fmt, ...) {
    if (sink->warnings.len >= WARNINGS_MAX_BYTES || is_former_reading(sink))
        return;
    char text[2 * WARNING_MAX_BYTES];
    va_list arguments;
    va_start(arguments, fmt);
    vsnprintf(text, sizeof text, fmt, arguments);
    va_end(arguments);

    CLEANUP(buf_free) Buf line = {0};
    text_add_printable(&line, text_cut_bytes(str_of(text), WARNING_MAX_BYTES));
    if (has_line(buf_str(&sink->warnings), buf_str(&line)))
        return;
    if (sink->warnings.len > 0)
        buf_add_char(&sink->warnings, '\n');
    buf_add_str(&sink->warnings, buf_str(&line));
}

void sink_fill_end(const ItemSink *sink, End *end) {
    end->feed = buf_str(&sink->feed);
    end->warning = buf_str(&sink->warnings);
}
