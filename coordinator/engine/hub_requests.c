#include "coordinator/engine/hub_requests.h"

#include "common/base/log.h"
#include "common/base/redact.h"
#include "common/base/revision.h"
#include "common/json/json.h"
#include "common/net/url.h"
#include "common/text/text.h"
#include "coordinator/config/websub_key.h"
#include "coordinator/schedule/timing.h"

#include <stdlib.h>

#define MAX_BACKOFF_MS (6 * HOUR_MS)
#define MAX_LEASE_MS (30 * DAY_MS)
enum {
    TIMEOUT_MS = 15000,
    DEADLINE_MS = 5 * TIMEOUT_MS, /* with redirects */
    NO_ROOM_RETRY_MS = 100,
    SLICE = 200,
    MAX_ERROR_BYTES = 400,
    TELLING_DIGITS = 16,
};

struct HubRequests {
    Events *events;
    Meters *meters;
    Fleet *fleet;
    Hosts hosts;
    Sha256 key;
    bool has_key;
    Heap timers;
    size_t out;
    int64_t paused_until_ms;
};

HubRequests *hub_requests_new(Events *events, Meters *meters, Fleet *fleet, const Config *config) {
    HubRequests *requests = mem_alloc(sizeof *requests);
    *requests = (HubRequests){events, meters, fleet, .hosts.config = config};
    return requests;
}

void hub_requests_destroy(HubRequests **requests) {
    CHECK((*requests)->out == 0);
    hosts_free(&(*requests)->hosts);
    heap_free(&(*requests)->timers);
    free(*requests);
    *requests = NULL;
}

static Now now_of(const HubRequests *requests) {
    return events_last_time(requests->events);
}

void hub_requests_configure(HubRequests *requests, const Config *config) {
    hosts_configure(&requests->hosts, config, now_of(requests).mono_ms);
}

void hub_requests_set_key(HubRequests *requests, const Sha256 *key) {
    requests->has_key = key != NULL;
    requests->key = key ? *key : (Sha256){0};
}

const Sha256 *hub_requests_key(const HubRequests *requests) {
    return requests->has_key ? &requests->key : NULL;
}

static const WorkflowSpec *spec_of(const Callback *callback) {
    return callback->users->workflow->spec;
}

int64_t hub_requests_gap_ms(const Callback *callback) {
    const int64_t every_ms = spec_of(callback)->trigger->every_ms;
    return every_ms < MINUTE_MS ? every_ms : MINUTE_MS;
}

static void set_timer(Callback *callback, int64_t wait_ms) {
    HubRequests *requests = callback->requests;
    if (*callback->hub)
        heap_set(&requests->timers, &callback->ask_timer,
                 now_of(requests).mono_ms + (wait_ms < MAX_LEASE_MS ? wait_ms : MAX_LEASE_MS));
}

static void count(Callback *callback) {
    callback->counted_as = callback_state(callback);
    callback->requests->meters->websub.callbacks[callback->counted_as]++;
}

static void uncount(const Callback *callback) {
    callback->requests->meters->websub.callbacks[callback->counted_as]--;
}

/* Every change to a callback ends here. A request that is out goes on. */
static void ask_after(Callback *callback, int64_t wait_ms) {
    HubRequests *requests = callback->requests;
    if (!callback->job.worker)
        hosts_leave(&requests->hosts, &callback->turn, now_of(requests).mono_ms);
    callback->ask_ms = now_of(requests).wall_ms + wait_ms;
    callback->wait_ms = wait_ms;
    set_timer(callback, wait_ms);
    uncount(callback);
    count(callback);
    callback_save(event_store(requests->events), callback);
}

void hub_requests_add(HubRequests *requests, Callback *callback) {
    callback->requests = requests;
    count(callback);
    /* A clock that has gone back does not make the wait longer. */
    const int64_t left_ms = callback->ask_ms - now_of(requests).wall_ms;
    set_timer(callback, int64_max(0, int64_min(left_ms, callback->wait_ms)));
}

