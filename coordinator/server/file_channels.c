#include "coordinator/server/file_channels.h"

#include "common/base/pool.h"
#include "common/base/redact.h"
#include "coordinator/server/append.h"

#include <event2/event.h>
#include <stdlib.h>
#include <uthash.h>

/* A file takes one thread at most, so this many must be stuck before another has to wait. */
enum { MAX_THREADS = 64 };

typedef struct {
    Buf lines;
    Buf tickets; /* uint64_t each */
} Lines;

/* A file, or stdout, for as long as it has lines. */
typedef struct {
    UT_hash_handle hh;
    FileChannels *file_channels;
    bool busy;
    Lines writing; /* with err, belongs to the pool's thread while it is busy */
    Error err;
    Lines waiting;
    char path[]; /* empty for stdout */
} OutputFile;

struct FileChannels {
    Pool *pool;
    struct event *start;
    OutputFile *targets;
    FileWrittenFn *done;
    void *context;
    atomic_bool stopping;
};

static void lines_free(Lines *lines) {
    buf_free(&lines->lines);
    buf_free(&lines->tickets);
}

static void write_lines(void *context) {
    OutputFile *target = context;
    const Str lines = buf_str(&target->writing.lines);
    const atomic_bool *stopping = &target->file_channels->stopping;
    target->err = (Error){0};
    if (target->path[0])
        append_to_file(target->path, lines, stopping, &target->err);
    else
        append_to_stdout(lines, stopping, &target->err);
}

static void report(OutputFile *target) {
    FileChannels *file_channels = target->file_channels;
    if (target->err.code)
        redact_error(&target->err);
    const Outcome outcome = {.ok = target->err.code == 0,
                             .retry = target->err.code == ERR_UNAVAILABLE,
                             .error = str_of(target->err.message),
                             .hint = str_of(target->err.hint)};
    const Buf *tickets = &target->writing.tickets;
    file_channels->done(file_channels->context, (const uint64_t *)tickets->data,
                        tickets->len / sizeof(uint64_t), &outcome);
}

static void drop(OutputFile *target) {
    lines_free(&target->waiting);
    HASH_DEL(target->file_channels->targets, target);
    free(target);
}

static void on_written(void *context) {
    OutputFile *target = context;
    if (!atomic_load(&target->file_channels->stopping))
        report(target);
    lines_free(&target->writing);
    target->busy = false;
    if (target->waiting.tickets.len == 0)
        drop(target);
    else
        event_active(target->file_channels->start, EV_TIMEOUT, 0);
}

/* On the loop's next pass, so that all the lines of this one share a sync. */
static void start_writing(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    FileChannels *file_channels = context;
    for (OutputFile *target = file_channels->targets; target; target = target->hh.next) {
        if (target->busy)
            continue;
        target->busy = true;
        target->writing = target->waiting;
        target->waiting = (Lines){0};
        pool_submit(file_channels->pool, write_lines, on_written, target);
    }
}

FileChannels *file_channels_new(struct event_base *base, FileWrittenFn *done, void *context) {
    FileChannels *file_channels = mem_alloc(sizeof *file_channels);
    file_channels->pool = pool_new(base, MAX_THREADS);
    file_channels->start = evtimer_new(base, start_writing, file_channels);
    file_channels->done = done;
    file_channels->context = context;
    return file_channels;
}

void file_channels_destroy(FileChannels **file_channels) {
    if (!*file_channels)
        return;
    atomic_store(&(*file_channels)->stopping, true);
    pool_destroy(&(*file_channels)->pool);
    event_free((*file_channels)->start);
    OutputFile *target, *next;
    HASH_ITER(hh, (*file_channels)->targets, target, next) {
        drop(target);
    }
    free(*file_channels);
    *file_channels = NULL;
}

void file_channels_write(FileChannels *file_channels, const Channel *channel, uint64_t ticket,
                         Str line) {
    const Str path = value_str(value_get(channel->options, "path"));
    OutputFile *target = NULL;
    HASH_FIND(hh, file_channels->targets, path.data, (unsigned)path.len, target);
    if (!target) {
        target = mem_alloc(sizeof *target + path.len + 1);
        target->file_channels = file_channels;
        memcpy(target->path, path.data, path.len);
        HASH_ADD_KEYPTR(hh, file_channels->targets, target->path, (unsigned)path.len, target);
    }
    buf_add_str(&target->waiting.lines, line);
    buf_add_char(&target->waiting.lines, '\n');
    buf_add(&target->waiting.tickets, &ticket, sizeof ticket);
    event_active(file_channels->start, EV_TIMEOUT, 0);
}
