#include "coordinator/runs/steps/scope.h"

#include "common/json/json.h"
#include "common/net/s3_sign.h"
#include "coordinator/config/secrets/aws_role.h"
#include "coordinator/runs/instances.h"
#include "coordinator/runs/queues.h"
#include "proto/types/source_type.h"

#include <inttypes.h>
#include <stdlib.h>

/* Counted for each attachment besides its size, so that the list of them stays short. */
enum { PARSED_OVERHEAD = 4 * KIB };

typedef struct Parsed {
    uint64_t number;
    const Value *value;
    struct Parsed *next;
} Parsed;

struct Inputs {
    Arena arena;
    RunPayload payload;
    const Value *item, *feed;
    const Value *roots; /* those that stay the same while the run lasts */
    const Value *instance;
    uint64_t instance_version;
    Parsed *parsed;
    size_t weight, allowance;
};

void inputs_destroy(Inputs **inputs) {
    if (*inputs)
        arena_free(&(*inputs)->arena);
    free(*inputs);
    *inputs = NULL;
}

size_t inputs_weight(const Inputs *inputs) {
    return inputs ? inputs->weight : 0;
}

bool inputs_worth_keeping(Inputs *inputs) {
    if (!inputs->allowance)
        inputs->allowance = 2 * inputs->weight + MIB;
    return inputs->weight <= inputs->allowance;
}

static const Value *parse(Inputs *inputs, Str json) {
    inputs->weight += json.len;
    const Value *value = json.len ? json_parse_own(json, &inputs->arena) : NULL;
    return value ? value : value_null();
}

static Inputs *inputs_of(RunContext *context) {
    if (context->inputs)
        return context->inputs;
    Inputs *inputs = context->inputs = mem_alloc(sizeof *inputs);
    inputs->payload = context->payload ? *context->payload
                                       : run_payload_get(context->runs->store, context->record->id,
                                                         &inputs->arena);
    inputs->item = parse(inputs, inputs->payload.item);
    inputs->feed = parse(inputs, inputs->payload.feed);
    return inputs;
}

const RunPayload *scope_payload(RunContext *context) {
    return &inputs_of(context)->payload;
}

const Value *scope_item(RunContext *context) {
    return inputs_of(context)->item;
}

const Value *scope_attachment(RunContext *context, uint64_t number) {
    Inputs *inputs = inputs_of(context);
    for (const Parsed *parsed = inputs->parsed; parsed; parsed = parsed->next)
        if (parsed->number == number)
            return parsed->value;
    const Str json =
        run_attachment_get(context->runs->store, context->record->id, number, context->arena);
    Parsed *parsed = arena_alloc(&inputs->arena, sizeof *parsed);
    *parsed = (Parsed){.number = number, .value = parse(inputs, json), .next = inputs->parsed};
    inputs->parsed = parsed;
    inputs->weight += PARSED_OVERHEAD;
    return parsed->value;
}

void scope_forget_attachment(RunContext *context, uint64_t number) {
    for (Parsed *parsed = context->inputs ? context->inputs->parsed : NULL; parsed;
         parsed = parsed->next)
        if (parsed->number == number)
            parsed->number = 0;
}

static const Value *text_or_null(Arena *arena, Str text) {
    return text.len ? value_string(arena, text) : value_null();
}

static const Value *member_or_null(const Value *map, const char *name) {
    const Value *member = value_get(map, name);
    return member ? member : value_null();
}

const char *scope_op(const RunPayload *payload) {
    return payload->is_delete ? "delete" : payload->previous_fingerprint.len ? "update" : "insert";
}

Value *scope_source(const WorkflowSpec *workflow, const Value *feed, Arena *arena) {
    Value *source = value_map(arena);
    value_set_text(arena, source, "name",
                   workflow->source_name ? workflow->source_name : workflow->name);
    value_set_text(arena, source, "title",
                   spec_labels(workflow).title ? spec_labels(workflow).title
                                               : value_get_text(feed, "title"));
    value_set_text(arena, source, "category", spec_labels(workflow).category);
    if (spec_labels(workflow).vars)
        value_set(arena, source, "vars", value_copy(arena, spec_labels(workflow).vars));
    return source;
}

static const Value *trigger_root(const RunContext *context, const Value *observed_at,
                                 Arena *arena) {
    const RunPayload *payload = &context->inputs->payload;
    Value *web = value_map(arena);
    value_set(arena, web, "url", text_or_null(arena, payload->url));
    value_set_text(arena, web, "mode", value_get_text(context->workflow->trigger->options, "mode"));
    value_set(arena, web, "fingerprint", text_or_null(arena, payload->fingerprint));
    value_set(arena, web, "observed_at", observed_at);
    value_set(arena, web, "previous_fingerprint",
              text_or_null(arena, payload->previous_fingerprint));
    Value *trigger = value_map(arena);
    value_set(arena, trigger, "args", context->inputs->item);
    value_set_text(arena, trigger, "op", context->record->digest ? NULL : scope_op(payload));
    value_set(arena, trigger, "web", web);
    return trigger;
}

static const Value *run_root(const RunContext *context, const Value *created_at, Arena *arena) {
    const RunRecord *record = context->record;
    Value *run = value_map(arena);
    value_set_text(arena, run, "id", arena_printf(arena, "%" PRIu64, record->id).data);
    value_set(arena, run, "key", value_string(arena, context->inputs->payload.claim));
    value_set(arena, run, "digest", value_bool(record->digest));
    value_set(arena, run, "created_at", created_at);
    value_set_int(arena, run, "replay", (int64_t)record->replay);
    return run;
}

