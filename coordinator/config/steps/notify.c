/* The `notify` step: a message for a channel. */
#include "coordinator/config/field.h"
#include "coordinator/config/pools.h"
#include "coordinator/config/steps.h"
#include "coordinator/config/steps/parts.h"

/* A template that the config leaves out is NULL. */
typedef struct {
    const Channel *channel;
    const Template *message, *title, *each, *group_by, *severity, *dedup_key, *resolve, *urgent;
    const Template *key; /* the channel's */
    bool splits;
} NotifyStep;

static const Option rows[] = {
    {"channel", OPTION_TEXT, .help = "The entry of `channels` to send to.", .required = true},
    {"message", OPTION_TEMPLATE, .help = "The text."},
    {"title", OPTION_TEMPLATE, .help = "A heading, or the subject of an email."},
    {"each", OPTION_TEMPLATE,
     .help = "A line for every element of item.items, added to the message."},
    {"group_by", OPTION_TEMPLATE,
     .help = "Groups the lines of `each` by its value, which heads each group."},
    {"overflow", OPTION_ENUM,
     .help = "For a message that is too long: split (the default with `each`), or cut.",
     .choices = OPTION_CHOICES("split", "cut")},
    {"severity", OPTION_TEMPLATE,
     .help = "PagerDuty: critical, error (the default), warning or info.",
     .choices = OPTION_CHOICES("critical", "error", "warning", "info")},
    {"dedup_key", OPTION_TEMPLATE,
     .help = "PagerDuty: names the incident. The default is the delivery id."},
    {"resolve", OPTION_CONDITION, .help = "PagerDuty: if true, resolves the incident."},
    {"urgent", OPTION_CONDITION, .help = "If true, the message passes the channel's quiet hours."},
};
OPTION_TABLE(options_notify, "notify", rows);

static void settle_severity(Loader *loader, Section *section) {
    Option row = *option_find(&options_notify, STR("severity"), FOR_ALL);
    row.type = OPTION_ENUM;
    Reading reading;
    if (steps_is_constant(value_get(section->values, "severity")) &&
        field_read(
            &(Field){.loader = loader, .row = &row, .given = section_pair(section, "severity")},
            &reading))
        section_set(loader, section, "severity", reading);
}

/* A rehearsal goes on past a channel that is not defined. */
static const Channel *undefined_channel(Str name, Arena *arena) {
    Channel *channel = arena_alloc(arena, sizeof *channel);
    *channel = (Channel){
        .name = arena_copy(arena, name).data, .type = &channel_unknown, .options = value_null()};
    return channel;
}

static void settle_overflow(Loader *loader, const Section *section, NotifyStep *step) {
    const char *overflow = value_get_text(section->values, "overflow");
    const ChannelType *type = step->channel->type;
    step->splits = overflow ? strcmp(overflow, "split") == 0 : step->each != NULL;
    if (overflow && step->splits && channel_type_has(type, CHANNEL_INCIDENTS))
        report_warning(&loader->report, section_place(section, "overflow"),
                       "Remove it: the whole message is in the incident's details.",
                       "overflow does not split an incident");
    step->splits &= type->max_size > 0 && !channel_type_has(type, CHANNEL_INCIDENTS);
}

#define NO_KEY_HINT "Give the same dedup_key to the step that opens the incident and to this one."

/* Only a warning: 0.1.0 loaded such a config, and its other workflows must go on running. */
static void check_resolve(Loader *loader, const Section *section, const NotifyStep *step) {
    const Str resolve = value_str(value_get(section->values, "resolve"));
    if (!channel_type_has(step->channel->type, CHANNEL_INCIDENTS) || !resolve.len ||
        section_pair(section, "dedup_key").key || str_is(resolve, "${{ false }}"))
        return;
    report_warning(&loader->report, section_place(section, "resolve"), NO_KEY_HINT,
                   "resolve needs a dedup_key, or it names no incident");
}

/* What the key can name depends on the workflow, so each step compiles it. */
static const Template *compile_key(StepReader *reader, const Section *section,
                                   const Channel *channel) {
    static const Option row = {.name = "the channel's key"};
    const Value *key = value_get(channel->options, "key");
    if (!key || !channel_type_has(channel->type, CHANNEL_KEYED))
        return NULL;
    return steps_compile_value(reader, &row, section_pair(section, "channel"), key);
}

