/* Arenas, buffers, errors, digests, clocks and the timer heap. */
#include "tests/support/check.h"

#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/base/heap.h"
#include "common/text/text.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

static void arena_memory_is_zeroed_aligned_and_never_shared(void **state) {
    for (int round = 0; round < 3; round++) {
        unsigned char *blocks[40];
        for (size_t i = 0; i < COUNT_OF(blocks); i++) {
            const size_t size = 1 + i * i * (i % 3 ? 1 : 97);
            blocks[i] = arena_alloc(*state, size);
            assert_int_equal((uintptr_t)blocks[i] % 8, 0);
            assert_int_equal(blocks[i][0] | blocks[i][size - 1], 0);
            memset(blocks[i], (int)i + 1, size);
        }
        for (size_t i = 0; i < COUNT_OF(blocks); i++)
            assert_int_equal(blocks[i][0], i + 1);
        arena_reset(*state);
    }
}

static void printing_works_at_every_length(void **state) {
    for (size_t len = 0; len < 600; len++) {
        const Str text = repeated(*state, "x", len);
        assert_str(arena_printf(*state, "%s", text.data), text.data);
        CLEANUP(buf_free) Buf buf = {0};
        buf_add_char(&buf, '>');
        buf_printf(&buf, "%s", text.data);
        assert_int_equal(buf.len, len + 1);
        assert_string_equal(buf.data + 1, text.data);
    }
}

static void an_error_may_quote_itself(void **state) {
    (void)state;
    Error err;
    error_set(&err, ERR_INVALID, "Try again.", "inner");
    assert_int_equal(error_set(&err, ERR_LIMIT, err.hint, "outer (%s)", err.message), ERR_LIMIT);
    assert_int_equal(error_prefix(&err, "line %d", 3), ERR_LIMIT);
    assert_string_equal(err.message, "line 3: outer (inner)");
    assert_string_equal(err.hint, "Try again.");
}

static void a_long_error_is_cut_at_a_characters_end(void **state) {
    Error err;
    error_set(&err, ERR_INVALID, NULL, "%s", repeated(*state, "€", 400).data);
    assert_str(repeated(*state, "€", 170), err.message);
}

static void assert_digest(Sha256 digest, const char *expected) {
    char hex[SHA256_HEX_SIZE];
    hash_hex(&digest, hex);
    assert_string_equal(hex, expected);
}

static void digests_match_their_published_vectors(void **state) {
    (void)state;
    const Sha256 abc = hash_sha256(STR("abc"));
    assert_digest(abc, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    assert_int_equal(hash_short(&abc), UINT64_C(0xba7816bf8f01cfea));
    assert_digest(hash_hmac_sha256(STR("Jefe"), STR("what do ya want for nothing?")),
                  "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843");
    assert_digest(hash_hmac_sha256((Str){0}, (Str){0}),
                  "b613679a0814d9ec772f95d778c35fc5ff1697c493715653c6c712144292c5ad");
    assert_int_equal(hash_fast((Str){0}, 0), UINT64_C(0x2d06800538d394c2));
}

/* These hashes are stored, and compared between machines. */
static void a_fast_hash_does_not_depend_on_the_processor(void **state) {
    enum { MAX_BYTES = 5000 };
    uint64_t random = 1;
    char *bytes = arena_alloc(*state, MAX_BYTES + 8);
    for (size_t i = 0; i < MAX_BYTES + 8; i++)
        bytes[i] = (char)hash_next_random(&random);
    for (size_t len = 0; len < MAX_BYTES; len++) {
        const uint64_t seed = len % 3 ? hash_next_random(&random) : 0;
        const Str data = {bytes + len % 8, len};
        assert_int_equal(hash_fast(data, seed), XXH3_64bits_withSeed(data.data, len, seed));
    }
}

static void only_the_whole_secret_is_the_same_secret(void **state) {
    (void)state;
    assert_true(hash_same_secret(STR("token"), STR("token")));
    assert_false(hash_same_secret(STR("token"), STR("toke")));
    assert_false(hash_same_secret(STR(""), STR("token")));
}

static void instants_are_written_as_rfc_3339(void **state) {
    (void)state;
    char text[CLOCK_TEXT_SIZE];
    assert_string_equal(clock_format(INT64_C(1767323045678), text), "2026-01-02T03:04:05Z");
    assert_string_equal(clock_format_ms(INT64_C(1767323045678), text), "2026-01-02T03:04:05.678Z");
    assert_string_equal(clock_format_ms(-1, text), "1969-12-31T23:59:59.999Z");
    assert_string_equal(clock_format(NEVER_MS, text), "9999-12-31T23:59:59Z");
    assert_string_equal(clock_format(NO_DATE, text), "0000-01-01T00:00:00Z");
}

static void durations_read_and_write(void **state) {
    (void)state;
    static const char *const cases[][2] = {{"250ms", "250ms"},  {"90s", "1m30s"}, {"0s", "0s"},
                                           {"1h30m", "1h30m"},  {"7d", "7d"},     {"1.5h", "1h30m"},
                                           {" 1m 5ms", "1m5ms"}};
    int64_t ms = 0;
    char text[CLOCK_TEXT_SIZE];
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(clock_parse_duration(str_of(cases[i][0]), &ms));
        assert_string_equal(clock_format_duration(ms, text), cases[i][1]);
    }
    static const char *const refused[] = {
        "", "5", "m", "-5m", "5x", "1h30", "99999999999999999999d"};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_false(clock_parse_duration(str_of(refused[i]), &ms));
}

static void the_heap_always_offers_the_earliest_timer(void **state) {
    (void)state;
    CLEANUP(heap_free) Heap heap = {0};
    HeapNode nodes[64] = {{0}};
    bool present[COUNT_OF(nodes)] = {0};
    for (uint64_t step = 0; step < 20000; step++) {
        const uint64_t random = hash_fast(STR("seed"), step);
        const size_t which = random % COUNT_OF(nodes);
        present[which] = (random >> 8) % 3 != 0;
        if (present[which])
            heap_set(&heap, &nodes[which], (int64_t)(random >> 16) % 100);
        else
            heap_remove(&heap, &nodes[which]);
        int64_t earliest = NEVER_MS;
        for (size_t i = 0; i < COUNT_OF(nodes); i++)
            if (present[i] && nodes[i].at < earliest)
                earliest = nodes[i].at;
        assert_int_equal(heap_first_at(&heap), earliest);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(arena_memory_is_zeroed_aligned_and_never_shared),
        ARENA_TEST(printing_works_at_every_length),
        ARENA_TEST(an_error_may_quote_itself),
        ARENA_TEST(a_long_error_is_cut_at_a_characters_end),
        ARENA_TEST(digests_match_their_published_vectors),
        ARENA_TEST(a_fast_hash_does_not_depend_on_the_processor),
        ARENA_TEST(only_the_whole_secret_is_the_same_secret),
        ARENA_TEST(instants_are_written_as_rfc_3339),
        ARENA_TEST(durations_read_and_write),
        ARENA_TEST(the_heap_always_offers_the_earliest_timer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
