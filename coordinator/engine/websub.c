#include "coordinator/engine/websub.h"

#include "common/base/log.h"
#include "common/base/redact.h"
#include "common/base/revision.h"
#include "common/net/url.h"
#include "common/text/text.h"
#include "coordinator/config/websub_key.h"
#include "coordinator/engine/hub_requests.h"
#include "coordinator/store/record.h"

#include <stdlib.h>
#include <utlist.h>

enum { MAX_LINK_BYTES = 2 * KIB, PUSH_BURST = 5 };

struct Websub {
    Events *events;
    Meters *meters;
    Tasks *tasks;
    const Config *config;
    HubRequests *requests;
    uint64_t random;
    Callback *by_key;
    Heap polls; /* of callbacks that were pushed to, or may have no user */
};

static Callback *find(const Websub *websub, uint64_t key) {
    Callback *callback = NULL;
    HASH_FIND(hh, websub->by_key, &key, sizeof key, callback);
    return callback;
}

static void add(Websub *websub, Callback *callback) {
    HASH_ADD(hh, websub->by_key, key, sizeof callback->key, callback);
    hub_requests_add(websub->requests, callback);
}

static void join(Websub *websub, Callback *callback, Workflow *workflow) {
    if (!callback->users)
        heap_remove(&websub->polls, &callback->poll_timer);
    CallbackUser *user = workflow->callback_user = mem_alloc(sizeof *user);
    *user = (CallbackUser){.callback = callback, .workflow = workflow};
    DL_APPEND(callback->users, user);
}

/* A rename removes a workflow and then adds one, so the callback lasts until the next tick. */
void websub_unbind(Websub *websub, Workflow *workflow) {
    CallbackUser *user = workflow->callback_user;
    if (!user)
        return;
    Callback *callback = user->callback;
    DL_DELETE(callback->users, user);
    free(user);
    workflow->callback_user = NULL;
    if (!callback->users)
        heap_set(&websub->polls, &callback->poll_timer, INT64_MIN);
}

static void drop(Websub *websub, Callback *callback) {
    while (callback->users)
        websub_unbind(websub, callback->users->workflow);
    hub_requests_remove(callback);
    heap_remove(&websub->polls, &callback->poll_timer);
    HASH_DEL(websub->by_key, callback);
    callback_destroy(&callback);
}

/* The hub learns of it by the 410 that its next push gets. */
static void end(Websub *websub, Callback *callback) {
    callback_delete(event_store(websub->events), callback);
    drop(websub, callback);
}

static bool load(void *context, Str key, Str value) {
    Websub *websub = context;
    Callback *callback = callback_decode(event_store(websub->events), key, value);
    if (callback) {
        add(websub, callback);
        heap_set(&websub->polls, &callback->poll_timer, INT64_MIN);
    }
    return true;
}

Websub *websub_new(Events *events, Meters *meters, Fleet *fleet, Tasks *tasks, const Config *config,
                   uint64_t seed) {
    Websub *websub = mem_alloc(sizeof *websub);
    *websub = (Websub){
        events,        meters, tasks, config, hub_requests_new(events, meters, fleet, config),
        .random = seed};
    const Key prefix = key_of(TABLE_CALLBACK);
    store_scan(event_store(events), key_str(&prefix), STR(""), load, websub);
    return websub;
}

void websub_destroy(Websub **websub) {
    Websub *self = *websub;
    Callback *callback, *next;
    HASH_ITER(hh, self->by_key, callback, next) {
        drop(self, callback);
    }
    hub_requests_destroy(&self->requests);
    heap_free(&self->polls);
    free(self);
    *websub = NULL;
}

void websub_configure(Websub *websub, const Config *config) {
    websub->config = config;
    hub_requests_configure(websub->requests, config);
}

void websub_set_key(Websub *websub, const Sha256 *key) {
    hub_requests_set_key(websub->requests, key);
    for (Callback *callback = websub->by_key; callback; callback = callback->hh.next)
        if (callback->users)
            hub_requests_check_address(callback);
}

static void set_names_no_hub(Websub *websub, Workflow *workflow, bool names_no_hub) {
    if (workflow->websub.names_no_hub != names_no_hub)
        event_save(websub->events, workflow);
    workflow->websub.names_no_hub = names_no_hub;
}

