#include "common/json/json.h"
#include "coordinator/config/yaml/node_value.h"
#include "coordinator/config/yaml/reader.h"
#include "coordinator/config/yaml/writer.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void assert_reads_back(const Value *value, Arena *arena) {
    CLEANUP(buf_free) Buf text = {0};
    CLEANUP(report_free) Report report = {0};
    yaml_write(&text, value);
    const Node *documents = yaml_read(buf_str(&text), "", arena, &report);
    if (!documents || documents->count != 1 ||
        !value_equal(node_value(documents->items[0], MIB, arena), value))
        fail_msg("%s was written as\n%s", json_text(arena, value).data, text.data);
}

static void a_definition_is_written_in_block_style(void **state) {
    (void)state;
    CLEANUP(arena_free) Arena arena = {0};
    CLEANUP(buf_free) Buf text = {0};
    yaml_write(&text, json_parse_own(STR("{\"rss\":{\"url\":\"http://a/é\",\"n\":1.50,\"t\":\"5\"},"
                                         "\"sources\":[],\"steps\":[{\"say\":\"a\\nb\"},true]}"),
                                     &arena));
    assert_string_equal(text.data, "rss:\n  url: http://a/é\n  n: 1.50\n  t: \"5\"\n"
                                   "sources: []\nsteps:\n- say: |-\n    a\n    b\n- true\n");
}

static void any_text_reads_back_as_a_key_and_as_a_value(void **state) {
    (void)state;
    static const char *const pieces[] = {
        "",  " ",  "\n", "\t", "\r",  "null", "~",  "True", "1",  "-", ".5",     "e3",     "<<",
        ":", " #", "*",  "&",  "---", "'",    "\"", "{{",   "\\", "é", "\u2028", "\uFEFF", "😀"};
    const size_t count = COUNT_OF(pieces);
    for (size_t n = 0; n < count * count * count; n++) {
        CLEANUP(arena_free) Arena arena = {0};
        const Str text = arena_printf(&arena, "%s%s%s", pieces[n % count],
                                      pieces[n / count % count], pieces[n / count / count]);
        Value *map = value_map(&arena);
        value_add_member(&arena, map, text, value_string(&arena, text));
        assert_reads_back(map, &arena);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_definition_is_written_in_block_style),
        cmocka_unit_test(any_text_reads_back_as_a_key_and_as_a_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
