#include "coordinator/schedule/hosts.h"

#include "coordinator/schedule/rate_window.h"

#include <stdlib.h>
#include <uthash.h>
#include <utlist.h>

enum { RESERVE_PART = 4, FIRST_REST_MS = 1000, BLOCKER_CHECK_MS = 1000 };

struct Host {
    UT_hash_handle hh;
    HostLimit limit;
    HostTurn *queue[HOST_QUEUE_COUNT], *holding;
    HeapNode ready[HOST_QUEUE_COUNT], blocked, idle;
    uint32_t holders, slow_holders; /* the second are those that are not prompt */
    bool is_connection;
    /* What it is known to have, each until the source that showed it is well overdue. */
    int64_t prompt_until_ms, slow_until_ms, serves_until_ms, refuses_until_ms;
    int64_t rest_until_ms, next_check_ms;
    uint32_t refusals, refused_source; /* since the last answer that was no failure */
    int64_t next_start_us;             /* besides the window, starts are spaced evenly */
    RateWindow window;
    char name[];
};

static HostLimit limit_of(const Hosts *hosts, HostName name, Str *counted_as) {
    *counted_as = name.name;
    if (name.concurrency)
        return (HostLimit){.concurrency = name.concurrency};
    return name.name.len ? config_host_limit(hosts->config, name.name, counted_as)
                         : (HostLimit){.concurrency = UINT32_MAX};
}

static Host *find(const Hosts *hosts, Str name, bool is_connection) {
    Host *host = NULL, *table = is_connection ? hosts->connections : hosts->by_name;
    HASH_FIND(hh, table, name.len ? name.data : "", (unsigned)name.len, host);
    return host;
}

static Host **table_of(Hosts *hosts, const Host *host) {
    return host->is_connection ? &hosts->connections : &hosts->by_name;
}

static void host_destroy(Hosts *hosts, Host *host) {
    Host **table = table_of(hosts, host);
    heap_remove(&hosts->idle, &host->idle);
    HASH_DEL(*table, host);
    rate_window_free(&host->window);
    free(host);
}

/* NEVER_MS if a request has to end first. */
static int64_t free_at_ms(const Host *host) {
    const HostLimit *limit = &host->limit;
    if (host->holders >= limit->concurrency)
        return NEVER_MS;
    if (limit->rate_count == 0)
        return INT64_MIN;
    return int64_max(
        host->next_start_us / 1000,
        rate_window_free_ms(&host->window, host->holders, limit->rate_count, limit->rate_ms));
}

/* The most slots that sources which are not prompt may hold, where a reserve is kept. */
static uint32_t slow_share(const Host *host) {
    const uint32_t slots = host->limit.concurrency;
    return slots == 1 ? 1 : slots - (uint32_t)int64_max(1, slots / RESERVE_PART);
}

/* A host that has both prompt and slow sources keeps a quarter of its slots for the prompt ones,
 * and lets them go first while the others have a slot. One with a single kind uses every slot. */
static bool yields_to_prompt(const Host *host, int64_t now_ms) {
    const bool mixed = host->prompt_until_ms > now_ms && host->slow_until_ms > now_ms;
    if (host->slow_holders == 0)
        return false;
    return (mixed && host->slow_holders >= slow_share(host)) ||
           (host->queue[STANDING_PROMPT] && host->limit.rate_count == 0);
}

static void set_timer(Heap *heap, HeapNode *node, int64_t at_ms) {
    if (at_ms == NEVER_MS)
        heap_remove(heap, node);
    else
        heap_set(heap, node, at_ms);
}

/* Of the queues that may go, the one that has waited longest is ready a moment before the rest. */
static void set_ready(Hosts *hosts, Host *host, int64_t now_ms) {
    const int64_t free_ms = free_at_ms(host);
    const bool prompt_only = yields_to_prompt(host, now_ms);
    const HostTurn *firsts[HOST_QUEUE_COUNT] = {0};
    int64_t oldest_ms = NEVER_MS;
    for (size_t i = 0; i < HOST_QUEUE_COUNT && free_ms != NEVER_MS; i++) {
        if (i == HOST_QUEUE_URGENT || i == STANDING_PROMPT || !prompt_only)
            firsts[i] = host->queue[i];
        if (firsts[i] && firsts[i]->since_ms < oldest_ms)
            oldest_ms = firsts[i]->since_ms;
    }
    for (size_t i = 0; i < HOST_QUEUE_COUNT; i++) {
        const HostTurn *first = firsts[i];
        int64_t at_ms = first ? int64_max(free_ms, first->since_ms) : NEVER_MS;
        if (first && i != HOST_QUEUE_URGENT)
            at_ms = int64_max(at_ms, host->rest_until_ms) + (first->since_ms > oldest_ms);
        set_timer(&hosts->ready[i], &host->ready[i], at_ms);
    }
}

