#include "coordinator/api/passing.h"

#include "common/base/timer.h"
#include "common/json/json.h"
#include "common/net/ip.h"
#include "coordinator/api/access.h"
#include "coordinator/api/http/relay.h"
#include "coordinator/api/routes.h"
#include "coordinator/api/state.h"

#include <stdlib.h>
#include <strings.h>
#include <utlist.h>

/* A request that has been passed is never passed again. A node that does not lead refuses it, with
 * the second header to say that nothing was done. The first holds "local" or "exposed", and then
 * the client's address; or "vouch" and the address, to ask only whose token the request has. */
#define PASSED "Picket-Passed"
#define NOT_LEADER "Picket-Not-Leader"
#define FROM_BEYOND_LOOPBACK "exposed"
#define VOUCH "vouch"

enum { LEADER_WAIT_MS = 5000, RETRY_MS = 50, WATCH_MS = 200, VOUCH_MS = 500 };

typedef struct Passing {
    Passings *passings;
    Call *call;
    struct event *timer;
    int64_t give_up_ms;
    Relay *relay;   /* while the request is out, */
    uint64_t epoch; /* to this epoch's leader */
    bool vouching;  /* the route is this node's own, and the leader is asked about the token */
    Error last;     /* what went wrong the time before */
    struct Passing *prev, *next;
} Passing;

struct Passings {
    Relays *relays;
    Passing *all;
};

static const ClusterView *view_of(const Call *call) {
    return call->host->cluster(call->host->context);
}

static bool only_reads(const Call *call) {
    return strcmp(call->method, "GET") == 0;
}

static Call *end_passing(Passing *passing) {
    Call *call = passing->call;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a head with no next is its own prev. */
    DL_DELETE(passing->passings->all, passing);
    relay_destroy(&passing->relay);
    event_free(passing->timer);
    free(passing);
    return call;
}

static void give_up(Passing *passing) {
    const Error why = passing->last;
    call_fail(end_passing(passing), &why);
}

/* A command that the leader may have carried out is not sent to the next one. */
static void lose_relay(Passing *passing, bool sent, const char *why) {
    relay_destroy(&passing->relay);
    if (sent && !only_reads(passing->call)) {
        error_set(&passing->last, ERR_UNAVAILABLE, "It may or may not have been carried out.",
                  "the leader did not answer the request: %s", why);
        give_up(passing);
        return;
    }
    const ClusterNode *leader = cluster_view_leader(view_of(passing->call));
    if (sent && passing->give_up_ms < clock_now().mono_ms && !passing->last.code)
        passing->give_up_ms = clock_now().mono_ms + LEADER_WAIT_MS;
    error_set(&passing->last, ERR_UNAVAILABLE,
              "The nodes must reach each other at the addresses that `picket cluster` shows; see "
              "--advertise.",
              "cannot pass the request to the leader%s%s: %s", leader ? " at " : "",
              leader ? leader->address : "", why);
    timer_start_ms(passing->timer, RETRY_MS);
}

/* call_answer sets these itself. */
static void copy_header(void *call, const char *name, const char *value) {
    if (strcasecmp(name, "WWW-Authenticate") != 0 && strcasecmp(name, "Retry-After") != 0)
        call_set_header(call, name, value);
}

/* This node's files may still have a token that the leader's have lost. */
static void take_vouch(Passing *passing, const RelayAnswer *answer) {
    Call *call = passing->call;
    const bool answered = !answer->failure && !call_is_abandoned(call);
    if (answered && answer->status == STATUS_UNAUTHORIZED) {
        call_answer(call, answer->status, answer->media_type, answer->body);
        end_passing(passing);
        return;
    }
    /* Only the leader has the counts of a prefix. */
    passing->vouching =
        !answered || !value_get_text(json_parse_own(answer->body, &call->arena), "prefix");
    passing->give_up_ms = passing->vouching ? 0 : clock_now().mono_ms + LEADER_WAIT_MS;
    relay_destroy(&passing->relay);
    timer_start_ms(passing->timer, 0);
}

static void on_answer(void *context, const RelayAnswer *answer) {
    Passing *passing = context;
    if (passing->vouching) {
        take_vouch(passing, answer);
    } else if (answer->failure) {
        lose_relay(passing, answer->sent, answer->failure);
    } else if (relay_has_header(passing->relay, NOT_LEADER)) {
        lose_relay(passing, false, "the node there does not lead");
    } else {
        relay_each_header(passing->relay, copy_header, passing->call);
        call_answer(passing->call, answer->status, answer->media_type, answer->body);
        end_passing(passing);
    }
}

static void send_to(Passing *passing, const ClusterNode *leader) {
    Call *call = passing->call;
    const char *kind = passing->vouching     ? VOUCH
                       : call->api->loopback ? "local"
                                             : FROM_BEYOND_LOOPBACK;
    const RelayTarget target = {
        leader->address, leader->pin,
        arena_printf(&call->arena, PASSED ": %s %s", kind, call->address).data};
    passing->epoch = view_of(call)->epoch;
    passing->relay =
        relay_start(passing->passings->relays, call->client, target, on_answer, passing);
    timer_start_ms(passing->timer, passing->vouching ? VOUCH_MS : WATCH_MS);
}

