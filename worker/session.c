#include "worker/session.h"

#include "common/base/log.h"
#include "common/base/revision.h"
#include "common/base/timer.h"
#include "worker/job/jobs.h"

#include <event2/event.h>
#include <stdlib.h>

enum {
    TICK_MS = 200,
    /* Each is a turn of the loop, and so many take a request from its start to its answer. */
    SERVING_TICKS = 4,
    LEAVING_TICK_MS = 10,
    /* How long an endpoint has to answer before its link is made anew. With one endpoint there is
     * nowhere else to look, so a slow network gets longer. */
    PATIENCE_MS = 900,
    ONLY_ENDPOINT_PATIENCE_MS = 2900,
    /* A leader that is silent for this long has lost its lease. */
    LEADER_SILENCE_MS = 3000,
    /* Asking it again would cost all of PATIENCE_MS, just when another takes over. */
    PASS_OVER_MS = 1500,
    /* A deposed leader lasts for seconds. A lower epoch after this long is another history's, as
     * when a cluster is founded anew. */
    EPOCH_MEMORY_MS = 15000,
    DRAIN_MS = 20000,
    THREAD_STOP_MS = 2000,
};

typedef enum { JOINING, JOINED, LEFT } Phase;

struct Session {
    const SessionOptions *options;
    struct event_base *base;
    struct event *tick;
    Outbox *outbox;
    Jobs *jobs;
    Link *link; /* NULL if it could not be made */
    size_t endpoint;

    Phase phase;
    uint64_t id;
    int64_t heard_ms;       /* from the coordinator; while joining, when this attempt began */
    int64_t speak_ms;       /* when the next HELLO or HEARTBEAT is due */
    int64_t finish_ms;      /* when waiting for jobs stops; NEVER_MS unless the worker is leaving */
    uint64_t epoch;         /* of the last coordinator that it joined, */
    int64_t epoch_ms;       /* and when it last heard from that one */
    size_t silent_endpoint; /* where that was, if it went silent */
    int64_t pass_over_until_ms;
    bool send_failed, trouble_logged, refused;
    bool turned_away; /* while joining: the node there does not lead */
    /* The id of the latest poll: now, and as of each of the last ticks. */
    uint64_t last_poll, polls_at_ticks[SERVING_TICKS + 1];
    Arena batch;
};

static int64_t now_ms(void) {
    return clock_mono_us() / 1000;
}

static bool is_local(const Session *session) {
    return !session->options->key;
}

static bool is_draining(const Session *session) {
    return session->finish_ms != NEVER_MS;
}

static const char *endpoint_of(const Session *session) {
    return session->options->endpoints[session->endpoint];
}

/* Links are made and destroyed only in a tick, never inside one of their own callbacks. */
static void tick_now(Session *session) {
    event_active(session->tick, EV_TIMEOUT, 0);
}

static void send_frame(void *context, Str frame) {
    Session *session = context;
    /* Once a frame is lost, those after it would leave a gap. */
    if (session->send_failed || (session->link && link_send(session->link, frame)))
        return;
    session->send_failed = true;
    if (session->phase == JOINED)
        tick_now(session);
}

static bool expects_more(void *context) {
    const Session *session = context;
    return jobs_expect_answers(session->jobs);
}

static void say(Session *session, Message message) {
    outbox_add(session->outbox, &message);
    outbox_flush(session->outbox);
}

static void start_joining(Session *session) {
    jobs_cancel_all(session->jobs);
    session->phase = JOINING;
    session->turned_away = false;
    session->last_poll = 0;
    memset(session->polls_at_ticks, 0, sizeof session->polls_at_ticks);
    session->id = hash_random() | 1;
    session->heard_ms = session->speak_ms = now_ms();
    outbox_restart(session->outbox, session->id);
    tick_now(session);
}

static void leave(Session *session) {
    if (session->phase == JOINED)
        say(session, (Message){.kind = MESSAGE_BYE});
    jobs_cancel_all(session->jobs);
    session->phase = LEFT;
    session->finish_ms = now_ms() + THREAD_STOP_MS;
    tick_now(session);
}