static const void *compile_notify(StepReader *reader, Section *owner) {
    Loader *loader = reader->loader;
    NotifyStep *step = arena_alloc(loader->kept, sizeof *step);
    Section section;
    section_load(loader, &section, &options_notify, section_pair(owner, "notify"));
    const Value *channel = value_get(section.values, "channel");
    if (channel)
        step->channel = channels_find(loader, section_node(&section, "channel"));
    if (channel && !step->channel)
        step->channel = undefined_channel(channel->text, loader->kept);
    settle_severity(loader, &section);
    step->message = steps_compile(reader, &section, "message");
    step->title = steps_compile(reader, &section, "title");
    step->each = steps_compile(reader, &section, "each");
    step->severity = steps_compile(reader, &section, "severity");
    step->dedup_key = steps_compile(reader, &section, "dedup_key");
    step->resolve = steps_compile(reader, &section, "resolve");
    step->urgent = steps_compile(reader, &section, "urgent");
    step->group_by = steps_compile(reader, &section, "group_by");
    if (step->group_by && !section_pair(&section, "each").key)
        report_fault(&loader->report, section_place(&section, "group_by"),
                     "Add each, the line for one item.", "group_by needs each");
    if (step->channel) {
        reader->needs_no_worker = channel_type_has(step->channel->type, CHANNEL_IS_FILE);
        pools_inherit(loader, "step", &reader->pool,
                      (PoolSource){"channel", step->channel->name, &step->channel->pool,
                                   section_place(&section, "channel")});
        settle_overflow(loader, &section, step);
        check_resolve(loader, &section, step);
        step->key = compile_key(reader, &section, step->channel);
    }
    section_set(loader, owner, "notify", (Reading){section.values, section.written, section.shown});
    return step;
}

typedef struct MessageLine {
    Str text;
    struct MessageLine *next;
} MessageLine;

/* Groups keep the order in which they first came. That with no heading is the first of all, or its
 * lines would seem to belong to the one above. */
typedef struct {
    MessageLine start, *end; /* all lines, with the headings */
    Index last_lines;        /* of the groups, by heading */
    size_t bytes;
} LineGroups;

static void line_groups_free(LineGroups *groups) {
    index_free(&groups->last_lines);
}

static MessageLine *insert_line(LineGroups *groups, MessageLine *after, Str text, Arena *arena) {
    MessageLine *line = arena_alloc(arena, sizeof *line);
    *line = (MessageLine){text, after->next};
    after->next = line;
    if (groups->end == after)
        groups->end = line;
    groups->bytes += text.len + 1;
    return line;
}

static void add_to_group(LineGroups *groups, Str heading, Str text, Arena *arena) {
    MessageLine *last = (MessageLine *)index_get(&groups->last_lines, heading);
    if (!last)
        last = heading.len ? insert_line(groups, groups->end, heading, arena) : &groups->start;
    index_put(&groups->last_lines, heading, insert_line(groups, last, text, arena));
}

static int add_lines(const NotifyStep *step, StepRender *render, EscapeFn *escape, Error *err) {
    const Value *entries = value_get(render->item, "items");
    CLEANUP(line_groups_free) LineGroups groups = {.bytes = render->message.message.len};
    groups.end = &groups.start;
    for (size_t i = 0; value_kind(entries) == VALUE_LIST && i < entries->count; i++) {
        Scope scope = render->scope_for(render, value_at(entries, i));
        scope.escape = escape;
        Str heading, line;
        if (step_render_text("group_by", step->group_by, &scope, render->arena, &heading, err) <
                0 ||
            step_render_text("each", step->each, &scope, render->arena, &line, err) < 0)
            return err->code;
        add_to_group(&groups, str_trim(heading), line, render->arena);
        if (groups.bytes > TEMPLATE_MAX_BYTES)
            return error_set(err, ERR_LIMIT, "Shorten `each`, or lower the digest's `max`.",
                             "the message is over the limit of 1MiB for a rendered template");
    }
    CLEANUP(buf_free) Buf text = {0};
    buf_add_str(&text, render->message.message);
    for (const MessageLine *line = groups.start.next; line; line = line->next) {
        if (text.len > 0 && text.data[text.len - 1] != '\n')
            buf_add_char(&text, '\n');
        buf_add_str(&text, line->text);
    }
    render->message.message = arena_copy(render->arena, buf_str(&text));
    return 0;
}

