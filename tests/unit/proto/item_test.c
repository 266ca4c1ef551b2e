#include "tests/support/check.h"

#include "proto/item.h"

#define FEED "`kind`:`rss`,`mode`:`feed`"
#define ROWS "`kind`:`polling`,`source_type`:`sql_database`"

typedef struct {
    Item item;
    Str key;
} Judged;

static const ItemRules *rules_of(Arena *arena, const char *options) {
    const ItemRules *rules = NULL;
    Error err;
    if (item_rules_compile(json_of(arena, options), NULL, arena, &rules, &err))
        fail_msg("%s", err.message);
    return rules;
}

static Judged judge(Arena *arena, const char *options, const char *item) {
    Judged judged = {0};
    item_judge(rules_of(arena, options), json_of(arena, item), STR(""), arena, &judged.item,
               &judged.key);
    return judged;
}

static bool same_digest(Sha256 a, Sha256 b) {
    return memcmp(a.bytes, b.bytes, SHA256_SIZE) == 0;
}

static void assert_fingerprint_of(Item item, const char *canonical) {
    assert_true(same_digest(item.fingerprint, hash_sha256(str_of(canonical))));
}

static void assert_keyed_by_fingerprint(Judged judged) {
    char hex[SHA256_HEX_SIZE];
    hash_hex(&judged.item.fingerprint, hex);
    assert_str(judged.key, hex);
    assert_true(same_digest(judged.item.key, hash_sha256(str_of(hex))));
    assert_false(judged.item.flags & ITEM_OWN_KEY);
}

static void the_fingerprint_is_sha256_of_canonical_json(void **state) {
    const Judged judged =
        judge(*state, "{`kind`:`web`,`mode`:`json`}", "{`updated`:1.50, `id`:`é`}");
    assert_fingerprint_of(judged.item, "{\"id\":\"é\",\"updated\":1.5}");
    assert_str(judged.item.json, "{\"updated\":1.50,\"id\":\"é\"}");
    assert_keyed_by_fingerprint(judged);
    assert_int_equal(judged.item.date_ms, NO_DATE);
}

static void a_feeds_restless_fields_are_not_fingerprinted(void **state) {
    const Judged judged = judge(*state, "{`kind`:`web`,`mode`:`atom`}",
                                "{`guid`:`g`,`updated`:`x`,`pubDate`:`y`,`extensions`:{`a:b`:1}}");
    assert_fingerprint_of(judged.item, "{\"guid\":\"g\"}");
    assert_keyed_by_fingerprint(judged);
}

static void ignore_takes_names_dotted_paths_and_jsonpaths(void **state) {
    const Judged judged =
        judge(*state, "{" ROWS ",`ignore`:[`seen`,`a.b`,`rows.at`,`$..ttl`,`$id`,`no.such`]}",
              "{`seen`:1,`a.b`:2,`$id`:3,`rows`:[{`at`:4,`id`:5,`ttl`:6}]}");
    assert_fingerprint_of(judged.item, "{\"rows\":[{\"id\":5}]}");
    assert_holds(judged.item.json.data, "\"seen\":1");
}

