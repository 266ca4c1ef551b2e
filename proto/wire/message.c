#include "proto/wire/message.h"

#include <msgpack.h>

typedef enum {
    FIELD_BOOL,
    FIELD_U32,
    FIELD_U64,
    FIELD_I64,
    FIELD_BYTES,
    FIELD_SHA256,
    FIELD_ITEMS /* of a Chunk */
} FieldType;

typedef struct {
    FieldType type;
    size_t offset;
} WireField;

typedef struct {
    const WireField *fields;
    size_t count;
} Shape;

_Static_assert(sizeof(EndStatus) == sizeof(uint32_t), "EndStatus travels as FIELD_U32");

/* The order of these rows is the wire format: add new ones at the end. */
// clang-format off
#define IN_ITEM(type, member) {FIELD_##type, offsetof(Item, member)}
#define IN(type, member) {FIELD_##type, offsetof(Message, member)}
#define SHAPE(fields) {fields, COUNT_OF(fields)}

static const WireField item_fields[] = {
    IN_ITEM(U32, flags), IN_ITEM(U64, raw), IN_ITEM(SHA256, key), IN_ITEM(SHA256, fingerprint),
    IN_ITEM(I64, date_ms), IN_ITEM(U64, title_date), IN_ITEM(U64, title_link),
    IN_ITEM(BYTES, json), IN_ITEM(BYTES, correlation), IN_ITEM(BYTES, error),
    IN_ITEM(BYTES, formers), IN_ITEM(U64, title_stem), IN_ITEM(U64, parts),
};
static const WireField hello_fields[] = {
    IN(BYTES, hello.name), IN(BYTES, hello.version), IN(BOOL, hello.allow_exec),
    IN(U32, hello.capacity), IN(U32, hello.revision), IN(BOOL, hello.allow_browser),
};
static const WireField chunk_fields[] = {
    IN(U32, chunk.number), IN(ITEMS, chunk), IN(BYTES, chunk.matched), IN(BYTES, chunk.columns),
};
static const WireField end_fields[] = {
    IN(U32, end.status), IN(U32, end.chunks), IN(BYTES, end.etag), IN(BYTES, end.last_modified),
    IN(U64, end.body_hash), IN(BYTES, end.cursor), IN(BYTES, end.resume), IN(BYTES, end.feed),
    IN(BYTES, end.warning), IN(BYTES, end.error), IN(BYTES, end.hint), IN(U32, end.http_status),
    IN(I64, end.retry_after_ms), IN(BOOL, end.rate_limited), IN(BYTES, end.moved_to),
    IN(I64, end.unsent_ms), IN(I64, end.took_ms), IN(BOOL, end.gave_way), IN(BYTES, end.found),
    IN(BOOL, end.unfetched), IN(I64, end.fresh_ms), IN(I64, end.ttl_ms),
    IN(BYTES, end.hub), IN(BYTES, end.topic),
};
static const WireField outcome_fields[] = {
    IN(BOOL, outcome.ok), IN(BOOL, outcome.retry), IN(I64, outcome.retry_after_ms),
    IN(BYTES, outcome.result), IN(BYTES, outcome.error), IN(BYTES, outcome.hint),
    IN(U32, outcome.http_status), IN(BOOL, outcome.rate_limited),
};
static const WireField poll_fields[] = {
    IN(U32, poll.flags), IN(BYTES, poll.options), IN(BYTES, poll.url), IN(BYTES, poll.shown_url),
    IN(BYTES, poll.etag), IN(BYTES, poll.last_modified), IN(U64, poll.body_hash),
    IN(BYTES, poll.cursor), IN(BYTES, poll.resume), IN(BYTES, poll.known),
    IN(U32, poll.pass_known), IN(I64, poll.created_ms), IN(BYTES, poll.body),
    IN(U32, poll.revision), IN(U32, poll.oldest_revision), IN(U32, poll.standing),
    IN(U64, poll.fetch),
};
static const WireField welcome_fields[] = {IN(U64, epoch)};
static const WireField text_fields[] = {IN(BYTES, text)};

