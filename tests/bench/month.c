/* usage: month EVERY MAX_EVERY FEEDS
 *
 * Takes the real engine through a month on a simulated clock, with FEEDS feeds of each posting
 * rate. MAX_EVERY may be "none". Prints, as JSON, each feed's requests and how long each of its
 * posts took to be delivered, or -1 if it never was. Every call has the same posts. */
#include "common/base/hash.h"
#include "common/base/log.h"
#include "common/base/revision.h"
#include "common/json/json.h"
#include "coordinator/engine/engine_edge.h"
#include "coordinator/store/memory.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define START_MS INT64_C(1767225600000)
#define MONTH_MS (30 * DAY_MS)
enum { WINDOW = 20, SESSION = 1, BEAT_MS = 3000 };

static const struct {
    const char *name;
    int64_t mean_ms;
} rates[] = {{"hourly", HOUR_MS},
             {"6-hourly", 6 * HOUR_MS},
             {"daily", DAY_MS},
             {"weekly", 7 * DAY_MS},
             {"monthly", MONTH_MS}};

typedef struct {
    int64_t at_ms, delay_ms;
} Post;

typedef struct {
    Post *posts; /* the first WINDOW are from before the month */
    size_t count, published;
    int64_t requests;
} Feed;

typedef struct {
    Now now;
    const Config *config;
    Feed *feeds;
    Buf answers; /* the worker's next frame */
    Buf tickets; /* of the lines that have been written */
} World;

static int64_t random_gap_ms(uint64_t *random, int64_t mean_ms) {
    const double uniform = (double)((hash_next_random(random) >> 11) + 1) / 0x1p53;
    return 1 + (int64_t)(-log(uniform) * (double)mean_ms);
}

/* Posts come at random, as a Poisson process. */
static Feed make_feed(size_t number) {
    const int64_t mean_ms = rates[number % COUNT_OF(rates)].mean_ms;
    uint64_t random = hash_mix(number, 1);
    Feed feed = {.posts = mem_resize(NULL, WINDOW, sizeof(Post)), .count = WINDOW};
    int64_t at_ms = START_MS;
    for (size_t i = WINDOW; i-- > 0;)
        feed.posts[i] = (Post){at_ms -= random_gap_ms(&random, mean_ms), -1};
    for (at_ms = START_MS; (at_ms += random_gap_ms(&random, mean_ms)) < START_MS + MONTH_MS;) {
        feed.posts = mem_resize(feed.posts, feed.count + 1, sizeof(Post));
        feed.posts[feed.count++] = (Post){at_ms, -1};
    }
    return feed;
}

static void say(World *world, Message message) {
    message_write(&world->answers, SESSION, &message);
}

static void send_window(World *world, const Message *job, size_t number) {
    const Feed *feed = &world->feeds[number];
    CLEANUP(arena_free) Arena arena = {0};
    Item items[WINDOW];
    for (size_t i = 0; i < WINDOW; i++) {
        const size_t post = feed->published - 1 - i;
        Value *item = value_map(&arena);
        value_set_text(&arena, item, "guid", arena_printf(&arena, "%zu", post).data);
        value_set_int(&arena, item, "feed", (int64_t)number);
        value_set_int(&arena, item, "post", (int64_t)post);
        item_judge(world->config->workflows[0].trigger->rules, item, STR(""), &arena, &items[i],
                   NULL);
        items[i].raw = hash_mix(number, post);
        items[i].date_ms = feed->posts[post].at_ms;
    }
    say(world, (Message){.kind = MESSAGE_CHUNK,
                         .job = job->job,
                         .chunk = {.items = items, .count = WINDOW}});
}

/* A feed has an ETag, and neither Cache-Control nor <ttl>. */
static void serve(World *world, const Message *job) {
    const Str url = job->poll.url;
    const size_t number = strtoul((const char *)memrchr(url.data, '/', url.len) + 1, NULL, 10);
    Feed *feed = &world->feeds[number];
    feed->requests += world->now.wall_ms < START_MS + MONTH_MS;
    while (feed->published < feed->count &&
           feed->posts[feed->published].at_ms <= world->now.wall_ms)
        feed->published++;
    CLEANUP(buf_free) Buf etag = {0};
    buf_printf(&etag, "%zu", feed->published);
    End end = {.status = END_NOT_MODIFIED, .etag = buf_str(&etag), .took_ms = 1};
    if (!str_equal(job->poll.etag, end.etag)) {
        send_window(world, job, number);
        end.status = END_READ;
        end.chunks = 1;
    }
    say(world, (Message){.kind = MESSAGE_END, .job = job->job, .end = end});
}

static bool take_frame(void *world, Str address, Str frame) {
    (void)address;
    CLEANUP(arena_free) Arena arena = {0};
    Batch batch;
    CHECK(message_read(frame, &arena, &batch, &(Error){0}) == 0);
    for (size_t i = 0; i < batch.count; i++)
        if (batch.messages[i].kind == MESSAGE_POLL)
            serve(world, &batch.messages[i]);
    return true;
}

