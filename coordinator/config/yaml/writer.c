#include "coordinator/config/yaml/writer.h"

#include "coordinator/config/yaml/node.h"

#include <yaml.h>

typedef struct {
    yaml_emitter_t emitter;
    yaml_event_t event;
    Arena scratch;
} YamlWriter;

static int take_output(void *out, unsigned char *bytes, size_t len) {
    buf_add(out, bytes, len);
    return 1;
}

/* A value's text is valid UTF-8, so only a lack of memory fails. */
static void emit(YamlWriter *writer, int is_made) {
    const bool is_emitted = is_made && yaml_emitter_emit(&writer->emitter, &writer->event);
    CHECK(is_emitted);
}

static void write_scalar(YamlWriter *writer, Str text, yaml_scalar_style_t style) {
    emit(writer,
         yaml_scalar_event_initialize(&writer->event, NULL, NULL, (const yaml_char_t *)text.data,
                                      (int)text.len, 1, 1, style));
}

/* libyaml quotes what the syntax needs, but knows nothing of texts that look like other values. */
static void write_text(YamlWriter *writer, Str text) {
    const Node bare = {
        .kind = NODE_SCALAR, .text = text.data, .count = (uint32_t)text.len, .plain = true};
    const bool is_mistaken =
        value_kind(node_scalar_value(&bare, &writer->scratch)) != VALUE_STRING ||
        str_is(text, "<<");
    write_scalar(writer, text,
                 is_mistaken                         ? YAML_DOUBLE_QUOTED_SCALAR_STYLE
                 : memchr(text.data, '\n', text.len) ? YAML_LITERAL_SCALAR_STYLE
                                                     : YAML_ANY_SCALAR_STYLE);
}

static void write_value(YamlWriter *writer, const Value *value) {
    yaml_event_t *event = &writer->event;
    switch (value_kind(value)) {
    case VALUE_NULL:
        write_scalar(writer, STR("null"), YAML_PLAIN_SCALAR_STYLE);
        break;
    case VALUE_BOOL:
        write_scalar(writer, str_of(value->boolean ? "true" : "false"), YAML_PLAIN_SCALAR_STYLE);
        break;
    case VALUE_NUMBER:
        write_scalar(writer, value->text, YAML_PLAIN_SCALAR_STYLE);
        break;
    case VALUE_STRING:
        write_text(writer, value->text);
        break;
    case VALUE_LIST:
        emit(writer,
             yaml_sequence_start_event_initialize(event, NULL, NULL, 1, YAML_ANY_SEQUENCE_STYLE));
        for (size_t i = 0; i < value->count; i++)
            write_value(writer, value->items[i]);
        emit(writer, yaml_sequence_end_event_initialize(event));
        break;
    case VALUE_MAP:
        emit(writer,
             yaml_mapping_start_event_initialize(event, NULL, NULL, 1, YAML_ANY_MAPPING_STYLE));
        for (size_t i = 0; i < value->count; i++) {
            write_text(writer, value->members[i].name);
            write_value(writer, value->members[i].value);
        }
        emit(writer, yaml_mapping_end_event_initialize(event));
        break;
    }
}

void yaml_write(Buf *out, const Value *value) {
    YamlWriter writer = {0};
    const bool is_ready = yaml_emitter_initialize(&writer.emitter);
    CHECK(is_ready);
    yaml_emitter_set_output(&writer.emitter, take_output, out);
    yaml_emitter_set_unicode(&writer.emitter, 1);
    yaml_emitter_set_width(&writer.emitter, -1);
    emit(&writer, yaml_stream_start_event_initialize(&writer.event, YAML_UTF8_ENCODING));
    emit(&writer, yaml_document_start_event_initialize(&writer.event, NULL, NULL, NULL, 1));
    write_value(&writer, value);
    emit(&writer, yaml_document_end_event_initialize(&writer.event, 1));
    emit(&writer, yaml_stream_end_event_initialize(&writer.event));
    yaml_emitter_delete(&writer.emitter);
    arena_free(&writer.scratch);
}
