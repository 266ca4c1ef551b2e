/* Loads a config and prints what came of it as JSON, for tests and for measuring.
 *
 *   config_dump CONFIG            workflows, policy and snapshot, with their secrets
 *   config_dump CONFIG --memory   the number of workflows, and the heap bytes that they keep */
#include "common/json/json.h"
#include "coordinator/config/config.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>

static size_t heap_bytes(void) {
    const struct mallinfo2 info = mallinfo2();
    return info.uordblks + info.hblkhd;
}

static const Value *describe(const WorkflowSpec *workflow, Arena *arena) {
    Value *map = value_map(arena);
    value_set_text(arena, map, "url", workflow->url);
    value_set_text(arena, map, "shown_url", workflow->shown_url);
    value_set_text(arena, map, "host", workflow->host);
    value_set_text(arena, map, "title", spec_labels(workflow).title);
    value_set_text(arena, map, "category", spec_labels(workflow).category);
    value_set_text(arena, map, "hashes",
                   arena_printf(arena, "%016" PRIx64 " %016" PRIx64 " %016" PRIx64,
                                workflow->selection_hash, workflow->trigger_hash,
                                workflow->definition->edit_hash)
                       .data);
    value_set(arena, map, "options", workflow->trigger->options);
    return map;
}

static void print_all(const Config *config) {
    CLEANUP(arena_free) Arena arena = {0};
    Value *all = value_map(&arena), *workflows = value_map(&arena);
    for (size_t i = 0; i < config->workflow_count; i++)
        value_add_member(&arena, workflows, str_of(config->workflows[i].name),
                         describe(&config->workflows[i], &arena));
    value_set(&arena, all, "workflows", workflows);
    value_set(&arena, all, "policy", json_parse_own(config->policy_json, &arena));
    value_set(&arena, all, "snapshot", json_parse_own(config->snapshot, &arena));
    puts(json_text(&arena, all).data);
}

int main(int argc, char **argv) {
    if (argc < 2)
        return 2;
    const size_t before = heap_bytes();
    CLEANUP(buf_free) Buf report = {0};
    CLEANUP(config_destroy) Config *config = config_load(argv[1], (ConfigOptions){0}, &report);
    fputs(buf_str(&report).data, stderr);
    if (!config)
        return 2;
    if (argc > 2)
        printf("{\"workflows\": %zu, \"bytes\": %zu}\n", config->workflow_count,
               heap_bytes() - before);
    else
        print_all(config);
    return 0;
}
