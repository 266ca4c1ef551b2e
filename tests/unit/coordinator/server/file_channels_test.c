#include "coordinator/server/file_channels.h"

#include <event2/event.h>
#include <fcntl.h>
#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#define SINK_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
#define EVENT "{\"specversion\":\"1.0\",\"id\":\"1\"}"

typedef struct {
    Arena arena;
    char folder[32];
    struct event_base *base;
    FileChannels *file_channels;
    uint64_t tickets, done, last_ticket;
    Outcome last;
} Bench;

static void on_done(void *context, const uint64_t *tickets, size_t count, const Outcome *outcome) {
    Bench *bench = context;
    bench->done += count;
    bench->last_ticket = tickets[count - 1];
    bench->last = *outcome;
    bench->last.error = arena_copy(&bench->arena, outcome->error);
}

static const char *path_of(Bench *bench, const char *name) {
    return name[0] == '/' ? name : arena_printf(&bench->arena, "%s/%s", bench->folder, name).data;
}

static void send_line(Bench *bench, const char *name, const char *line) {
    Value *options = value_map(&bench->arena);
    value_set_text(&bench->arena, options, "path", path_of(bench, name));
    const Channel channel = {
        .name = "log", .type = channel_type_find(STR("file")), .options = options};
    file_channels_write(bench->file_channels, &channel, ++bench->tickets, str_of(line));
}

static void await_answers(Bench *bench, uint64_t count) {
    while (bench->done < count)
        event_base_loop(bench->base, EVLOOP_ONCE);
}

static void write_line(Bench *bench, const char *name, const char *line) {
    send_line(bench, name, line);
    await_answers(bench, bench->tickets);
}

static void put_file(Bench *bench, const char *name, const char *text) {
    FILE *file = fopen(path_of(bench, name), "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static const char *contents(Bench *bench, const char *name) {
    char *text = arena_alloc(&bench->arena, KIB);
    FILE *file = fopen(path_of(bench, name), "r");
    assert_non_null(file);
    assert_true(fread(text, 1, KIB, file) < KIB);
    fclose(file);
    return text;
}

static int set_up(void **state) {
    Bench *bench = *state = mem_alloc(sizeof *bench);
    snprintf(bench->folder, sizeof bench->folder, "/tmp/picket-files-XXXXXX");
    bench->base = event_base_new();
    bench->file_channels = file_channels_new(bench->base, on_done, bench);
    return mkdtemp(bench->folder) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static int tear_down(void **state) {
    Bench *bench = *state;
    file_channels_destroy(&bench->file_channels);
    event_base_free(bench->base);
    const int status = nftw(bench->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    arena_free(&bench->arena);
    free(bench);
    return status;
}

static void lines_arrive_in_order_in_folders_that_are_made(void **state) {
    Bench *bench = *state;
    send_line(bench, "a/b/log", "1");
    send_line(bench, "a/b/log", "2");
    write_line(bench, "a/b/log", "3");
    assert_true(bench->last.ok);
    assert_int_equal(bench->last_ticket, 3);
    assert_string_equal(contents(bench, "a/b/log"), "1\n2\n3\n");
}

static void a_rotated_file_is_started_anew(void **state) {
    Bench *bench = *state;
    write_line(bench, "log", "1");
    assert_int_equal(rename(path_of(bench, "log"), path_of(bench, "log.1")), 0);
    write_line(bench, "log", "2");
    assert_string_equal(contents(bench, "log.1"), "1\n");
    assert_string_equal(contents(bench, "log"), "2\n");
}

static void a_torn_event_is_removed(void **state) {
    Bench *bench = *state;
    put_file(bench, "short", EVENT "\n{\"spec");
    write_line(bench, "short", EVENT);
    assert_string_equal(contents(bench, "short"), EVENT "\n" EVENT "\n");
    put_file(bench, "long", arena_printf(&bench->arena, EVENT "\n" EVENT "%50000d", 0).data);
    write_line(bench, "long", EVENT);
    assert_string_equal(contents(bench, "long"), EVENT "\n" EVENT "\n");
}

static void other_text_without_a_line_break_is_kept(void **state) {
    Bench *bench = *state;
    put_file(bench, "log", "my notes");
    write_line(bench, "log", EVENT);
    assert_string_equal(contents(bench, "log"), "my notes\n" EVENT "\n");
}

static void a_full_disk_is_retried_and_a_wrong_path_is_not(void **state) {
    Bench *bench = *state;
    write_line(bench, "/dev/full", "1");
    assert_false(bench->last.ok);
    assert_true(bench->last.retry);
    write_line(bench, bench->folder, "1");
    assert_false(bench->last.ok || bench->last.retry);
    assert_non_null(strstr(bench->last.error.data, bench->folder));
}

static void a_stuck_pipe_delays_neither_another_file_nor_the_end(void **state) {
    Bench *bench = *state;
    assert_int_equal(mkfifo(path_of(bench, "pipe"), 0600), 0);
    const int reader = open(path_of(bench, "pipe"), O_RDONLY | O_NONBLOCK);
    send_line(bench, "pipe", arena_printf(&bench->arena, "%2000000d", 0).data);
    send_line(bench, "log", "1");
    await_answers(bench, 1);
    assert_int_equal(bench->last_ticket, 2);
    file_channels_destroy(&bench->file_channels);
    assert_int_equal(bench->done, 1);
    close(reader);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SINK_TEST(lines_arrive_in_order_in_folders_that_are_made),
        SINK_TEST(a_rotated_file_is_started_anew),
        SINK_TEST(a_torn_event_is_removed),
        SINK_TEST(other_text_without_a_line_break_is_kept),
        SINK_TEST(a_full_disk_is_retried_and_a_wrong_path_is_not),
        SINK_TEST(a_stuck_pipe_delays_neither_another_file_nor_the_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