static const Shape item_shape = SHAPE(item_fields);
static const Shape shapes[MESSAGE_BYE + 1] = {
    [MESSAGE_HELLO] = SHAPE(hello_fields),
    [MESSAGE_CHUNK] = SHAPE(chunk_fields),
    [MESSAGE_END] = SHAPE(end_fields),
    [MESSAGE_OUTCOME] = SHAPE(outcome_fields),
    [MESSAGE_PERMIT] = SHAPE(text_fields),
    [MESSAGE_WELCOME] = SHAPE(welcome_fields),
    [MESSAGE_REFUSE] = SHAPE(text_fields),
    [MESSAGE_POLICY] = SHAPE(text_fields),
    [MESSAGE_POLL] = SHAPE(poll_fields),
    [MESSAGE_ACTION] = SHAPE(text_fields),
};
// clang-format on

enum { MESSAGE_HEAD = 2 };     /* kind and job */
enum { ITEM_MIN_FIELDS = 10 }; /* those that every version sends */

static int append(void *frame, const char *data, size_t len) {
    buf_add(frame, data, len);
    return 0;
}

static void write_bytes(msgpack_packer *packer, Str bytes) {
    msgpack_pack_bin(packer, bytes.len);
    if (bytes.len > 0)
        msgpack_pack_bin_body(packer, bytes.data, bytes.len);
}

static void write_fields(msgpack_packer *packer, const Shape *shape, const void *record) {
    for (size_t i = 0; i < shape->count; i++) {
        const void *at = (const char *)record + shape->fields[i].offset;
        switch (shape->fields[i].type) {
        case FIELD_BOOL:
            (*(const bool *)at ? msgpack_pack_true : msgpack_pack_false)(packer);
            break;
        case FIELD_U32:
            msgpack_pack_uint32(packer, *(const uint32_t *)at);
            break;
        case FIELD_U64:
            msgpack_pack_uint64(packer, *(const uint64_t *)at);
            break;
        case FIELD_I64:
            msgpack_pack_int64(packer, *(const int64_t *)at);
            break;
        case FIELD_BYTES:
            write_bytes(packer, *(const Str *)at);
            break;
        case FIELD_SHA256:
            write_bytes(packer, (Str){at, SHA256_SIZE});
            break;
        case FIELD_ITEMS: {
            const Chunk *chunk = at;
            msgpack_pack_array(packer, chunk->count);
            for (size_t n = 0; n < chunk->count; n++) {
                msgpack_pack_array(packer, item_shape.count);
                write_fields(packer, &item_shape, &chunk->items[n]);
            }
            break;
        }
        }
    }
}

void message_write(Buf *frame, uint64_t session, const Message *message) {
    msgpack_packer packer;
    msgpack_packer_init(&packer, frame, append);
    if (frame->len == 0) {
        msgpack_pack_array(&packer, 2);
        msgpack_pack_uint32(&packer, PROTOCOL_VERSION);
        msgpack_pack_uint64(&packer, session);
    }
    const Shape *shape = &shapes[message->kind];
    msgpack_pack_array(&packer, MESSAGE_HEAD + shape->count);
    msgpack_pack_uint32(&packer, message->kind);
    msgpack_pack_uint64(&packer, message->job);
    write_fields(&packer, shape, message);
}

static bool read_fields(const msgpack_object *objects, size_t count, const Shape *shape,
                        Arena *arena, void *record);