static void recall(Callback *callback) {
    HubRequests *requests = callback->requests;
    requests->out -= callback->job.worker != NULL;
    fleet_cancel(requests->fleet, &callback->job);
    hosts_leave(&requests->hosts, &callback->turn, now_of(requests).mono_ms);
}

void hub_requests_remove(Callback *callback) {
    recall(callback);
    heap_remove(&callback->requests->timers, &callback->ask_timer);
    uncount(callback);
}

static Str address_of(const Callback *callback, Arena *arena) {
    const HubRequests *requests = callback->requests;
    Str base = str_of(requests->hosts.config->public_url);
    while (base.len > 0 && base.data[base.len - 1] == '/')
        base.len--;
    return arena_printf(arena, "%.*s/websub/%s", STR_ARG(base),
                        callback_token(callback, &requests->key, arena).data);
}

static uint64_t hash_address(const Callback *callback) {
    CLEANUP(arena_free) Arena arena = {0};
    const Sha256 hash = hash_sha256(address_of(callback, &arena));
    return callback->requests->has_key ? hash_short(&hash) : 0;
}

void hub_requests_check_address(Callback *callback) {
    if (!*callback->hub || callback->address_hash == hash_address(callback))
        return;
    recall(callback);
    callback->address_hash = hash_address(callback);
    callback->lease_ends_ms = 0;
    callback->asked = false;
    ask_after(callback, 0);
}

/* A hub may quote what it was sent, in whole or cut short. */
static bool quotes_secret(const Callback *callback, Str text, Arena *arena) {
    const Str token = callback_token(callback, &callback->requests->key, arena);
    const Str secret = callback_secret(callback, &callback->requests->key, arena);
    return str_contains(text, (Str){token.data, TELLING_DIGITS}) ||
           str_contains(text, (Str){secret.data, TELLING_DIGITS});
}

static void note_failure(Callback *callback, Str why) {
    CLEANUP(arena_free) Arena arena = {0};
    CLEANUP(buf_free) Buf text = {0};
    text_add_printable(&text, text_cut_bytes(redact_copy(&arena, why), MAX_ERROR_BYTES));
    why = quotes_secret(callback, why, &arena) ? STR("the hub refused, and quoted the request")
                                               : buf_str(&text);
    if (!callback->error || !str_is(why, callback->error))
        log_warn(spec_of(callback)->name, "WebSub failed, and polling goes on: %.*s", STR_ARG(why));
    free(callback->error);
    callback->error = str_dup(why);
    callback->failures++;
    callback->asked = false;
    callback->requests->meters->websub.failures++;
}

static int64_t backoff_ms(const Callback *callback, uint32_t failures) {
    return timing_backoff(hub_requests_gap_ms(callback), MAX_BACKOFF_MS, failures,
                          hash_mix(callback->nonce, failures));
}

static void fail(Callback *callback, Str why, int64_t asked_ms) {
    note_failure(callback, why);
    const int64_t wait_ms = backoff_ms(callback, callback->failures);
    ask_after(callback, asked_ms < wait_ms ? wait_ms : asked_ms < DAY_MS ? asked_ms : DAY_MS);
}

/* A hub may verify, or deny, before it answers. */
static void end_request(Callback *callback, const Outcome *outcome) {
    HubRequests *requests = callback->requests;
    const int64_t rest_ms = outcome->retry_after_ms > 0 && outcome->retry_after_ms < MINUTE_MS
                                ? outcome->retry_after_ms
                                : MINUTE_MS;
    hosts_note_answer(&callback->turn,
                      &(HostAnswer){.source = (uint32_t)callback->key,
                                    .standing = STANDING_ORDINARY,
                                    .ok = outcome->ok,
                                    .rest_ms = outcome->rate_limited ? rest_ms : 0},
                      now_of(requests).mono_ms);
    hosts_leave(&requests->hosts, &callback->turn, now_of(requests).mono_ms);
    requests->out--;
    if (outcome->ok || !callback->asked || !callback->users)
        return;
    CLEANUP(buf_free) Buf why = {0};
    buf_printf(&why, "%.*s%s%.*s", STR_ARG(outcome->error), outcome->hint.len ? ". " : "",
               STR_ARG(outcome->hint));
    fail(callback, buf_str(&why), outcome->retry_after_ms);
}