/* A database goes on with a query whose client has left, so a connection's slots are never taken
 * away. Nor is a host's only slot: a slow source would then never be read. */
static int64_t blocked_at_ms(const Host *host) {
    const HostTurn *first = host->queue[STANDING_PROMPT];
    if (!first || host->is_connection || host->limit.concurrency == 1 ||
        host->holders < host->limit.concurrency)
        return NEVER_MS;
    return int64_max(int64_max(first->since_ms + PROMPT_MS, host->next_check_ms),
                     host->rest_until_ms);
}

static void requeue(Hosts *hosts, Host *host, int64_t now_ms) {
    set_ready(hosts, host, now_ms);
    set_timer(&hosts->blocked, &host->blocked, blocked_at_ms(host));
    bool busy = host->holders > 0;
    for (size_t i = 0; i < HOST_QUEUE_COUNT; i++)
        busy |= host->queue[i] != NULL;
    const int64_t keep_ms =
        int64_max(int64_max(host->rest_until_ms,
                            host->limit.rate_count ? now_ms + host->limit.rate_ms + 1 : 0),
                  int64_max(host->slow_until_ms, host->refuses_until_ms));
    if (busy)
        heap_remove(&hosts->idle, &host->idle);
    else if (keep_ms > now_ms)
        heap_set(&hosts->idle, &host->idle, keep_ms);
    else
        host_destroy(hosts, host);
}

void hosts_free(Hosts *hosts) {
    for (HeapNode *node; (node = heap_first(&hosts->idle));)
        host_destroy(hosts, CONTAINER_OF(node, Host, idle));
    for (size_t i = 0; i < HOST_QUEUE_COUNT; i++)
        heap_free(&hosts->ready[i]);
    heap_free(&hosts->blocked);
    heap_free(&hosts->idle);
}

void hosts_configure(Hosts *hosts, const Config *config, int64_t now_ms) {
    hosts->config = config;
    Host *host, *next;
    HASH_ITER(hh, hosts->by_name, host, next) {
        Str counted_as;
        const HostLimit limit = limit_of(hosts, (HostName){str_of(host->name), 0}, &counted_as);
        if (limit.rate_count != host->limit.rate_count || limit.rate_ms != host->limit.rate_ms)
            host->next_start_us = 0;
        host->limit = limit;
        requeue(hosts, host, now_ms);
    }
}

static HostTurn **list_of(const HostTurn *turn) {
    Host *host = turn->host;
    return turn->holding ? &host->holding
                         : &host->queue[turn->urgent ? HOST_QUEUE_URGENT : turn->standing];
}

static void enlist(HostTurn *turn) {
    HostTurn **list = list_of(turn);
    DL_APPEND(*list, turn);
    turn->host->holders += turn->holding;
    turn->host->slow_holders += turn->holding && turn->standing != STANDING_PROMPT;
}

static void delist(HostTurn *turn) {
    HostTurn **list = list_of(turn);
    DL_DELETE(*list, turn);
    turn->host->holders -= turn->holding;
    turn->host->slow_holders -= turn->holding && turn->standing != STANDING_PROMPT;
}

void hosts_join(Hosts *hosts, HostTurn *turn, HostName name, Standing standing, bool urgent,
                int64_t now_ms) {
    for (HeapNode *node; (node = heap_first(&hosts->idle)) && node->at <= now_ms;)
        host_destroy(hosts, CONTAINER_OF(node, Host, idle));
    Str key;
    const HostLimit limit = limit_of(hosts, name, &key);
    Host *host = find(hosts, key, name.concurrency > 0);
    if (!host) {
        host = mem_alloc(sizeof *host + key.len + 1);
        memcpy(host->name, key.len ? key.data : "", key.len);
        host->is_connection = name.concurrency > 0;
        Host **table = table_of(hosts, host);
        HASH_ADD_KEYPTR(hh, *table, host->name, (unsigned)key.len, host);
    }
    host->limit = limit;
    *turn = (HostTurn){.host = host,
                       .since_ms = now_ms,
                       .overdue_ms = NEVER_MS,
                       .standing = standing,
                       .urgent = urgent};
    enlist(turn);
    requeue(hosts, host, now_ms);
}

HostTurn *hosts_admit(Hosts *hosts, size_t queue, int64_t now_ms) {
    HeapNode *node = heap_first(&hosts->ready[queue]);
    if (!node || node->at > now_ms)
        return NULL;
    Host *host = CONTAINER_OF(node - queue, Host, ready);
    HostTurn *turn = host->queue[queue];
    delist(turn);
    turn->holding = true;
    enlist(turn);
    if (host->limit.rate_count)
        host->next_start_us = int64_max(host->next_start_us, now_ms * 1000) +
                              host->limit.rate_ms * 1000 / host->limit.rate_count;
    requeue(hosts, host, now_ms);
    return turn;
}