void websub_bind(Websub *websub, Workflow *workflow) {
    const uint64_t key = websub->config->public_url ? websub_key(workflow->spec) : 0;
    workflow->websub.wanted = key != 0;
    if (workflow->callback_user && workflow->callback_user->callback->key == key)
        return;
    websub_unbind(websub, workflow);
    Callback *callback = find(websub, key);
    if (callback)
        join(websub, callback, workflow);
    if (callback || !key)
        set_names_no_hub(websub, workflow, false);
}

/* A feed that has not been looked at is read once in full, or a quiet one would never be. */
bool websub_prepare_poll(const Workflow *workflow, const Worker *worker, Poll *poll) {
    if (!workflow->websub.wanted || worker->revision < REVISION_0_2 || poll->resume.len > 0)
        return false;
    poll->flags |= POLL_FIND_HUB;
    if (!workflow->callback_user && !workflow->websub.names_no_hub) {
        poll->etag = poll->last_modified = STR("");
        poll->body_hash = 0;
    }
    return true;
}

static bool is_usable(Str link) {
    CLEANUP(arena_free) Arena arena = {0};
    if (link.len > MAX_LINK_BYTES || memchr(link.data, '\0', link.len) || !text_is_utf8(link))
        return false;
    const Str origin = url_origin(arena_copy(&arena, link).data, &arena);
    return (str_starts_with(origin, STR("http://")) || str_starts_with(origin, STR("https://"))) &&
           str_equal(redact_copy(&arena, link), link);
}

static const char *fault_of_links(Str hub, Str topic) {
    if (topic.len == 0)
        return "the feed names a hub, but has no `self` link to ask it for";
    return is_usable(hub) && is_usable(topic)
               ? NULL
               : "the feed's hub or `self` link is no http or https URL, or holds a secret";
}

/* A feed whose links keep changing is asked for no more often than one that fails. */
static void begin(Websub *websub, Workflow *workflow, Str hub, Str topic) {
    const char *fault = fault_of_links(hub, topic);
    const uint64_t key = websub_key(workflow->spec);
    if (!key)
        return;
    Callback *callback = mem_alloc(sizeof *callback), *former = find(websub, key);
    *callback = (Callback){.key = key,
                           .nonce = hash_next_random(&websub->random),
                           .hub = str_dup(fault ? STR("") : hub),
                           .topic = str_dup(fault ? STR("") : topic),
                           .error = fault ? str_dup(str_of(fault)) : NULL};
    if (former && former->users) {
        callback->wait_ms = hub_requests_gap_ms(former);
        callback->ask_ms = event_now(websub->events).wall_ms + callback->wait_ms;
    }
    while (former && former->users) {
        Workflow *other = former->users->workflow;
        websub_unbind(websub, other);
        join(websub, callback, other);
    }
    if (former) {
        callback->paced_until_ms = former->paced_until_ms;
        drop(websub, former);
    }
    if (fault)
        log_warn(workflow->spec->name, "WebSub is not used: %s", fault);
    add(websub, callback);
    if (!workflow->callback_user)
        join(websub, callback, workflow);
    callback_save(event_store(websub->events), callback);
}

static bool is_for(const Callback *callback, Str hub, Str topic) {
    return *callback->hub ? str_is(hub, callback->hub) && str_is(topic, callback->topic)
                          : fault_of_links(hub, topic) != NULL;
}

void websub_note_links(Websub *websub, Workflow *workflow, Str hub, Str topic) {
    if (!workflow->websub.wanted)
        return;
    set_names_no_hub(websub, workflow, hub.len == 0);
    if (hub.len > 0 && !workflow->callback_user)
        websub_bind(websub, workflow);
    Callback *callback = workflow->callback_user ? workflow->callback_user->callback : NULL;
    if (hub.len == 0 && callback)
        end(websub, callback);
    else if (hub.len > 0 && !(callback && is_for(callback, hub, topic)))
        begin(websub, workflow, hub, topic);
}

/* Pushes bring PUSH_BURST polls at once, and then one in each min_every of the host: at 30s, pushes
 * that never stop get five polls now, and the sixth in 30s. */
