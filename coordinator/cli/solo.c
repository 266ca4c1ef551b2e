#include "coordinator/cli/solo.h"

#include "common/base/redact.h"
#include "common/base/revision.h"
#include "common/base/timer.h"
#include "coordinator/fleet/policy.h"
#include "coordinator/server/spawn.h"
#include "proto/wire/transport.h"

#include <event2/event.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

enum { CHECK_MS = 250, STOP_GRACE_MS = 3000 };

typedef struct {
    uint64_t id;
    SoloChunkFn *on_chunk;
    void *context;
    Arena *arena;
    Message answer;
    bool done;
} SoloJob;

struct Solo {
    struct event_base *base;
    struct event *check;
    Hub *hub;
    pid_t pid;
    Buf policy, address;
    uint64_t session, last_job;
    SoloJob *job;
    const char *failure;
};

static void send_message(Solo *solo, Message message) {
    CLEANUP(buf_free) Buf frame = {0};
    message_write(&frame, solo->session, &message);
    hub_send(solo->hub, buf_str(&solo->address), buf_str(&frame));
}

static void welcome(Solo *solo, const Peer *peer, uint64_t session) {
    if (solo->job && session != solo->session)
        solo->failure = "the worker dropped the job";
    solo->session = session;
    buf_clear(&solo->address);
    buf_add_str(&solo->address, peer->address);
    send_message(solo, (Message){.kind = MESSAGE_WELCOME});
    send_message(solo, (Message){.kind = MESSAGE_POLICY, .text = buf_str(&solo->policy)});
}

static void keep_answer(SoloJob *job, const Message *message) {
    job->answer = *message;
    job->done = true;
    End *end = &job->answer.end;
    Outcome *outcome = &job->answer.outcome;
    Str *const of_end[] = {&end->etag, &end->last_modified, &end->cursor, &end->resume,
                           &end->feed, &end->warning,       &end->error,  &end->hint};
    Str *const of_outcome[] = {&outcome->result, &outcome->error, &outcome->hint};
    const bool is_end = message->kind == MESSAGE_END;
    Str *const *texts = is_end ? of_end : of_outcome;
    for (size_t i = 0; i < (is_end ? COUNT_OF(of_end) : COUNT_OF(of_outcome)); i++)
        *texts[i] = redact_copy(job->arena, *texts[i]);
}

static void on_job_message(Solo *solo, SoloJob *job, const Message *message) {
    if (message->kind == MESSAGE_END || message->kind == MESSAGE_OUTCOME) {
        keep_answer(job, message);
    } else if (message->kind == MESSAGE_PERMIT) {
        send_message(solo, (Message){.kind = MESSAGE_GRANT, .job = job->id});
    } else if (message->kind == MESSAGE_CHUNK && job->on_chunk) {
        job->done = !job->on_chunk(job->context, &message->chunk);
        send_message(
            solo, (Message){.kind = job->done ? MESSAGE_CANCEL : MESSAGE_CREDIT, .job = job->id});
    }
}

static void on_frame(void *context, const Peer *peer, Str frame) {
    Solo *solo = context;
    CLEANUP(arena_free) Arena arena = {0};
    Batch batch;
    Error err;
    if (message_read(frame, &arena, &batch, &err) < 0 || batch.version != PROTOCOL_VERSION) {
        solo->failure = "picket-worker is of another version than picket";
        return;
    }
    for (size_t i = 0; i < batch.count; i++) {
        const Message *message = &batch.messages[i];
        if (message->kind == MESSAGE_HELLO)
            welcome(solo, peer, batch.session);
        else if (solo->job && !solo->job->done && message->job == solo->job->id)
            on_job_message(solo, solo->job, message);
    }
}

void solo_keep_alive(Solo *solo) {
    if (solo->address.len > 0)
        send_message(solo, (Message){.kind = MESSAGE_HEARTBEAT});
}

static void on_check(evutil_socket_t fd, short what, void *context) {
    (void)fd;
    (void)what;
    Solo *solo = context;
    if (solo->pid > 0 && waitpid(solo->pid, NULL, WNOHANG) == solo->pid) {
        solo->pid = 0;
        solo->failure = "the worker crashed";
    }
    solo_keep_alive(solo);
}

static int run_job(Solo *solo, Message request, SoloJob *job, Error *err) {
    while (!solo->failure && solo->address.len == 0)
        event_base_loop(solo->base, EVLOOP_ONCE);
    if (!solo->failure) {
        request.job = job->id = ++solo->last_job;
        solo->job = job;
        send_message(solo, request);
    }
    while (!solo->failure && !job->done)
        event_base_loop(solo->base, EVLOOP_ONCE);
    solo->job = NULL;
    return job->done ? 0 : error_set(err, ERR_UNAVAILABLE, NULL, "%s", solo->failure);
}

int solo_new(Str policy_json, Solo **out, Error *err) {
    Solo *solo = mem_alloc(sizeof *solo);
    solo->base = event_base_new();
    solo->check = event_new(solo->base, -1, EV_PERSIST, on_check, solo);
    timer_start_ms(solo->check, CHECK_MS);
    CLEANUP(arena_free) Arena arena = {0};
    buf_add_str(&solo->policy, policy_for_pool(policy_json, NULL, &arena));
    const HubHandler handler = {.receive = on_frame, .context = solo};
    if (hub_new(solo->base, handler, &solo->hub, err) < 0 ||
        spawn_worker(hub_local_endpoint(solo->hub), "solo", &solo->pid, err) < 0) {
        solo_destroy(&solo);
        return err->code;
    }
    *out = solo;
    return 0;
}

void solo_destroy(Solo **solo) {
    Solo *self = *solo;
    if (!self)
        return;
    if (self->pid > 0) {
        kill(self->pid, SIGTERM);
        spawn_reap(self->pid, STOP_GRACE_MS);
    }
    hub_destroy(&self->hub);
    event_free(self->check);
    event_base_free(self->base);
    buf_free(&self->policy);
    buf_free(&self->address);
    free(self);
    *solo = NULL;
}

int solo_poll(Solo *solo, const Poll *poll, SoloChunkFn *on_chunk, void *context, Arena *arena,
              End *out, Error *err) {
    SoloJob job = {.on_chunk = on_chunk, .context = context, .arena = arena};
    Message request = {.kind = MESSAGE_POLL, .poll = *poll};
    request.poll.revision = request.poll.oldest_revision = REVISION_LATEST;
    if (run_job(solo, request, &job, err) < 0)
        return err->code;
    *out = job.answer.kind == MESSAGE_END ? job.answer.end : (End){.status = END_READ};
    return 0;
}

int solo_act(Solo *solo, Str action_json, Arena *arena, Outcome *out, Error *err) {
    SoloJob job = {.arena = arena};
    if (run_job(solo, (Message){.kind = MESSAGE_ACTION, .text = action_json}, &job, err) < 0)
        return err->code;
    *out = job.answer.outcome;
    return 0;
}
