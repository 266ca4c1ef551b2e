/* A server that sends each new connection all that it has, and the worker that holds the
 * connection. A story whose chunk has had its credit is owed a run, and is soon not sent again. */
#include "tests/sim/gate/gate_sim.h"

enum { NO_STORY = MAX_STORIES, LATEST_FRAME_MS = 13000 };

static void send_chunk(Sim *sim, size_t worker, uint32_t story) {
    CLEANUP(arena_free) Arena arena = {0};
    StreamLink *link = &sim->gate->links[worker];
    const Item item = subject_item(config_find(sim->configs[0], "stream")->trigger, story, &arena);
    const Chunk chunk = {.number = link->chunks, .items = &item, .count = story != NO_STORY};
    link->loads[link->chunks] = sim->loads;
    link->sent[link->chunks++] = story;
    fake_worker_say(sim, worker,
                    (Message){.kind = MESSAGE_CHUNK, .job = link->job, .chunk = chunk});
}

static void on_stored(void *context, const Value *result, const Error *err) {
    (void)result;
    Story *story = context;
    story->owed |= !err;
}

/* A credit does not wait for the sync, so it binds only an engine that lives to see one. */
static void take_credit(Sim *sim, StreamLink *link) {
    if (link->credits == link->chunks) {
        sim_fail(sim, "stream: a credit for a chunk that was never sent");
        return;
    }
    const uint32_t chunk = link->credits++;
    if (link->sent[chunk] != NO_STORY && sim->engine && link->loads[chunk] == sim->loads)
        engine_reply(sim->engine, value_null(), on_stored,
                     &sim->gate->subjects[SUBJECT_STREAM].stories[link->sent[chunk]]);
}

void stream_serve(Sim *sim, size_t worker, const Message *message) {
    StreamLink *link = &sim->gate->links[worker];
    if (message->kind == MESSAGE_POLL) {
        *link = (StreamLink){.job = message->job, .session = sim->workers[worker].session};
        send_chunk(sim, worker, NO_STORY);
    } else if (message->job == link->job && message->kind == MESSAGE_CANCEL) {
        link->job = 0;
    } else if (message->job == link->job && message->kind == MESSAGE_CREDIT) {
        take_credit(sim, link);
    }
}

static void flow(Sim *sim, size_t worker) {
    const Subject *subject = &sim->gate->subjects[SUBJECT_STREAM];
    StreamLink *link = &sim->gate->links[worker];
    /* What was sent again after `keep_runs` would rightly fire again. */
    if (sim->wall_offset_ms > HOUR_MS)
        return;
    for (; link->next_story < subject->count && link->chunks - link->credits < CHUNK_CREDIT;
         link->next_story++)
        if (subject->stories[link->next_story].in)
            send_chunk(sim, worker, link->next_story);
    if (!sim->stormy || !sim_chance(sim, 3))
        return;
    const End end = {.status = END_FAILED, .error = STR("the server closed the connection")};
    fake_worker_say(sim, worker, (Message){.kind = MESSAGE_END, .job = link->job, .end = end});
    link->job = 0;
}

void stream_flow(Sim *sim) {
    GateModel *model = sim->gate;
    /* A stream has no deadline, so only the end of its session makes up for a lost frame. Here a
     * frozen leader loses them too, where a real one would read them when it wakes. */
    const bool may_have_lost = sim->loss_percent > 0 || sim->cluster;
    const bool renews = !model->links_renewed && may_have_lost && !sim->stormy &&
                        sim->now.mono_ms > model->storm_ms + LATEST_FRAME_MS;
    model->links_renewed |= renews;
    for (size_t worker = 0; worker < WORKERS; worker++) {
        if (renews)
            fake_worker_restart(sim, worker);
        if (model->links[worker].job &&
            model->links[worker].session == sim->workers[worker].session &&
            sim->now.mono_ms >= sim->workers[worker].frozen_until_ms)
            flow(sim, worker);
    }
}