static void on_outcome(FleetJob *job, const Message *message, Now now) {
    (void)now;
    end_request(CONTAINER_OF(job, Callback, job), &message->outcome);
}

static void on_lost(FleetJob *job, Loss loss, Now now) {
    (void)loss, (void)now;
    end_request(CONTAINER_OF(job, Callback, job),
                &(Outcome){.error = STR("the worker did not finish the request to the hub"),
                           .hint = STR("")});
}

/* Of the source's options only the proxy goes along, as there may be no other way out. */
static Str write_action(const Callback *callback, Arena *arena) {
    CLEANUP(buf_free) Buf form = {0};
    buf_add_text(&form, "hub.mode=subscribe&hub.topic=");
    text_add_percent(&form, str_of(callback->topic), "");
    buf_add_text(&form, "&hub.callback=");
    text_add_percent(&form, address_of(callback, arena), "");
    buf_printf(&form, "&hub.secret=%s",
               callback_secret(callback, &callback->requests->key, arena).data);
    Value *action = value_map(arena);
    value_set_text(arena, action, "kind", "websub");
    value_set_text(arena, action, "url", callback->hub);
    value_set_text(arena, action, "body", form.data);
    value_set_int(arena, action, "timeout", TIMEOUT_MS);
    value_set_text(arena, action, "proxy", websub_proxy(spec_of(callback)));
    value_set(arena, action, "untrusted", value_bool(true));
    value_set_text(arena, action, "url_is", "a request to a feed's hub");
    return json_text(arena, action);
}

/* The hub has until the next attempt is due to verify this one. */
static void send_request(Callback *callback, Worker *worker, JobNeeds needs) {
    static const JobType type = {on_outcome, on_lost, MESSAGE_OUTCOME};
    HubRequests *requests = callback->requests;
    CLEANUP(arena_free) Arena arena = {0};
    callback->job = (FleetJob){.type = &type, .budget = needs.budget, .standing = needs.standing};
    fleet_start(requests->fleet, &callback->job, worker,
                &(Message){.kind = MESSAGE_ACTION, .text = write_action(callback, &arena)});
    fleet_set_deadline(requests->fleet, &callback->job, now_of(requests).mono_ms + DEADLINE_MS);
    requests->out++;
    callback->asked = true;
    callback->address_hash = hash_address(callback);
    ask_after(callback, backoff_ms(callback, callback->failures + 1));
}

static void use_slot(HubRequests *requests, Callback *callback) {
    CLEANUP(arena_free) Arena arena = {0};
    const JobNeeds needs = {.home = SIZE_MAX,
                            .revision = REVISION_0_2,
                            .budget = BUDGET_STEPS,
                            .standing = STANDING_STALLED,
                            .pool = spec_of(callback)->trigger->pool};
    if (fleet_has_share(requests->fleet, needs, requests->out)) {
        send_request(callback, fleet_pick(requests->fleet, needs), needs);
        return;
    }
    hosts_withdraw(&requests->hosts, &callback->turn, now_of(requests).mono_ms);
    const Stranded why = fleet_why_stranded(requests->fleet, needs);
    if (why) {
        fail(callback, str_of(fleet_stranded_text(why, &needs.pool, &arena)), 0);
        return;
    }
    requests->paused_until_ms = now_of(requests).mono_ms + NO_ROOM_RETRY_MS;
    set_timer(callback, 0);
}