static void take_delivery(void *context, const Channel *channel, uint64_t ticket, Str line) {
    (void)channel;
    World *world = context;
    CLEANUP(arena_free) Arena arena = {0};
    const Value *item = value_get(value_get(json_parse_own(line, &arena), "data"), "item");
    const int64_t place = value_get_int(item, "post", 0);
    Post *post = &world->feeds[value_get_int(item, "feed", 0)].posts[place];
    CHECK(place >= WINDOW && post->delay_ms < 0);
    post->delay_ms = world->now.wall_ms - post->at_ms;
    buf_add(&world->tickets, &ticket, sizeof ticket);
}

static void ignore_change(void *context) {
    (void)context;
}

/* Gives whether the engine was told anything. */
static bool answer(World *world, Engine *engine) {
    CLEANUP(buf_free) Buf frame = world->answers;
    CLEANUP(buf_free) Buf tickets = world->tickets;
    world->answers = world->tickets = (Buf){0};
    if (frame.len > 0)
        engine_receive(engine, &(Peer){.address = STR("w")}, buf_str(&frame), world->now);
    if (tickets.len > 0)
        engine_file_written(engine, (const uint64_t *)tickets.data, tickets.len / sizeof(uint64_t),
                            &(Outcome){.ok = true}, world->now);
    return frame.len + tickets.len > 0;
}

/* The last posts get one more of the longest interval to come through. */
static void run_month(World *world) {
    const Trigger *trigger = world->config->workflows[0].trigger;
    const int64_t end_ms =
        START_MS + MONTH_MS + trigger->every_ms + trigger->max_every_ms + MINUTE_MS;
    MemoryDisk *disk = memory_disk_new();
    Store *store = memory_disk_open(disk);
    Meters *meters = mem_alloc(sizeof *meters);
    const EngineIo io = {take_frame, take_delivery, ignore_change, world, NULL};
    Engine *engine = engine_new(store, world->config, meters, io, 1, world->now);
    say(world, (Message){.kind = MESSAGE_HELLO,
                         .hello = {STR("w"), .capacity = 100, .revision = REVISION_LATEST}});
    for (int64_t beat_ms = 0; world->now.wall_ms < end_ms;) {
        const int64_t next_ms = engine_tick(engine, world->now);
        const bool must_sync = store_position(store) > store_synced_position(store);
        if (must_sync)
            memory_disk_sync(disk, store);
        if (world->now.mono_ms >= beat_ms) {
            beat_ms = world->now.mono_ms + BEAT_MS;
            say(world, (Message){.kind = MESSAGE_HEARTBEAT});
        }
        if (!answer(world, engine) && !must_sync && next_ms > world->now.mono_ms)
            world->now = (Now){.mono_ms = next_ms,
                               .wall_ms = world->now.wall_ms + next_ms - world->now.mono_ms};
    }
    engine_destroy(&engine);
    free(meters);
    store_destroy(&store);
    memory_disk_destroy(&disk);
}

static Config *make_config(const char *every, const char *max_every, size_t feed_count) {
    CLEANUP(buf_free) Buf text = {0};
    CLEANUP(buf_free) Buf report = {0};
    buf_printf(&text,
               "settings: {keep_runs: 1h}\n"
               "channels: {log: {type: file, path: log}}\n"
               "workflows:\n"
               "  w:\n"
               "    steps: [{notify: {channel: log, message: m}}]\n"
               "    trigger:\n"
               "      rss:\n"
               "        every: %s\n",
               every);
    if (strcmp(max_every, "none") != 0)
        buf_printf(&text, "        max_every: %s\n", max_every);
    buf_add_text(&text, "    sources:\n");
    for (size_t i = 0; i < feed_count; i++)
        buf_printf(&text, "      - http://month.test/%zu\n", i);
    Config *config = config_parse(buf_str(&text), "month", "/", (ConfigOptions){0}, &report);
    if (!config)
        (void)fputs(report.data, stderr);
    return config;
}

static void print_feed(const Feed *feed, const char *rate) {
    printf("{\"rate\": \"%s\", \"requests\": %" PRId64 ", \"delays_ms\": [", rate, feed->requests);
    for (size_t i = WINDOW; i < feed->count; i++)
        printf("%s%" PRId64, i > WINDOW ? ", " : "", feed->posts[i].delay_ms);
    puts("]}");
}

int main(int argc, char **argv) {
    const size_t count = argc == 4 ? strtoul(argv[3], NULL, 10) * COUNT_OF(rates) : 0;
    if (count == 0) {
        (void)fputs("usage: month EVERY MAX_EVERY FEEDS\n", stderr);
        return 2;
    }
    log_set_level(LOG_LEVEL_WARN);
    Config *config = make_config(argv[1], argv[2], count);
    if (!config)
        return 2;
    World world = {.now = {.mono_ms = SECOND_MS, .wall_ms = START_MS},
                   .config = config,
                   .feeds = mem_resize(NULL, count, sizeof(Feed))};
    for (size_t i = 0; i < count; i++)
        world.feeds[i] = make_feed(i);
    run_month(&world);
    for (size_t i = 0; i < count; i++) {
        print_feed(&world.feeds[i], rates[i % COUNT_OF(rates)].name);
        free(world.feeds[i].posts);
    }
    free(world.feeds);
    buf_free(&world.answers);
    buf_free(&world.tickets);
    config_destroy(&config);
    return 0;
}