static void a_feeds_default_key_is_guid_then_link_then_title_and_date(void **state) {
    static const char *const cases[][2] = {
        {"{`guid`:`g`,`link`:`l`}", "g"},
        {"{`guid`:``,`link`:`l`,`title`:`t`}", "l"},
        {"{`title`:`t`,`isoDate`:`2026-01-02T03:04:05Z`}", "t\n2026-01-02T03:04:05Z"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const Judged judged = judge(*state, "{" FEED "}", cases[i][0]);
        assert_str(judged.key, cases[i][1]);
        assert_int_equal(judged.item.flags, ITEM_OWN_KEY | ITEM_DEFAULT_KEY);
        assert_true(same_digest(judged.item.key, hash_sha256(str_of(cases[i][1]))));
    }
    const Judged bare = judge(*state, "{" FEED "}", "{`title`:`t`}");
    assert_keyed_by_fingerprint(bare);
    assert_int_equal(bare.item.flags, 0);
}

static void a_group_keys_by_link_and_a_bucket_by_object(void **state) {
    assert_str(judge(*state, "{" FEED ",`dedupe_group`:`news`}", "{`guid`:`g`,`link`:`l`}").key,
               "l");
    assert_str(judge(*state, "{" FEED ",`dedupe_group`:`news`}", "{`guid`:`g`}").key, "g");
    assert_str(judge(*state, "{`kind`:`web`,`dedupe_group`:`news`}", "{`link`:`l`}").key, "l");
    const Judged object =
        judge(*state, "{`kind`:`polling`,`source_type`:`s3_bucket`}", "{`key`:`a b`}");
    assert_str(object.key, "a b");
    assert_int_equal(object.item.flags, ITEM_OWN_KEY);
    assert_keyed_by_fingerprint(
        judge(*state, "{`source_type`:`s3_bucket`,`key`:false}", "{`key`:`a`}"));
}

static void a_key_is_an_expression_a_path_or_a_field(void **state) {
    static const char *const cases[][2] = {
        {"id", "9007199254740993"}, {"by.name", "é"},
        {"$.by.name", "é"},         {"$['id','zero']", "[9007199254740993,0]"},
        {"${{ item.zero }}", "0"},  {"${{ item.by.name }}-${{ item.zero }}", "é-0"},
        {"price", "1.5"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const Judged judged =
            judge(*state, arena_printf(*state, "{" FEED ",`key`:`%s`}", cases[i][0]).data,
                  "{`id`:9007199254740993,`by`:{`name`:`é`},`zero`:0,`price`:1.50}");
        assert_str(judged.key, cases[i][1]);
        assert_int_equal(judged.item.flags, ITEM_OWN_KEY);
    }
}

static void a_missing_or_empty_key_falls_back_to_the_fingerprint(void **state) {
    static const char *const items[] = {"{}", "{`id`:null}", "{`id`:``}", "{`id`:[]}"};
    for (size_t i = 0; i < COUNT_OF(items); i++) {
        const Judged judged = judge(*state, "{" ROWS ",`key`:`$.id`}", items[i]);
        assert_keyed_by_fingerprint(judged);
        assert_int_equal(judged.item.flags, ITEM_KEY_MISSING);
    }
}

static void a_given_key_yields_to_a_configured_one(void **state) {
    const Value *body = json_of(*state, "{`id`:7}");
    Item item;
    Str key = {0};
    item_judge(rules_of(*state, "{`kind`:`webhook`}"), body, STR("header"), *state, &item, &key);
    assert_str(key, "header");
    item_judge(rules_of(*state, "{`kind`:`webhook`,`key`:`id`}"), body, STR("header"), *state,
               &item, &key);
    assert_str(key, "7");
}

static void a_filtered_item_keeps_only_its_own_key(void **state) {
    const char *options = "{" ROWS ",`where`:`${{ item.n > 1 }}`,`key`:`${{ item.id | int }}`}";
    const Judged keyed = judge(*state, options, "{`id`:7,`n`:1}");
    assert_int_equal(keyed.item.flags, ITEM_FILTERED | ITEM_OWN_KEY);
    assert_true(same_digest(keyed.item.key, hash_sha256(STR("7"))));
    assert_int_equal(keyed.item.json.len, 0);
    const Judged keyless = judge(*state, options, "{`id`:`x`,`n`:1}");
    assert_int_equal(keyless.item.flags, ITEM_FILTERED);
    assert_int_equal(keyless.item.error.len, 0);
}

static void an_item_that_breaks_where_or_its_key_says_why(void **state) {
    const Judged where =
        judge(*state, "{" ROWS ",`where`:`${{ item.n | int }}`,`key`:`n`}", "{`n`:`x`}");
    assert_holds(where.item.error.data, "where failed: ${{ item.n | int }}: \"x\" is not a number");
    assert_keyed_by_fingerprint(where);
    assert_str(where.item.json, "{\"n\":\"x\"}");
    const Judged key = judge(*state, "{" ROWS ",`key`:`${{ item.n + 1 }}`}", "{`n`:`x`}");
    assert_holds(key.item.error.data, "the key failed");
    assert_keyed_by_fingerprint(key);
}

static void a_feed_item_is_recognised_under_a_new_guid(void **state) {
    const char *format = "{`guid`:`%s`,`title`:`%s`,`link`:`l`,`isoDate`:`2026-01-02T03:04:05Z`}";
    const Item old = judge(*state, "{" FEED "}", arena_printf(*state, format, "1", "t").data).item;
    const Item same = judge(*state, "{" FEED "}", arena_printf(*state, format, "2", "t").data).item;
    const Item other =
        judge(*state, "{" FEED "}", arena_printf(*state, format, "3", "u").data).item;
    assert_int_equal(old.date_ms, INT64_C(1767323045000));
    assert_true(old.title_date == same.title_date && old.title_link == same.title_link);
    assert_true(old.title_date != other.title_date && old.title_link != other.title_link);
    const Item untitled = judge(*state, "{" FEED "}", "{`link`:`l`}").item;
    assert_true(untitled.title_date == 0 && untitled.title_link == 0);
}

static void savings_change_nothing_but_the_json(void **state) {
    const char *text = "{`guid`:`g?1`,`title`:`t`,`link`:`l`,`isoDate`:`2026-01-02T03:04:05Z`}";
    const Item plain = judge(*state, "{" FEED "}", text).item;
    Item saving;
    item_judge_saving(rules_of(*state, "{" FEED "}"), json_of(*state, text),
                      (ItemSavings){plain.date_ms, true}, *state, &saving);
    assert_true(plain.json.len > 0 && saving.json.len == 0);
    assert_true(same_digest(plain.key, saving.key));
    assert_true(same_digest(plain.fingerprint, saving.fingerprint));
    assert_true(plain.flags == saving.flags && plain.date_ms == saving.date_ms &&
                plain.title_date == saving.title_date && plain.title_link == saving.title_link &&
                plain.title_stem == saving.title_stem && plain.parts == saving.parts);
}

static void a_correlation_is_an_expression_a_path_or_a_regex(void **state) {
    static const char *const cases[][2] = {{"$.id", "7"},
                                           {"${{ item.text | lower }}", "see inc-42"},
                                           {"INC-([0-9]+)", "42"},
                                           {"INC-[0-9]+", "INC-42"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *options =
            arena_printf(*state, "{`correlation_expression`:`%s`}", cases[i][0]).data;
        const Item item = judge(*state, options, "{`id`:7,`text`:`See INC-42`}").item;
        assert_str(item.correlation, cases[i][1]);
        assert_int_equal(item.error.len, 0);
        assert_holds(judge(*state, options, "{}").item.error.data, "has no id");
    }
}

static void with_changed_only_the_whole_list_is_correlated(void **state) {
    const char *options = "{`changed`:true,`correlation_expression`:`$.count`}";
    Item item = judge(*state, options, "{}").item;
    assert_int_equal(item.error.len + item.correlation.len, 0);
    item_correlate(rules_of(*state, options), json_of(*state, "{`count`:2}"), *state, &item);
    assert_str(item.correlation, "2");
}

static void bad_rules_name_their_option(void **state) {
    static const char *const cases[][2] = {
        {"{`where`:`item.n > 1`}", "where: this is text"},
        {"{`where`:`${{ steps.a }}`}", "unknown root \"steps\""},
        {"{`key`:`${{ env.A }}`}", "key: ${{ env.A }}: env gives a secret"},
        {"{`key`:`$.[`}", "key: the JSONPath is not valid"},
        {"{`ignore`:[`${{ item.a }}`]}", "ignore: an expression"},
        {"{`correlation_expression`:`(`}", "correlationExpression: the regex is not valid"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const ItemRules *rules = NULL;
        Error err;
        assert_int_equal(
            item_rules_compile(json_of(*state, cases[i][0]), NULL, *state, &rules, &err),
            ERR_INVALID);
        assert_holds(err.message, cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(the_fingerprint_is_sha256_of_canonical_json),
        ARENA_TEST(a_feeds_restless_fields_are_not_fingerprinted),
        ARENA_TEST(ignore_takes_names_dotted_paths_and_jsonpaths),
        ARENA_TEST(a_feeds_default_key_is_guid_then_link_then_title_and_date),
        ARENA_TEST(a_group_keys_by_link_and_a_bucket_by_object),
        ARENA_TEST(a_key_is_an_expression_a_path_or_a_field),
        ARENA_TEST(a_missing_or_empty_key_falls_back_to_the_fingerprint),
        ARENA_TEST(a_given_key_yields_to_a_configured_one),
        ARENA_TEST(a_filtered_item_keeps_only_its_own_key),
        ARENA_TEST(an_item_that_breaks_where_or_its_key_says_why),
        ARENA_TEST(a_feed_item_is_recognised_under_a_new_guid),
        ARENA_TEST(savings_change_nothing_but_the_json),
        ARENA_TEST(a_correlation_is_an_expression_a_path_or_a_regex),
        ARENA_TEST(with_changed_only_the_whole_list_is_correlated),
        ARENA_TEST(bad_rules_name_their_option),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
