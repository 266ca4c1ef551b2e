#include "coordinator/runs/steps/render.h"

#include "common/base/redact.h"
#include "common/json/json.h"
#include "coordinator/config/worker_revision.h"
#include "coordinator/delivery/lanes.h"
#include "coordinator/delivery/notice.h"

typedef struct {
    StepRender step;
    RunContext *context;
    const StepCall *call;
} Render;

static Str item_json(const StepRender *step) {
    const Render *render = CONTAINER_OF(step, Render, step);
    return render->call->element ? json_text(step->arena, render->call->element)
                                 : scope_payload(render->context)->item;
}

static Scope scope_for(const StepRender *step, const Value *element) {
    return scope_of(CONTAINER_OF(step, Render, step)->context, element);
}

static Render begin(RunContext *context, const StepCall *call) {
    return (Render){.step = {.arena = context->arena,
                             .scope = scope_of(context, call->element),
                             .item = call->element ? call->element : scope_item(context),
                             .directory = context->runs->config->directory,
                             .part = call->state->part,
                             .item_json = item_json,
                             .scope_for = scope_for,
                             .fields = value_map(context->arena)},
                    .context = context,
                    .call = call};
}

/* Made of nothing that a restore changes, so not of the run's id. */
static void make_delivery_id(RunContext *context, const StepCall *call, char out[SHA256_HEX_SIZE]) {
    const RunPayload *payload = scope_payload(context);
    CLEANUP(buf_free) Buf parts = {0};
    record_add_str(&parts, payload->claim);
    record_add_uint(&parts, payload->subscription);
    record_add_str(&parts, call->identity);
    record_add_str(&parts, call->indexes);
    record_add_uint(&parts, context->record->replay);
    if (call->state->part.number > 0)
        record_add_uint(&parts, call->state->part.number);
    const Sha256 hash = hash_sha256(buf_str(&parts));
    hash_hex(&hash, out);
}

static const Value *prepare_notice(const Render *render, const char *delivery_id, Action *action) {
    const RunRecord *record = render->context->record;
    const StepMessage *message = &render->step.message;
    const Notice notice = {.channel = message->channel,
                           .delivery_id = delivery_id,
                           .timeout_ms = render->call->step->timeout_ms,
                           .time_ms = record->created_ms,
                           .source = record->workflow.data,
                           .workflow = record->workflow.data,
                           .run = record->id,
                           .message = message->message,
                           .title = message->title,
                           .severity = message->severity,
                           .dedup_key = message->dedup_key,
                           .key = message->key,
                           .resolve = message->resolve,
                           .html = message->html,
                           .receiver = message->receiver,
                           .item = item_json(&render->step)};
    return notice_prepare(&notice, render->step.arena, action);
}

int render_route(RunContext *context, const StepCall *call, LanePlace *place, JobNeeds *needs,
                 Error *err) {
    const Step *step = call->step;
    const Render render = begin(context, call);
    StepRoute route = {0};
    if (step->type->route(step->compiled, &render.step, &route, err) < 0)
        return err->code;
    place->kind = route.channel ? LANE_CHANNEL : route.origin.len ? LANE_ORIGIN : LANE_PROGRAM;
    place->lane = route.channel ? str_of(route.channel->name)
                                : redact_copy(context->arena,
                                              route.origin.len ? route.origin : route.program);
    if (worker_pool_is_named(&step->pool) &&
        !(route.channel && worker_pool_is_named(&route.channel->pool)))
        place->lane = lanes_name_in_pool(place->lane, &step->pool, context->arena);
    place->key = route.key.len ? hash_fast(route.key, hash_fast(place->lane, place->kind)) | 1 : 0;
    place->urgent = route.urgent;
    place->own_retry = step->own_retry;
    place->ordered = context->workflow->definition->ordered != ORDERED_NONE;
    *needs = (JobNeeds){.needs_exec = step->type->needs_exec,
                        .pool = step->pool,
                        .budget = route.in_browser ? BUDGET_RENDERS : BUDGET_STEPS,
                        .revision =
                            route.channel
                                ? worker_revision_for_channel(route.channel->options)
                                : worker_revision_for_step(step_type_name(step->type),
                                                           context->workflow->definition->stored)};
    return 0;
}

int render_action(RunContext *context, const StepCall *call, Action *action, const Value **fields,
                  Error *err) {
    const Step *step = call->step;
    Arena *arena = context->arena;
    char delivery_id[SHA256_HEX_SIZE];
    make_delivery_id(context, call, delivery_id);
    Render render = begin(context, call);
    value_set_text(arena, render.step.fields, "kind", step_type_name(step->type));
    value_set_text(arena, render.step.fields, "delivery_id", delivery_id);
    value_set_int(arena, render.step.fields, "timeout", step->timeout_ms);
    if (step->type->render(step->compiled, &render.step, err) < 0)
        return err->code;
    call->state->next_part = render.step.next_part;
    if (render.step.message.channel) {
        *fields = prepare_notice(&render, delivery_id, action);
        return 0;
    }
    if (context->workflow->definition->stored)
        value_set(arena, render.step.fields, "untrusted", value_bool(true));
    *fields = render.step.fields;
    *action = (Action){.json = json_text(arena, *fields), .timeout_ms = step->timeout_ms};
    return 0;
}

int render_pause(RunContext *context, const StepCall *call, int64_t *ms, const Value **fields,
                 Error *err) {
    Render render = begin(context, call);
    if (call->step->type->render(call->step->compiled, &render.step, err) < 0)
        return err->code;
    *ms = render.step.wait_ms;
    *fields = render.step.fields;
    return 0;
}
