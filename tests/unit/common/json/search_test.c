#include "tests/support/check.h"

#include "common/json/search.h"

#define KEY "rss:releases:0face1234567890abcdef0123456789abcdef0123456789abcdef0123456789a"

static bool finds(Arena *arena, const char *typed, const char *json) {
    return search_finds_item(search_new(typed, arena), str_of(json), STR(KEY));
}

static bool finds_title(Arena *arena, const char *typed, const char *title) {
    return finds(arena, typed, arena_printf(arena, "{\"title\": \"%s\"}", title).data);
}

static void spellings_of_one_text_find_each_other(void **state) {
    static const char *const pairs[][2] = {
        {"élection", "ÉLECTION"},
        {"élection", "e\u0301lection"},
        {"москва", "МОСКВА"},
        {"οδός", "ΟΔΟΣ"},
        {"straße", "STRASSE"},
        {"istanbul ırmak", "İSTANBUL IRMAK"},
        {"l'été", "L’été"},
        {"le “mot” juste", "le « mot » juste"},
        {"10 000 km", "10\u202F000\u00A0km"},
        {"東京 2026", "東京\u3000２０２６"},
        {"office", "oﬃ\u00ADce"},
        {"ქართული", "ᲥᲐᲠᲗᲣᲚᲘ"},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        assert_true(finds_title(*state, pairs[i][0], pairs[i][1]));
        assert_true(finds_title(*state, pairs[i][1], pairs[i][0]));
        assert_false(finds_title(*state, pairs[i][0], "something else"));
    }
    assert_false(finds_title(*state, "がん", "かん"));
}

static void every_word_is_needed_in_any_order_and_any_value(void **state) {
    const char *item = "{\"title\": \"Rain\\nin \\\"Spain\\\"\", \"tags\": [{\"n\": 1250}, true]}";
    assert_true(finds(*state, "spain  RAIN", item));
    assert_true(finds(*state, "\"rain in\" 125 true", item));
    assert_false(finds(*state, "rain france", item));
    assert_false(finds(*state, "spain1250", item));
    assert_true(finds(*state, " '' ", item));
    assert_true(finds(*state, NULL, item));
}

static void names_and_punctuation_of_json_are_not_text(void **state) {
    const char *item = "{\"title\": \"a\\nb\", \"more\": {\"link\": null}}";
    static const char *const absent[] = {"title", "link", "null", "{", "\\n", "releases"};
    for (size_t i = 0; i < COUNT_OF(absent); i++)
        assert_false(finds(*state, absent[i], item));
}

static void a_hash_is_found_only_by_digits_that_are_meant(void **state) {
    const char *item = "{\"id\": \"urn:uuid:7c9e6679-face-40de-944b-e07fc1f90ae7\"}";
    assert_false(finds(*state, "face", item));
    assert_true(finds(*state, "7C9E6679", item));
    assert_true(finds(*state, "0face123", item));
    assert_true(finds(*state, KEY, item));
    assert_true(finds_title(*state, "face", "7c9e6679-face-40de-944b-e07fc1f90ae7, a surface"));
    assert_true(finds_title(*state, "12", "2026-12-26"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(spellings_of_one_text_find_each_other),
        ARENA_TEST(every_word_is_needed_in_any_order_and_any_value),
        ARENA_TEST(names_and_punctuation_of_json_are_not_text),
        ARENA_TEST(a_hash_is_found_only_by_digits_that_are_meant),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