static void poll_users(Websub *websub, Callback *callback) {
    const int64_t now_ms = event_now(websub->events).mono_ms;
    const int64_t gap_ms = config_min_every_ms(websub->config, callback->users->workflow->spec);
    const int64_t free_ms = callback->paced_until_ms - (PUSH_BURST - 1) * gap_ms;
    if (free_ms > now_ms) {
        heap_set(&websub->polls, &callback->poll_timer, free_ms);
        return;
    }
    heap_remove(&websub->polls, &callback->poll_timer);
    bool adds_a_poll = false;
    for (const CallbackUser *user = callback->users; user; user = user->next)
        adds_a_poll |= tasks_hasten(websub->tasks, user->workflow);
    if (adds_a_poll)
        callback->paced_until_ms =
            (callback->paced_until_ms > now_ms ? callback->paced_until_ms : now_ms) + gap_ms;
}

bool websub_is_in_use(const Websub *websub) {
    return websub->by_key != NULL;
}

int64_t websub_tick(Websub *websub) {
    while (heap_first_at(&websub->polls) <= event_now(websub->events).mono_ms) {
        Callback *callback = CONTAINER_OF(heap_first(&websub->polls), Callback, poll_timer);
        if (callback->users)
            poll_users(websub, callback);
        else
            end(websub, callback);
    }
    const int64_t next_ms = hub_requests_tick(websub->requests);
    return int64_min(next_ms, heap_first_at(&websub->polls));
}

static Callback *find_by_token(const Websub *websub, Str token) {
    CLEANUP(arena_free) Arena arena = {0};
    const Sha256 *key = hub_requests_key(websub->requests);
    Callback *callback = key ? find(websub, callback_key_of_token(token)) : NULL;
    return callback && callback->users &&
                   hash_same_secret(token, callback_token(callback, key, &arena))
               ? callback
               : NULL;
}

bool websub_hear_hub(Websub *websub, Str token, const HubIntent *intent) {
    Callback *callback = find_by_token(websub, token);
    const bool agrees = callback && hub_requests_hear(callback, intent);
    if (store_has_writes(event_store(websub->events)))
        store_require_sync(event_store(websub->events));
    return agrees;
}

Str websub_secret(const Websub *websub, Str token, Arena *arena) {
    const Callback *callback = find_by_token(websub, token);
    return callback ? callback_secret(callback, hub_requests_key(websub->requests), arena)
                    : STR("");
}

void websub_take_push(Websub *websub, Str token, bool signed_right) {
    Callback *callback = find_by_token(websub, token);
    websub->meters->websub.pushes[!callback      ? HUB_PUSH_GONE
                                  : signed_right ? HUB_PUSH_ACCEPTED
                                                 : HUB_PUSH_BAD_SIGNATURE]++;
    if (callback && signed_right) {
        callback->pushes++;
        poll_users(websub, callback);
    } else if (callback && callback->bad_signatures++ == 0) {
        log_warn(callback->users->workflow->spec->name,
                 "a WebSub push with a bad signature was ignored; more are only counted");
    }
}

static const Value *shown_url(const char *url, Arena *arena) {
    CLEANUP(buf_free) Buf shown = {0};
    redact_url(&shown, str_of(url));
    return *url ? value_string(arena, buf_str(&shown)) : NULL;
}

void websub_describe(const Workflow *workflow, Value *map, Arena *arena, Now now) {
    const Callback *callback = workflow->callback_user ? workflow->callback_user->callback : NULL;
    Value *shown = callback ? value_map(arena) : NULL;
    value_set(arena, map, "websub", shown);
    if (!callback)
        return;
    value_set_text(arena, shown, "state", callback_state_name(callback_state(callback)));
    value_set(arena, shown, "hub", shown_url(callback->hub, arena));
    value_set_time(arena, shown, "lease_ends",
                   callback->lease_ends_ms > now.wall_ms ? callback->lease_ends_ms : NO_DATE);
    value_set_time(arena, shown, "next_request",
                   !*callback->hub                  ? NO_DATE
                   : callback->ask_ms > now.wall_ms ? callback->ask_ms
                                                    : now.wall_ms);
    value_set_int(arena, shown, "failures", callback->failures);
    value_set_text(arena, shown, "error", callback->error);
    value_set_int(arena, shown, "pushes", (int64_t)callback->pushes);
    value_set_int(arena, shown, "bad_signatures", (int64_t)callback->bad_signatures);
    if (callback->error)
        value_push(arena, (Value *)value_get(map, "warnings"),
                   value_string(arena, arena_printf(arena, "WebSub: %s", callback->error)));
}