bool hosts_is_connection(const HostTurn *turn) {
    return turn->host->is_connection;
}

int64_t hosts_next_ms(const Hosts *hosts, size_t queue) {
    return heap_first_at(&hosts->ready[queue]);
}

static void remove_turn(Hosts *hosts, HostTurn *turn, int64_t now_ms) {
    Host *host = turn->host;
    delist(turn);
    *turn = (HostTurn){0};
    requeue(hosts, host, now_ms);
}

void hosts_leave(Hosts *hosts, HostTurn *turn, int64_t now_ms) {
    if (!turn->host)
        return;
    if (turn->holding && turn->host->limit.rate_count)
        rate_window_note_end(&turn->host->window, turn->host->limit.rate_ms, now_ms);
    remove_turn(hosts, turn, now_ms);
}

void hosts_withdraw(Hosts *hosts, HostTurn *turn, int64_t now_ms) {
    turn->host->next_start_us = 0;
    remove_turn(hosts, turn, now_ms);
}

/* The one that began last, which loses least. Slow sources keep the slots that are their share. */
static HostTurn *blocker_at(const Host *host, int64_t now_ms) {
    HostTurn *found = NULL;
    for (HostTurn *turn = host->holding; turn; turn = turn->next)
        if (turn->overdue_ms <= now_ms &&
            (turn->standing == STANDING_PROMPT || host->slow_holders > slow_share(host)))
            found = turn;
    return found;
}

HostTurn *hosts_find_blocker(Hosts *hosts, int64_t now_ms) {
    for (HeapNode *node; (node = heap_first(&hosts->blocked)) && node->at <= now_ms;) {
        Host *host = CONTAINER_OF(node, Host, blocked);
        /* So a host that is slow for all is asked at most one more request a second. */
        host->next_check_ms = now_ms + BLOCKER_CHECK_MS;
        requeue(hosts, host, now_ms);
        HostTurn *turn = blocker_at(host, now_ms);
        if (turn)
            return turn;
    }
    return NULL;
}

int64_t hosts_next_blocker_ms(const Hosts *hosts) {
    return heap_first_at(&hosts->blocked);
}

/* One refusal does not tell whether the host limits all or just that source, so the host rests for
 * a second and the next source finds out. If that is refused too, the host rests as long as it
 * asks. A source that is refused time and again while others are served counts for nothing. */
static void note_refusal(Host *host, const HostAnswer *answer, int64_t now_ms) {
    if (answer->refused_before && host->serves_until_ms > now_ms)
        return;
    host->refusals += host->refusals == 0 || host->refused_source != answer->source;
    host->refused_source = answer->source;
    const bool of_all = host->refusals > 1;
    if (of_all)
        host->serves_until_ms = 0;
    const int64_t rest_ms =
        of_all || answer->rest_ms < FIRST_REST_MS ? answer->rest_ms : FIRST_REST_MS;
    host->rest_until_ms = int64_max(host->rest_until_ms, now_ms + rest_ms);
}

static void note_success(Host *host, int64_t now_ms) {
    host->refusals = 0;
    if (host->rest_until_ms > now_ms + FIRST_REST_MS)
        host->rest_until_ms = now_ms + FIRST_REST_MS;
}

void hosts_note_answer(HostTurn *turn, const HostAnswer *answer, int64_t now_ms) {
    Host *host = turn->host;
    if (!turn->holding || !host->name[0])
        return;
    const int64_t until_ms = now_ms + 2 * answer->every_ms + MINUTE_MS;
    if (answer->standing != STANDING_PROMPT)
        host->slow_until_ms = int64_max(host->slow_until_ms, until_ms);
    else if (answer->ok)
        host->prompt_until_ms = int64_max(host->prompt_until_ms, until_ms);
    if (answer->ok) {
        host->serves_until_ms = int64_max(host->serves_until_ms, until_ms);
        note_success(host, now_ms);
    } else if (answer->rest_ms > 0) {
        host->refuses_until_ms = int64_max(host->refuses_until_ms, until_ms);
        note_refusal(host, answer, now_ms);
    }
}

HostLoad hosts_load(const Hosts *hosts, HostName name, int64_t now_ms) {
    const Host *host = find(hosts, name.name, name.concurrency > 0);
    return host ? (HostLoad){host->holders, int64_max(0, host->rest_until_ms - now_ms)}
                : (HostLoad){0};
}