static bool read_items(const msgpack_object *list, Arena *arena, Chunk *chunk) {
    if (list->type != MSGPACK_OBJECT_ARRAY)
        return false;
    const msgpack_object_array *rows = &list->via.array;
    for (size_t i = 0; i < rows->size; i++)
        if (rows->ptr[i].type != MSGPACK_OBJECT_ARRAY ||
            rows->ptr[i].via.array.size < ITEM_MIN_FIELDS)
            return false;
    Item *items = arena_alloc(arena, rows->size * sizeof *items);
    for (size_t i = 0; i < rows->size; i++) {
        const msgpack_object_array *row = &rows->ptr[i].via.array;
        if (!read_fields(row->ptr, row->size, &item_shape, arena, &items[i]))
            return false;
    }
    chunk->items = items;
    chunk->count = rows->size;
    return true;
}

static bool read_field(const msgpack_object *object, FieldType type, Arena *arena, void *at) {
    const bool is_count = object->type == MSGPACK_OBJECT_POSITIVE_INTEGER;
    const bool is_bytes = object->type == MSGPACK_OBJECT_BIN || object->type == MSGPACK_OBJECT_STR;
    switch (type) {
    case FIELD_BOOL:
        if (object->type != MSGPACK_OBJECT_BOOLEAN)
            return false;
        *(bool *)at = object->via.boolean;
        return true;
    case FIELD_U32:
        if (!is_count || object->via.u64 > UINT32_MAX)
            return false;
        *(uint32_t *)at = (uint32_t)object->via.u64;
        return true;
    case FIELD_U64:
        if (!is_count)
            return false;
        *(uint64_t *)at = object->via.u64;
        return true;
    case FIELD_I64:
        if (is_count ? object->via.u64 > INT64_MAX
                     : object->type != MSGPACK_OBJECT_NEGATIVE_INTEGER)
            return false;
        *(int64_t *)at = object->via.i64;
        return true;
    case FIELD_BYTES:
        if (!is_bytes)
            return false;
        *(Str *)at = (Str){object->via.bin.ptr, object->via.bin.size};
        return true;
    case FIELD_SHA256:
        if (!is_bytes || object->via.bin.size != SHA256_SIZE)
            return false;
        memcpy(at, object->via.bin.ptr, SHA256_SIZE);
        return true;
    case FIELD_ITEMS:
        return read_items(object, arena, at);
    }
    return false;
}

static bool read_fields(const msgpack_object *objects, size_t count, const Shape *shape,
                        Arena *arena, void *record) {
    for (size_t i = 0; i < shape->count && i < count; i++) {
        const WireField *field = &shape->fields[i];
        if (!read_field(&objects[i], field->type, arena, (char *)record + field->offset))
            return false;
    }
    return true;
}

/* Reads the two numbers that start both a header and a message. */
static bool read_head(const msgpack_object *object, Arena *arena, uint32_t *first,
                      uint64_t *second) {
    return object->type == MSGPACK_OBJECT_ARRAY && object->via.array.size >= MESSAGE_HEAD &&
           read_field(&object->via.array.ptr[0], FIELD_U32, arena, first) &&
           read_field(&object->via.array.ptr[1], FIELD_U64, arena, second);
}

static bool makes_sense(const Message *message) {
    switch (message->kind) {
    case MESSAGE_END:
        return message->end.status <= END_FAILED;
    case MESSAGE_CHUNK:
        return message->chunk.matched.len % sizeof(uint64_t) == 0;
    case MESSAGE_POLL:
        return message->poll.known.len % sizeof(uint64_t) == 0;
    default:
        return true;
    }
}

static size_t read_length(const unsigned char *at, size_t width) {
    size_t length = 0;
    for (size_t i = 0; i < width; i++)
        length = length << 8 | at[i];
    return length;
}

/* msgpack-c allocates an array as soon as it reads the length, so five bytes could ask it for
 * gigabytes. This walk proves that every element which the first object promises is there, and
 * gives the object's size, or 0. Maps and extensions, which the protocol never uses, are refused.
 */