/* The root that has the trigger's name. */
static const Value *named_root(const RunContext *context, const Value *item, const Value *feed,
                               const Value *observed_at, Arena *arena) {
    if (context->workflow->trigger->kind != TRIGGER_RSS)
        return item;
    Value *rss = value_map(arena);
    value_set(arena, rss, "title", member_or_null(item, "title"));
    value_set(arena, rss, "link", member_or_null(item, "link"));
    value_set(arena, rss, "pubDate", member_or_null(item, "pubDate"));
    value_set(arena, rss, "item", item);
    value_set(arena, rss, "feed", feed);
    value_set(arena, rss, "timestamp", observed_at);
    return rss;
}

static const Value *fixed_roots(RunContext *context) {
    Inputs *inputs = inputs_of(context);
    if (inputs->roots)
        return inputs->roots;
    Arena *arena = &inputs->arena;
    const RunRecord *record = context->record;
    const WorkflowSpec *workflow = context->workflow;
    char time[CLOCK_TEXT_SIZE];
    const Value *created_at = value_cstring(arena, clock_format(record->created_ms, time));
    Value *names = value_map(arena);
    value_set(arena, names, "name", value_string(arena, record->workflow));
    value_set(arena, names, "definition", value_string(arena, record->definition));

    Value *roots = value_map(arena);
    value_set(arena, roots, workflow->trigger->root,
              named_root(context, inputs->item, inputs->feed, created_at, arena));
    value_set(arena, roots, "item", inputs->item);
    value_set(arena, roots, "trigger", trigger_root(context, created_at, arena));
    value_set(arena, roots, "run", run_root(context, created_at, arena));
    value_set(arena, roots, "workflow", names);
    value_set(arena, roots, "source",
              record->digest && workflow->definition->has_sources
                  ? value_null()
                  : scope_source(workflow, inputs->feed, arena));
    inputs->roots = roots;
    return roots;
}

/* What a run sees that is retried or replayed after its instance has expired. */
static Value *lost_instance(Inputs *inputs) {
    Arena *arena = &inputs->arena;
    Value *instance = value_map(arena);
    value_set(arena, instance, "id", value_string(arena, inputs->payload.instance_id));
    value_set(arena, instance, "data", inputs->item);
    value_set(arena, instance, "previous", value_null());
    value_set_int(arena, instance, "updates", 0);
    return instance;
}

static const Value *instance_root(RunContext *context) {
    const RunRecord *record = context->record;
    Inputs *inputs = context->inputs;
    if (!record->instance)
        return value_null();
    const Run *run = queues_find_run(context->runs, record->id);
    const uint64_t version = run ? instances_version(run) : 0;
    if (inputs->instance && inputs->instance_version == version)
        return inputs->instance;
    Value *instance = instances_context(context->runs, record->instance, &inputs->arena);
    if (!instance)
        instance = lost_instance(inputs);
    value_set(&inputs->arena, instance, "created", value_bool(record->created_instance));
    inputs->weight += inputs->payload.item.len + PARSED_OVERHEAD;
    inputs->instance_version = version;
    inputs->instance = instance;
    return instance;
}

static Value *copy_members(const Value *map, Arena *arena) {
    Value *copy = value_map(arena);
    for (size_t i = 0; value_kind(map) == VALUE_MAP && i < map->count; i++)
        value_add_member(arena, copy, map->members[i].name, map->members[i].value);
    return copy;
}

static const Value *steps_root(RunContext *context) {
    Arena *arena = context->arena;
    Value *steps = value_map(arena);
    for (size_t i = 0; i < context->record->step_count; i++) {
        const StepState *state = context->record->steps[i];
        if (!state->named || state->status == STEP_STATUS_OPEN ||
            state->status == STEP_STATUS_SKIPPED)
            continue;
        Value *result =
            copy_members(state->result ? scope_attachment(context, state->result) : NULL, arena);
        const Str error = state->tolerated.len ? state->tolerated : state->error;
        if (error.len)
            value_set(arena, result, "error", value_string(arena, error));
        value_add_member(arena, steps, state->name, result);
    }
    return steps;
}

/* A line about an entry of a digest reads as it would in that item's own run. */
static void focus_on_entry(RunContext *context, Value *roots, const Value *entry) {
    const Value *source = value_get(entry, "source");
    if (value_kind(source) != VALUE_MAP)
        return;
    Arena *arena = context->arena;
    Value *feed = value_map(arena);
    value_set(arena, feed, "title", member_or_null(source, "title"));
    const Value *created_at = value_get(value_get(roots, "run"), "created_at");
    value_set(arena, roots, context->workflow->trigger->root,
              named_root(context, entry, feed, created_at, arena));
    value_set(arena, roots, "source", source);
}

static int presign(void *run, const Value *item, int64_t ttl_ms, Buf *out, Error *err) {
    const RunContext *context = run;
    const Value *options = context->workflow->trigger->options;
    if (!source_type_has(source_type_of(options), SOURCE_PRESIGNS))
        return error_set(err, ERR_INVALID, "It signs with the connection of the trigger.",
                         "presign needs a trigger whose sourceType is S3Bucket");
    const Value *connection = value_get(options, "connection");
    if (context->workflow->trigger->uses_role)
        connection = aws_role_lend(connection, context->now.wall_ms, context->arena);
    return s3_presign(connection, item, ttl_ms, context->now.wall_ms, out, err);
}

Scope scope_of(RunContext *context, const Value *element) {
    Arena *arena = context->arena;
    Value *roots = copy_members(fixed_roots(context), arena);
    if (element && context->record->digest)
        focus_on_entry(context, roots, element);
    if (element)
        value_set(arena, roots, "item", element);
    value_set(arena, roots, "steps", steps_root(context));
    value_set(arena, roots, "instance", instance_root(context));
    return (Scope){.roots = roots, .presign = presign, .context = context};
}