static void queue_up(HubRequests *requests, Callback *callback) {
    CLEANUP(arena_free) Arena arena = {0};
    if (callback->job.worker) {
        set_timer(callback, SECOND_MS);
        return;
    }
    if (!requests->has_key) {
        fail(callback, STR("there is no key to sign with: set settings.store_key"), 0);
        return;
    }
    if (callback->asked) {
        note_failure(callback, STR("the hub did not verify the request; it must be able to reach "
                                   "settings.public_url"));
        ask_after(callback, 0);
        return;
    }
    const Str hub = str_of(callback->hub);
    const UrlParts parts = url_split(hub);
    const Str host = arena_printf(&arena, "%s%.*s", url_host(callback->hub, &arena).data,
                                  (int)(parts.path - parts.port), hub.data + parts.port);
    hosts_join(&requests->hosts, &callback->turn, (HostName){host, 0},
               callback->failures ? STANDING_STALLED : STANDING_ORDINARY, false,
               now_of(requests).mono_ms);
}

/* Those that have not failed go first. */
int64_t hub_requests_tick(HubRequests *requests) {
    const int64_t now_ms = now_of(requests).mono_ms;
    for (int i = 0; i < SLICE; i++) {
        HeapNode *timer = heap_first(&requests->timers);
        const int64_t ordinary_ms = hosts_next_ms(&requests->hosts, STANDING_ORDINARY);
        const int64_t turn_ms =
            int64_min(ordinary_ms, hosts_next_ms(&requests->hosts, STANDING_STALLED));
        const int64_t start_ms = int64_max(turn_ms, requests->paused_until_ms);
        if (timer && timer->at <= now_ms) {
            heap_remove(&requests->timers, timer);
            queue_up(requests, CONTAINER_OF(timer, Callback, ask_timer));
        } else if (start_ms <= now_ms) {
            HostTurn *turn =
                hosts_admit(&requests->hosts,
                            ordinary_ms <= now_ms ? STANDING_ORDINARY : STANDING_STALLED, now_ms);
            use_slot(requests, CONTAINER_OF(turn, Callback, turn));
        } else {
            return int64_min(heap_first_at(&requests->timers), start_ms);
        }
    }
    return now_ms;
}

/* It is renewed after about four fifths of the lease, which leaves time for retries. */
static void take_lease(Callback *callback, uint64_t lease_s) {
    const Now now = now_of(callback->requests);
    const int64_t lease_ms =
        lease_s < MAX_LEASE_MS / SECOND_MS ? (int64_t)lease_s * SECOND_MS : MAX_LEASE_MS;
    const int64_t renew_ms =
        lease_ms * 4 / 5 - (int64_t)(callback->nonce % (uint64_t)(lease_ms / 10 + 1));
    if (callback_state(callback) != CALLBACK_ACTIVE)
        log_info(spec_of(callback)->name, "its WebSub hub will push");
    free(callback->error);
    callback->error = NULL;
    callback->failures = 0;
    callback->asked = false;
    callback->lease_ends_ms = now.wall_ms + lease_ms;
    callback->echoes_until_ms = now.mono_ms + MINUTE_MS;
    const int64_t gap_ms = hub_requests_gap_ms(callback);
    ask_after(callback, renew_ms > gap_ms ? renew_ms : gap_ms);
}

static void take_denial(Callback *callback, Str reason) {
    CLEANUP(arena_free) Arena arena = {0};
    callback->lease_ends_ms = callback->echoes_until_ms = 0;
    fail(callback,
         arena_printf(&arena, "the hub denied the request%s%.*s", reason.len ? ": " : "",
                      STR_ARG(reason)),
         DAY_MS);
}

/* A hub that missed the echo may ask for it again. Repeats change nothing, so they cost no write.
 */
bool hub_requests_hear(Callback *callback, const HubIntent *intent) {
    if (!*callback->hub || !str_is(intent->topic, callback->topic))
        return false;
    if (str_is(intent->mode, "denied")) {
        if (callback->asked || callback->lease_ends_ms)
            take_denial(callback, intent->reason);
        return true;
    }
    if (!str_is(intent->mode, "subscribe"))
        return false;
    if (callback->asked)
        take_lease(callback, intent->lease_s);
    return now_of(callback->requests).mono_ms < callback->echoes_until_ms;
}