static void lose_coordinator(Session *session, const char *why) {
    if (!is_local(session))
        log_warn(NULL, "lost the coordinator at %s: %s", endpoint_of(session), why);
    start_joining(session);
}

static void take_refusal(Session *session, Str why) {
    log_error(NULL, "the coordinator at %s refuses this worker: %.*s", endpoint_of(session),
              STR_ARG(why));
    session->refused = true;
    leave(session);
}

static void log_trouble_once(Session *session, const char *trouble) {
    if (!session->trouble_logged)
        log_warn(NULL, "cannot join %s, still trying: %s", endpoint_of(session), trouble);
    session->trouble_logged = true;
}

static void take_welcome(Session *session, uint64_t epoch) {
    if (epoch && epoch < session->epoch && now_ms() - session->epoch_ms < EPOCH_MEMORY_MS) {
        log_trouble_once(session, "it has been deposed, as a later leader is known");
        say(session, (Message){.kind = MESSAGE_BYE});
        session->turned_away = true;
        return;
    }
    session->epoch = epoch;
    session->phase = JOINED;
    session->send_failed = session->trouble_logged = false;
    if (!is_local(session))
        log_info(NULL, "joined %s as %s", endpoint_of(session), session->options->name);
}

static void take_message(Session *session, const Message *message) {
    if (message->kind == MESSAGE_REFUSE) {
        take_refusal(session, message->text);
    } else if (session->phase == JOINING) {
        if (message->kind == MESSAGE_WELCOME)
            take_welcome(session, message->epoch);
        else if (message->kind == MESSAGE_UNKNOWN)
            session->turned_away = true;
    } else if (message->kind == MESSAGE_UNKNOWN) {
        lose_coordinator(session, "it no longer knows this worker");
    } else if (message->kind == MESSAGE_BYE) {
        lose_coordinator(session, "it said goodbye");
    } else {
        if (message->kind == MESSAGE_POLL)
            session->last_poll = message->job;
        jobs_receive(session->jobs, message);
    }
}

static bool concerns(const Session *session, const Batch *batch) {
    return batch->session == session->id && session->phase != LEFT;
}

static void on_frame(void *context, Str frame) {
    Session *session = context;
    Batch batch = {0};
    Error err;
    arena_reset(&session->batch);
    const int result = message_read(frame, &session->batch, &batch, &err);
    if (result == ERR_CONFLICT && concerns(session, &batch))
        take_refusal(session, str_of(err.message));
    else if (result < 0)
        log_failure(LOG_LEVEL_WARN, NULL, "cannot read a message from the coordinator", &err);
    for (size_t i = 0; result == 0 && i < batch.count && concerns(session, &batch); i++)
        take_message(session, &batch.messages[i]);
    if (session->phase == JOINED && concerns(session, &batch))
        session->heard_ms = session->epoch_ms = now_ms();
}

static int open_link(Session *session, Error *err) {
    link_destroy(&session->link);
    return link_new(session->base, endpoint_of(session), session->options->key, on_frame, session,
                    &session->link, err);
}

static void try_next_endpoint(Session *session) {
    const size_t count = session->options->endpoint_count;
    session->endpoint = (session->endpoint + 1) % count;
    if (session->endpoint == session->silent_endpoint && now_ms() < session->pass_over_until_ms)
        session->endpoint = (session->endpoint + 1) % count;
    Error err;
    if (open_link(session, &err) < 0)
        log_trouble_once(session, err.message);
    start_joining(session);
}

static bool is_dead_node(const Session *session) {
    return session->epoch && session->options->endpoint_count > 1 && session->link &&
           link_trouble(session->link);
}