static size_t object_size(Str bytes) {
    const unsigned char *at = (const unsigned char *)bytes.data;
    size_t left = bytes.len;
    for (size_t owed = 1; owed > 0; owed--) {
        if (left-- == 0)
            return 0;
        const unsigned tag = *at++;
        size_t width = 0, body = 0;
        const bool is_array = (tag >= 0x90 && tag <= 0x9f) || tag == 0xdc || tag == 0xdd;
        if (tag >= 0x90 && tag <= 0xbf)
            body = tag & (is_array ? 0x0f : 0x1f);
        else if (tag >= 0xc4 && tag <= 0xc6)
            width = (size_t)1 << (tag - 0xc4);
        else if (tag >= 0xd9 && tag <= 0xdb)
            width = (size_t)1 << (tag - 0xd9);
        else if (is_array)
            width = (size_t)2 << (tag - 0xdc);
        else if (tag >= 0xca && tag <= 0xd3)
            body = (size_t)1 << (tag & 3);
        else if (!(tag <= 0x7f || tag >= 0xe0 || tag == 0xc0 || tag == 0xc2 || tag == 0xc3))
            return 0;
        if (width > left)
            return 0;
        body += read_length(at, width);
        if (body > left - width)
            return 0;
        const size_t skip = width + (is_array ? 0 : body);
        owed += is_array ? body : 0;
        at += skip;
        left -= skip;
    }
    return bytes.len - left;
}

/* 0 if any of them is unsound. */
static size_t count_objects(Str frame) {
    size_t count = 0;
    for (size_t size; (size = object_size(frame)) > 0; count++)
        frame = str_from(frame, size);
    return frame.len == 0 ? count : 0;
}

static bool unpack(Str frame, size_t *offset, msgpack_zone *zone, msgpack_object *out) {
    const msgpack_unpack_return status = msgpack_unpack(frame.data, frame.len, offset, zone, out);
    return status == MSGPACK_UNPACK_SUCCESS || status == MSGPACK_UNPACK_EXTRA_BYTES;
}

static int malformed(Error *err, const char *part) {
    return error_set(err, ERR_INVALID, NULL, "a frame has a malformed %s", part);
}

static int read_batch(Str frame, msgpack_zone *zone, Arena *arena, Batch *out, Error *err) {
    enum { MAX_MESSAGES = 1 << 20 };
    size_t offset = 0;
    msgpack_object object;
    if (object_size(frame) == 0 || !unpack(frame, &offset, zone, &object) ||
        !read_head(&object, arena, &out->version, &out->session))
        return malformed(err, "header");
    const size_t objects = count_objects(frame);
    if (objects == 0 || objects > MAX_MESSAGES)
        return malformed(err, "structure");
    Message *messages = arena_alloc(arena, (objects - 1) * sizeof *messages);
    out->messages = messages;
    while (offset < frame.len) {
        uint32_t kind;
        uint64_t job;
        if (!unpack(frame, &offset, zone, &object) || !read_head(&object, arena, &kind, &job))
            return malformed(err, "message");
        if (kind < MESSAGE_HELLO || kind > MESSAGE_BYE)
            continue;
        Message *message = &messages[out->count];
        message->kind = (MessageKind)kind;
        message->job = job;
        if (!read_fields(object.via.array.ptr + MESSAGE_HEAD, object.via.array.size - MESSAGE_HEAD,
                         &shapes[kind], arena, message) ||
            !makes_sense(message))
            return malformed(err, "field");
        out->count++;
    }
    return 0;
}

int message_read(Str frame, Arena *arena, Batch *out, Error *err) {
    enum { ZONE_BYTES = 16 * KIB };
    *out = (Batch){0};
    msgpack_zone zone;
    if (!msgpack_zone_init(&zone, ZONE_BYTES))
        return error_set(err, ERR_UNAVAILABLE, NULL, "no memory to read a frame");
    const int status = read_batch(frame, &zone, arena, out, err);
    msgpack_zone_destroy(&zone);
    return status;
}
