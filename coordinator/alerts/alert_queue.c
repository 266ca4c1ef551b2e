#include "coordinator/alerts/alert_queue.h"

#include "common/base/log.h"
#include "coordinator/config/worker_revision.h"
#include "coordinator/delivery/notice.h"
#include "coordinator/store/record.h"

#include <inttypes.h>
#include <stdlib.h>

#define TIMEOUT_MS (30 * SECOND_MS)
/* The first message holds up the rest, so it is tried more often than a step is. */
#define FIRST_DELAY_MS (5 * SECOND_MS)
#define MAX_DELAY_MS (5 * MINUTE_MS)
#define MAX_AGE_MS (3 * DAY_MS)

/* The messages have the numbers from first up to, but not including, end. */
struct AlertQueue {
    Store *store;
    Performer performer;
    uint64_t first, end;
    uint64_t ticket, tickets;
    int64_t next_ms, delay_ms;
    int64_t written_ms; /* wall time of the message that is out */
    WorkerPool pool;    /* to which it was sent */
};

static Key message_prefix(void) {
    Key key = key_of(TABLE_ALERT);
    key_add_byte(&key, 'm');
    return key;
}

static Key message_key(uint64_t number) {
    Key key = message_prefix();
    key_add_u64(&key, number);
    return key;
}

static bool note_message(void *context, Str key, Str value) {
    (void)value;
    AlertQueue *queue = context;
    const uint64_t number = key_read_u64(key, key.len - sizeof number);
    if (queue->first == queue->end)
        queue->first = number;
    queue->end = number + 1;
    return true;
}

AlertQueue *alert_queue_new(Store *store, Performer performer) {
    AlertQueue *queue = mem_alloc(sizeof *queue);
    *queue = (AlertQueue){.store = store, .performer = performer, .next_ms = INT64_MIN};
    const Key prefix = message_prefix();
    store_scan(store, key_str(&prefix), STR(""), note_message, queue);
    return queue;
}

void alert_queue_destroy(AlertQueue **queue) {
    free(*queue);
    *queue = NULL;
}

void alert_queue_add(AlertQueue *queue, const AlertMessage *message, Now now) {
    CLEANUP(buf_free) Buf bytes = {0};
    record_add_int(&bytes, now.wall_ms);
    record_add_uint(&bytes, message->incident);
    record_add_uint(&bytes, message->recovery);
    record_add_str(&bytes, message->workflow);
    record_add_str(&bytes, message->title);
    record_add_str(&bytes, message->message);
    record_add_str(&bytes, message->item);
    const Key key = message_key(queue->end++);
    store_put(queue->store, key_str(&key), buf_str(&bytes));
    store_require_sync(queue->store);
}

static void drop_first(AlertQueue *queue) {
    const Key key = message_key(queue->first++);
    store_delete(queue->store, key_str(&key));
    store_require_sync(queue->store);
    queue->next_ms = INT64_MIN;
    queue->delay_ms = 0;
}

static bool read_notice(Str bytes, Arena *arena, Notice *notice) {
    RecordReader reader = {.rest = bytes};
    notice->time_ms = record_int(&reader);
    notice->dedup_key = arena_printf(arena, "picket-alert-%016" PRIx64, record_uint(&reader));
    notice->resolve = record_uint(&reader) != 0;
    const Str workflow = record_str(&reader);
    notice->workflow = workflow.len ? arena_copy(arena, workflow).data : NULL;
    notice->title = record_str(&reader);
    notice->message = record_str(&reader);
    notice->item = record_str(&reader);
    char *delivery_id = arena_alloc(arena, SHA256_HEX_SIZE);
    const Sha256 hash = hash_sha256(bytes);
    hash_hex(&hash, delivery_id);
    notice->delivery_id = delivery_id;
    return !reader.damaged;
}

static void send_first(AlertQueue *queue, const Channel *channel) {
    CLEANUP(arena_free) Arena arena = {0};
    Notice notice = {.channel = channel, .timeout_ms = TIMEOUT_MS, .source = "alerts"};
    const Key key = message_key(queue->first);
    Str bytes;
    if (!store_get(queue->store, key_str(&key), &arena, &bytes) ||
        !read_notice(bytes, &arena, &notice)) {
        store_report_damage(queue->store, "an alert");
        return;
    }
    Action action;
    notice_prepare(&notice, &arena, &action);
    /* It is in no lane: an alert must not queue behind the flood that it is about. */
    action.needs = (JobNeeds){.is_alert = true,
                              .standing = STANDING_PROMPT,
                              .pool = channel->pool,
                              .revision = worker_revision_for_channel(channel->options)};
    action.ticket = queue->ticket = ALERT_TICKET | ++queue->tickets;
    queue->pool = channel->pool;
    queue->written_ms = notice.time_ms;
    queue->performer.perform(queue->performer.context, &action);
}

int64_t alert_queue_tick(AlertQueue *queue, const Channel *channel, Now now) {
    /* A reload has moved the channel, and the pool that the message waits for may never come. */
    if (queue->ticket &&
        !worker_pool_equal(&queue->pool, channel ? &channel->pool : &(WorkerPool){0})) {
        queue->performer.withdraw(queue->performer.context, queue->ticket);
        queue->ticket = 0;
    }
    if (queue->ticket)
        return NEVER_MS;
    while (!channel && queue->first < queue->end)
        drop_first(queue);
    if (!channel || queue->first == queue->end)
        return NEVER_MS;
    if (now.mono_ms < queue->next_ms)
        return queue->next_ms;
    send_first(queue, channel);
    return NEVER_MS;
}

void alert_queue_outcome(AlertQueue *queue, uint64_t ticket, const Outcome *outcome, Now now) {
    if (ticket != queue->ticket || !ticket)
        return;
    queue->ticket = 0;
    if (outcome->ok || !outcome->retry || now.wall_ms - queue->written_ms > MAX_AGE_MS) {
        if (!outcome->ok)
            log_error(NULL, "an alert could not be sent: %.*s", STR_ARG(outcome->error));
        drop_first(queue);
        return;
    }
    queue->delay_ms = queue->delay_ms ? 2 * queue->delay_ms : FIRST_DELAY_MS;
    if (queue->delay_ms > MAX_DELAY_MS)
        queue->delay_ms = MAX_DELAY_MS;
    const bool told = outcome->retry_after_ms > 0 && outcome->retry_after_ms < MAX_AGE_MS;
    const int64_t delay_ms = told ? outcome->retry_after_ms : queue->delay_ms;
    queue->next_ms = now.mono_ms + delay_ms;
    char delay[CLOCK_TEXT_SIZE];
    log_warn(NULL, "an alert is tried again in %s: %.*s", clock_format_duration(delay_ms, delay),
             STR_ARG(outcome->error));
}