static int render_text(const NotifyStep *step, StepRender *render, Error *err) {
    StepMessage *out = &render->message;
    const ChannelType *type = step->channel->type;
    out->html = str_is(value_str(value_get(step->channel->options, "format")), "html");
    Scope escaped = render->scope;
    escaped.escape = out->html ? template_escape_html : type->escape;
    const Scope *title = channel_type_has(type, CHANNEL_TITLE_APART) ? &render->scope : &escaped;
    if (step_render_text("message", step->message, &escaped, render->arena, &out->message, err) <
            0 ||
        step_render_text("title", step->title, title, render->arena, &out->title, err) < 0)
        return err->code;
    return step->each ? add_lines(step, render, escaped.escape, err) : 0;
}

static int render_incident(const NotifyStep *step, StepRender *render, Error *err) {
    StepMessage *out = &render->message;
    const Scope *scope = &render->scope;
    Arena *arena = render->arena;
    if (step_render_text("severity", step->severity, scope, arena, &out->severity, err) < 0 ||
        step_render_text("dedup_key", step->dedup_key, scope, arena, &out->dedup_key, err) < 0)
        return err->code;
    if (step->resolve && template_test(step->resolve, scope, arena, &out->resolve, err) < 0)
        return error_prefix(err, "resolve");
    if (out->resolve && !out->dedup_key.len &&
        channel_type_has(step->channel->type, CHANNEL_INCIDENTS))
        return error_set(err, ERR_INVALID, NO_KEY_HINT,
                         "resolve: there is no dedup_key to name the incident");
    return 0;
}

/* An edit may have shortened the list since the last part was sent. */
static void take_receiver(const Value *receivers, StepRender *render) {
    const uint64_t count = value_count(receivers), number = render->part.number;
    render->message.receiver = value_at(receivers, number < count ? number : count - 1);
    render->next_part.number = number + 1 < count ? number + 1 : 0;
}

static int route_notify(const void *compiled, const StepRender *render, StepRoute *out,
                        Error *err) {
    const NotifyStep *step = compiled;
    out->channel = step->channel;
    if (step->urgent &&
        template_test(step->urgent, &render->scope, render->arena, &out->urgent, err) < 0)
        return error_prefix(err, "urgent");
    if (!channel_type_has(step->channel->type, CHANNEL_INCIDENTS))
        return 0;
    return step_render_text("dedup_key", step->dedup_key, &render->scope, render->arena, &out->key,
                            err);
}

static int render_notify(const void *compiled, StepRender *render, Error *err) {
    const NotifyStep *step = compiled;
    StepMessage *out = &render->message;
    out->channel = step->channel;
    if (render_text(step, render, err) < 0 || render_incident(step, render, err) < 0 ||
        step_render_text("key", step->key, &render->scope, render->arena, &out->key, err) < 0)
        return err->code;
    if (step->splits)
        render->next_part = parts_take(out, render->part, render->arena);
    else if (step->channel->type->receivers)
        take_receiver(value_get(step->channel->options, step->channel->type->receivers), render);
    return 0;
}

/* By its name, since most of its options are credentials. */
static void show_channel(const void *compiled, Value *shown, Arena *arena) {
    const NotifyStep *step = compiled;
    value_set_text(arena, shown, "channel", step->channel->name);
}

const StepType step_notify = {
    .option = {"notify", OPTION_GROUP, .help = "Sends a message to a channel.",
               .flags = OPTION_OWN_READER, .table = &options_notify},
    .number = 0,
    .effect = STEP_ACTS,
    .compile = compile_notify,
    .route = route_notify,
    .render = render_notify,
    .shown = OPTION_CHOICES("message", "title", "severity", "dedup_key", "resolve", "key"),
    .show = show_channel,
};
