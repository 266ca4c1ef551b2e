#include "tests/support/check.h"

#include "common/base/hash.h"
#include "common/text/text.h"

static Str through(Arena *arena, void (*add)(Buf *, Str), Str text) {
    CLEANUP(buf_free) Buf out = {0};
    add(&out, text);
    return arena_copy(arena, buf_str(&out));
}

static void overlong_surrogate_and_cut_sequences_are_not_utf8(void **state) {
    (void)state;
    static const char *const bad[] = {"\xC0\xAF", "\xED\xA0\x80", "\xF4\x90\x80\x80",
                                      "12345678\x80", "ab\xE2\x82"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(text_is_utf8(str_of(bad[i])));
    assert_true(text_is_utf8(STR("plain text, é, €, 😀 and \0")));
}

static void stray_bytes_become_replacement_characters(void **state) {
    assert_str(through(*state, text_add_utf8, STR("caf\xE9 é\xFF")), "caf\uFFFD é\uFFFD");
}

static void cuts_never_split_a_character(void **state) {
    (void)state;
    assert_str(text_cut_bytes(STR("a😀b"), 4), "a");
    assert_str(text_cut_bytes(STR("a😀b"), 5), "a😀");
    assert_str(text_cut_chars(STR("é😀b"), 2), "é😀");
    assert_int_equal(text_char_count(STR("é😀b")), 3);
}

static void every_kind_of_space_collapses(void **state) {
    assert_str(through(*state, text_add_collapsed, STR(" \n a\t\u00A0b\u2003é \r\n")), "a b é");
}

static void collapse_one_by_one(Buf *out, Str text) {
    for (bool gap = false; text.len > 0;) {
        const Str before = text;
        const bool space = text_is_space(text_take_char(&text));
        if (!space && gap && out->len > 0)
            buf_add_char(out, ' ');
        buf_add(out, before.data, space ? 0 : before.len - text.len);
        gap = space;
    }
}

static void many_bytes_at_once_read_as_they_do_one_by_one(void **state) {
    static const char *const rare[] = {"\t", "\x1c", "\x01",   "\x7f", "\"",
                                       "\\", "é",    "\u00A0", "\xFF"};
    uint64_t random = 1;
    for (int round = 0; round < 20000; round++) {
        CLEANUP(buf_free) Buf text = {0};
        for (uint64_t left = hash_next_random(&random) % 100; left > 0; left--) {
            const uint64_t pick = hash_next_random(&random) % 400;
            buf_add_text(&text, pick < COUNT_OF(rare) ? rare[pick] : pick < 60 ? " " : "a");
        }
        const Str bytes = buf_str(&text);
        assert_true(str_equal(through(*state, text_add_collapsed, bytes),
                              through(*state, collapse_one_by_one, bytes)));
        assert_int_equal(text_plain_json_span(bytes), strspn(bytes.data, "a \x7f"));
    }
}

static void terminal_escapes_and_line_breaks_become_visible(void **state) {
    assert_str(through(*state, text_add_printable, STR("é\n\x1b[2J\xC2\x9B\xE2\x80\xA8\0")),
               "é\\n\\x1b[2J\\u009b\\u2028\\x00");
}

static void base64_round_trips_in_both_alphabets(void **state) {
    assert_str(through(*state, text_add_base64, STR("\xFB\xFFoo")), "+/9vbw==");
    assert_str(through(*state, text_add_base64url, STR("\xFB\xFFoo")), "-_9vbw");
    assert_str(through(*state, text_add_hex, STR("\xFB\0")), "fb00");
    for (size_t len = 0; len < 8; len++) {
        const Str bytes = {"\xFB\xFF\0abc\xFE", len};
        CLEANUP(buf_free) Buf padded = {0};
        CLEANUP(buf_free) Buf bare = {0};
        assert_true(text_decode_base64(&padded, through(*state, text_add_base64, bytes)));
        assert_true(text_decode_base64(&bare, through(*state, text_add_base64url, bytes)));
        assert_true(str_equal(buf_str(&padded), bytes) && str_equal(buf_str(&bare), bytes));
    }
}

static void damaged_base64_is_refused(void **state) {
    (void)state;
    static const char *const bad[] = {"a", "ab=c", "abc==", "ab!d"};
    CLEANUP(buf_free) Buf out = {0};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(text_decode_base64(&out, str_of(bad[i])));
}

static void percent_encoding_keeps_only_what_it_is_told_to(void **state) {
    (void)state;
    CLEANUP(buf_free) Buf out = {0};
    text_add_percent(&out, STR("a b/é+~\0"), "/");
    assert_str(buf_str(&out), "a%20b/%C3%A9%2B~%00");
    buf_clear(&out);
    text_decode_percent(&out, STR("a+b%2b%c3%A9%zz%4"), true);
    assert_str(buf_str(&out), "a b+é%zz%4");
}

static void a_misspelling_finds_its_name_and_a_stranger_finds_none(void **state) {
    (void)state;
    static const char *const names[] = {"every", "where", "url", "max_per_poll", "length"};
    static const char *const cases[][2] = {
        {"evrey", "every"}, {"uri", "url"}, {"len", "length"}, {"MaxPerPol", "max_per_poll"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(text_nearest(str_of(cases[i][0]), names, COUNT_OF(names)), cases[i][1]);
    assert_null(text_nearest(STR("banana"), names, COUNT_OF(names)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(overlong_surrogate_and_cut_sequences_are_not_utf8),
        ARENA_TEST(stray_bytes_become_replacement_characters),
        ARENA_TEST(cuts_never_split_a_character),
        ARENA_TEST(every_kind_of_space_collapses),
        ARENA_TEST(many_bytes_at_once_read_as_they_do_one_by_one),
        ARENA_TEST(terminal_escapes_and_line_breaks_become_visible),
        ARENA_TEST(base64_round_trips_in_both_alphabets),
        ARENA_TEST(damaged_base64_is_refused),
        ARENA_TEST(percent_encoding_keeps_only_what_it_is_told_to),
        ARENA_TEST(a_misspelling_finds_its_name_and_a_stranger_finds_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
