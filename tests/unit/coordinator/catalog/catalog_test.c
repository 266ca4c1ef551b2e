#include "coordinator/catalog/span.h"

#include "common/base/hash.h"
#include "tests/support/check.h"

#include <stdio.h>

enum { NAMES = 40 };

static Config *parse(const char *workflows) {
    CLEANUP(buf_free) Buf text = {0};
    CLEANUP(buf_free) Buf report = {0};
    buf_printf(&text, "workflows: {%s}", workflows);
    Config *config = config_parse(buf_str(&text), "test", "/", (ConfigOptions){0}, &report);
    if (!config)
        fail_msg("%s", report.data);
    return config;
}

/* The workflows w00 to w39 whose bits are set. */
static Config *config_of(uint64_t bits) {
    CLEANUP(buf_free) Buf workflows = {0};
    for (unsigned i = 0; i < NAMES; i++)
        if (bits >> i & 1)
            buf_printf(&workflows, "w%02u: {trigger: {rss: {url: 'http://a.test/'}}}, ", i);
    return parse(buf_str(&workflows).data);
}

/* An array kept beside the catalog by its observer alone, as the registry's are. */
typedef struct {
    const WorkflowSpec *by_slot[NAMES];
    size_t count;
} Mirror;

static void follow(void *context, const CatalogChange *change) {
    Mirror *mirror = context;
    if (change->was)
        assert_ptr_equal(mirror->by_slot[change->slot], change->was);
    else
        assert_int_equal(change->slot, mirror->count++);
    mirror->by_slot[change->slot] = change->spec ? change->spec : mirror->by_slot[--mirror->count];
}

static void assert_has_names(const Catalog *catalog, const Mirror *mirror, uint64_t bits) {
    size_t place = 0;
    for (unsigned i = 0; i < NAMES; i++) {
        char name[8];
        (void)snprintf(name, sizeof name, "w%02u", i);
        size_t found_at;
        const WorkflowSpec *spec = catalog_find(catalog, name, &found_at);
        assert_int_equal(found_at, place);
        assert_int_equal(spec != NULL, bits >> i & 1);
        if (spec)
            assert_ptr_equal(mirror->by_slot[catalog_slot_at(catalog, place++)], spec);
    }
    assert_int_equal(catalog_count(catalog), place);
    assert_int_equal(mirror->count, place);
}

static void puts_and_removals_in_any_order_keep_names_and_slots(void **state) {
    (void)state;
    Config *empty = config_of(0);
    Catalog *catalog = catalog_new(empty);
    Mirror mirror = {0};
    const CatalogObserver observer = {follow, &mirror};
    uint64_t bits = 0, random = 1;
    for (int i = 0; i < 2000; i++) {
        const uint64_t bit = UINT64_C(1) << hash_next_random(&random) % NAMES;
        const uint64_t generation = catalog_generation(catalog), before = bits;
        Config *one = config_of(bit);
        bits = hash_next_random(&random) % 2 ? bits | bit : bits & ~bit;
        if (bits & bit)
            catalog_put(catalog, one, one->workflows, observer);
        else
            catalog_remove(catalog, one->workflows->name, observer);
        /* The catalog keeps what it needs. */
        config_destroy(&one);
        assert_has_names(catalog, &mirror, bits);
        assert_int_equal(catalog_generation(catalog) != generation, ((before | bits) & bit) != 0);
    }
    catalog_destroy(&catalog);
    config_destroy(&empty);
}

static void a_reload_leaves_its_own_workflows_and_no_other(void **state) {
    (void)state;
    Config *config = config_of(0), *other = config_of(1 << 7);
    Catalog *catalog = catalog_new(config);
    Mirror mirror = {0};
    const CatalogObserver observer = {follow, &mirror};
    for (uint64_t seed = 0; seed < 100; seed++) {
        catalog_put(catalog, other, other->workflows, observer);
        const uint64_t bits = hash_mix(seed, 0) & ~(UINT64_C(1) << 7);
        config_destroy(&config);
        config = config_of(bits);
        catalog_reload(catalog, config, observer);
        assert_has_names(catalog, &mirror, bits);
    }
    catalog_destroy(&catalog);
    config_destroy(&config);
    config_destroy(&other);
}

static void a_definition_stands_for_its_sources_alone(void **state) {
    (void)state;
    Config *config =
        parse("news: {trigger: {rss: {}}, sources: {a: 'http://a.test/', "
              "b: 'http://b.test/'}}, news-x: {trigger: {rss: {url: 'http://x.test/'}}},"
              "newsy: {trigger: {rss: {url: 'http://y.test/'}}}");
    Catalog *catalog = catalog_new(config);
    WorkflowSpan span;
    assert_true(span_find(catalog, "news", &span));
    assert_int_equal(span.end - span.first, 2);
    assert_string_equal(span_first(catalog, "news")->name, "news.a");
    assert_false(span_has(&span, span_first(catalog, "newsy")));
    span_skip_past(catalog, "news.a", &span);
    assert_string_equal(catalog_at(catalog, span.first)->name, "news.b");
    Error err;
    assert_int_equal(span_resolve(catalog, "nevs", &span, &err), ERR_NOT_FOUND);
    assert_string_equal(err.hint, "Did you mean \"news\"?");
    catalog_destroy(&catalog);
    config_destroy(&config);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(puts_and_removals_in_any_order_keep_names_and_slots),
        cmocka_unit_test(a_reload_leaves_its_own_workflows_and_no_other),
        cmocka_unit_test(a_definition_stands_for_its_sources_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