/* A leader that has frozen, or been cut off, closes no connection. */
static void watch_relay(Passing *passing) {
    const ClusterView *view = view_of(passing->call);
    if (view->epoch != passing->epoch)
        lose_relay(passing, true, "another node leads now");
    else if (!view->database_up)
        lose_relay(passing, true, "this node has lost the database");
    else
        timer_start_ms(passing->timer, WATCH_MS);
}

/* Without the database no leader is coming, and this node's own routes say why. */
static bool must_answer(const Call *call) {
    return call_engine_if_up(call) || !view_of(call)->database_up;
}

static bool is_left_to_this_node(const Passing *passing, const ClusterNode *leader, bool late) {
    if (passing->relay)
        return passing->vouching; /* the leader has had its time for that */
    if (must_answer(passing->call))
        return true;
    return passing->vouching ? late || !leader || leader->is_self
                             : late && (!leader || !passing->last.code);
}

static void advance(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    Passing *passing = context;
    Call *call = passing->call;
    const ClusterNode *leader = cluster_view_leader(view_of(call));
    const bool late = clock_now().mono_ms >= passing->give_up_ms;
    if (call_is_abandoned(call))
        call_fail(end_passing(passing), &error_stopping);
    else if (is_left_to_this_node(passing, leader, late))
        routes_dispatch(end_passing(passing));
    else if (passing->relay)
        watch_relay(passing);
    else if (late)
        give_up(passing);
    else if (leader && !leader->is_self)
        send_to(passing, leader);
    else
        timer_start_ms(passing->timer, RETRY_MS);
}

static bool has_path(const Call *call, const char *path) {
    const size_t len = strlen(call->path);
    return str_is((Str){call->path, len - (len > 0 && call->path[len - 1] == '/')}, path);
}

/* Any client can send the header, so the address that it really came from is kept too. */
static void note_client_address(Call *call, const char *from) {
    IpAddress address;
    char text[IP_TEXT_SIZE];
    if (ip_parse(str_trim(str_of(strchrnul(from, ' '))), &address))
        call->address =
            arena_printf(&call->arena, "%s via %s", ip_format(&address, text), call->address).data;
}

/* A leader on loopback may have no token. It must not then be open to all through a follower. */
static void take_passed(Call *call, const char *from) {
    Error err;
    note_client_address(call, from);
    if (str_starts_with(str_of(from), STR(VOUCH))) {
        call->path = "/v1/me";
        call->query = value_map(&call->arena);
    }
    if (!call_engine_if_up(call)) {
        call_set_header(call, NOT_LEADER, "1");
        call_refuse(call, STATUS_UNAVAILABLE, NULL, "this node does not lead");
    } else if (api_check_exposure(!str_starts_with(str_of(from), STR(FROM_BEYOND_LOOPBACK)),
                                  call_config(call), &err) < 0) {
        call_refuse(call, STATUS_FORBIDDEN, "Give every node the same config.",
                    "the leader refuses what is passed to it: %s", err.message);
    } else {
        routes_dispatch(call);
    }
}

void passings_dispatch(Passings *passings, Call *call) {
    const char *from = passings ? call_header(call, PASSED) : NULL;
    const bool is_guarded = has_path(call, "/metrics") || has_path(call, "/v1/cluster");
    const bool own = is_guarded || has_path(call, "/healthz") || has_path(call, "/readyz");
    const bool vouching = is_guarded && access_bearer_token(call).len > 0;
    if (from) {
        take_passed(call, from);
    } else if (!passings || (own && !vouching) || must_answer(call)) {
        routes_dispatch(call);
    } else {
        Passing *passing = mem_alloc(sizeof *passing);
        passing->passings = passings;
        passing->call = call;
        passing->vouching = vouching;
        passing->timer = evtimer_new(call->host->loop, advance, passing);
        passing->give_up_ms = clock_now().mono_ms + LEADER_WAIT_MS;
        DL_APPEND(passings->all, passing);
        advance(-1, 0, passing);
    }
}

bool passings_await_changes(const Passings *passings) {
    for (const Passing *passing = passings ? passings->all : NULL; passing; passing = passing->next)
        if (passing->relay && !only_reads(passing->call))
            return true;
    return false;
}

Passings *passings_new(Api *api) {
    if (!api->host.cluster)
        return NULL;
    Passings *passings = mem_alloc(sizeof *passings);
    *passings = (Passings){.relays = relays_new(api->host.loop)};
    return passings;
}

void passings_destroy(Passings **passings) {
    Passings *self = *passings;
    if (!self)
        return;
    Passing *passing = NULL, *next = NULL;
    DL_FOREACH_SAFE(self->all, passing, next) {
        end_passing(passing);
    }
    relays_destroy(&self->relays);
    free(self);
    *passings = NULL;
}
