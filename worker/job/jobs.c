#include "worker/job/jobs.h"

#include "common/base/log.h"
#include "common/json/json.h"
#include "worker/actions/actions.h"
#include "worker/http/shared.h"
#include "worker/job/job_private.h"
#include "worker/job/riders.h"
#include "worker/render/render.h"
#include "worker/sources/sources.h"

#include <stdlib.h>

/* Every job that blocks gets a thread, so none waits behind one that hangs. The coordinator's
 * budgets bound them, and leave some over for cancelled jobs whose threads have yet to notice. */
enum { BLOCKING_THREADS = 2048, YOUNG_MS = 20 };

Jobs *jobs_new(struct event_base *base, Outbox *outbox, bool allow_exec, bool allow_browser) {
    Jobs *jobs = mem_alloc(sizeof *jobs);
    jobs->base = base;
    jobs->outbox = outbox;
    jobs->allow_exec = allow_exec;
    jobs->http = http_new(base);
    jobs->renders = renders_new(base, allow_browser);
    jobs->blocking_pool = pool_new(base, BLOCKING_THREADS);
    jobs->compute = compute_new(base);
    return jobs;
}

void jobs_destroy(Jobs **jobs) {
    if (!*jobs)
        return;
    pool_destroy(&(*jobs)->blocking_pool);
    compute_destroy(&(*jobs)->compute);
    sources_close_idle(true);
    renders_destroy(&(*jobs)->renders);
    http_destroy(&(*jobs)->http);
    options_cache_free(&(*jobs)->options);
    free(*jobs);
    *jobs = NULL;
}

static Job *find(const Jobs *jobs, uint64_t id) {
    Job *job = NULL;
    HASH_FIND(hh, jobs->by_id, &id, sizeof id, job);
    return job;
}

/* The message borrows from its frame, which is gone after this turn of the loop. */
static void copy_poll(Job *job, const Poll *poll) {
    Poll *own = &job->poll;
    *own = *poll;
    Str *const texts[] = {&own->options, &own->url,           &own->shown_url,
                          &own->etag,    &own->last_modified, &own->cursor,
                          &own->resume,  &own->known,         &own->body};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = texts[i]->len > 0 ? arena_copy(&job->arena, *texts[i]) : STR("");
}

static void start_poll(Jobs *jobs, const Message *message) {
    Job *job = job_new(jobs, message->job);
    job->is_poll = true;
    copy_poll(job, &message->poll);
    riders_lead(job);
    Error err;
    if (options_cache_take(&jobs->options, job->poll.options, &job->compiled, &err) < 0) {
        job_fail(job, &err);
        return;
    }
    job->options = job->compiled->value;
    sources_start(job);
}

static void start_action(Jobs *jobs, const Message *message) {
    Job *job = job_new(jobs, message->job);
    job->options = json_parse_own(message->text, &job->arena);
    action_start(job, jobs->allow_exec);
}

static void start(Jobs *jobs, const Message *message) {
    if (message->kind == MESSAGE_POLL)
        start_poll(jobs, message);
    else
        start_action(jobs, message);
    Job *job = jobs->draining ? find(jobs, message->job) : NULL;
    if (job)
        job_call_once(job, &job->drain);
}

void jobs_receive(Jobs *jobs, const Message *message) {
    Error err;
    Job *job = find(jobs, message->job);
    if (message->kind == MESSAGE_POLICY) {
        if (http_policy_load(&jobs->http->policy, message->text, &err) < 0)
            log_failure(LOG_LEVEL_WARN, NULL, "cannot use all of the coordinator's settings", &err);
    } else if (!job) {
        if (message->kind == MESSAGE_POLL || message->kind == MESSAGE_ACTION)
            start(jobs, message);
    } else if (message->kind == MESSAGE_CREDIT) {
        job_take_credit(job);
    } else if (message->kind == MESSAGE_GRANT) {
        job_take_permit(job);
    } else if (message->kind == MESSAGE_CANCEL) {
        job_cancel(job);
    }
}

void jobs_tick(Jobs *jobs) {
    for (Job *job = jobs->by_id; job; job = job->hh.next)
        job_keep_alive(job);
    sources_close_idle(false);
}

void jobs_cancel_all(Jobs *jobs) {
    while (jobs->by_id)
        job_cancel(jobs->by_id);
}

void jobs_drain(Jobs *jobs) {
    jobs->draining = true;
    Job *job, *next;
    HASH_ITER(hh, jobs->by_id, job, next) {
        job_call_once(job, &job->drain);
    }
}

bool jobs_idle(const Jobs *jobs) {
    return jobs->alive == 0;
}

bool jobs_expect_answers(const Jobs *jobs) {
    if (!jobs->by_id)
        return false;
    const UT_hash_table *table = jobs->by_id->hh.tbl;
    const Job *youngest = ELMT_FROM_HH(table, table->tail);
    return clock_mono_us() / 1000 - youngest->started_ms < YOUNG_MS;
}