static void tick_joining(Session *session, int64_t now) {
    const SessionOptions *options = session->options;
    if (is_draining(session)) {
        leave(session);
    } else if (session->turned_away) {
        /* Even one remote endpoint may be a balancer, behind which a new link finds the leader. */
        if (!is_local(session) && options->endpoint_count == 1)
            log_trouble_once(session, "that node of the cluster does not lead; list all in --join");
        if (is_local(session))
            start_joining(session);
        else
            try_next_endpoint(session);
    } else if (is_dead_node(session) ||
               now - session->heard_ms >
                   (options->endpoint_count > 1 ? PATIENCE_MS : ONLY_ENDPOINT_PATIENCE_MS)) {
        const char *trouble = session->link ? link_trouble(session->link) : NULL;
        log_trouble_once(session, trouble ? trouble : "no answer");
        try_next_endpoint(session);
    } else if (now >= session->speak_ms) {
        const Hello hello = {.name = str_of(options->name),
                             .version = STR(PICKET_VERSION),
                             .allow_exec = options->allow_exec,
                             .allow_browser = options->allow_browser,
                             .capacity = options->capacity,
                             .revision = REVISION_LATEST};
        session->send_failed = false;
        say(session, (Message){.kind = MESSAGE_HELLO, .hello = hello});
        session->speak_ms = now + HEARTBEAT_MS;
    }
}

/* A heartbeat names the last poll that has had its chance here, so that the coordinator does not
 * blame a source for this worker's own delay. News of that goes out at once. */
static void beat(Session *session, int64_t now) {
    uint64_t *polls = session->polls_at_ticks;
    const uint64_t told = polls[SERVING_TICKS];
    memmove(polls + 1, polls, SERVING_TICKS * sizeof *polls);
    polls[0] = session->last_poll;
    const bool is_due = now >= session->speak_ms;
    if (is_due) {
        session->speak_ms = now + HEARTBEAT_MS - TICK_MS / 2;
        jobs_tick(session->jobs);
    }
    if (is_due || (polls[SERVING_TICKS] != told && !jobs_idle(session->jobs)))
        say(session, (Message){.kind = MESSAGE_HEARTBEAT, .job = polls[SERVING_TICKS]});
}

static void tick_joined(Session *session, int64_t now) {
    const bool is_down = session->send_failed || link_trouble(session->link);
    const int64_t silence_ms =
        session->epoch && !is_local(session) ? LEADER_SILENCE_MS : SILENCE_MS;
    if (is_down || now - session->heard_ms > silence_ms) {
        lose_coordinator(session, is_down ? "the connection is down" : "it has gone silent");
        session->silent_endpoint = session->endpoint;
        session->pass_over_until_ms = session->epoch && !is_down ? now + PASS_OVER_MS : 0;
        try_next_endpoint(session);
    } else if (is_draining(session) && (jobs_idle(session->jobs) || now >= session->finish_ms)) {
        leave(session);
    } else {
        beat(session, now);
    }
}

static void on_tick(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    Session *session = context;
    const int64_t now = now_ms();
    const int64_t wait_ms = is_draining(session) ? LEAVING_TICK_MS : TICK_MS;
    timer_start_ms(session->tick, wait_ms);

    if (session->phase == JOINING)
        tick_joining(session, now);
    else if (session->phase == JOINED)
        tick_joined(session, now);
    else if (jobs_idle(session->jobs) || now >= session->finish_ms)
        event_base_loopbreak(session->base);
}

int session_new(struct event_base *base, const SessionOptions *options, Session **out, Error *err) {
    Session *session = mem_alloc(sizeof *session);
    session->options = options;
    session->base = base;
    session->finish_ms = NEVER_MS;
    session->tick = evtimer_new(base, on_tick, session);
    session->outbox = outbox_new(base, (OutboxHandler){send_frame, expects_more, session});
    session->jobs = jobs_new(base, session->outbox, options->allow_exec, options->allow_browser);
    if (open_link(session, err) < 0) {
        session_destroy(&session);
        return err->code;
    }
    start_joining(session);
    *out = session;
    return 0;
}

void session_drain(Session *session) {
    if (is_draining(session))
        return;
    session->finish_ms = now_ms() + DRAIN_MS;
    if (session->phase == JOINED)
        say(session, (Message){.kind = MESSAGE_DRAIN});
    jobs_drain(session->jobs);
    tick_now(session);
}

bool session_was_refused(const Session *session) {
    return session->refused;
}

bool session_destroy(Session **session) {
    Session *self = *session;
    link_destroy(&self->link);
    if (!jobs_idle(self->jobs))
        return false;
    jobs_destroy(&self->jobs);
    outbox_destroy(&self->outbox);
    event_free(self->tick);
    arena_free(&self->batch);
    free(self);
    *session = NULL;
    return true;
}
