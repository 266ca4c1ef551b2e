/* The byte forms of the store's keys and values. */
#pragma once

#include "common/base/buf.h"

/* A key's first byte. These letters are part of the store's format. */
typedef enum {
    TABLE_META = 'M',
    TABLE_CONFIG = 'V',
    TABLE_WORKFLOW = 'W',
    TABLE_PRESENT = 'P',
    TABLE_LIST = 'L',
    TABLE_SEEN = 'S',
    TABLE_CLAIM = 'C',
    TABLE_ENDED = 'E',
    TABLE_DEFERRED = 'D',
    TABLE_PASSED_OVER = 'F',
    TABLE_RUN = 'r',
    TABLE_PAYLOAD = 'p',
    TABLE_RUN_BY_STATE = 's',
    TABLE_RUN_BY_WORKFLOW = 'w',
    TABLE_RUN_META = 'm',
    TABLE_INSTANCE = 'i',
    TABLE_INSTANCE_INDEX = 'j',
    TABLE_DIGEST = 'd',
    TABLE_ALERT = 'a',
    TABLE_LANE = 'l',
    TABLE_STORED = 'T',
    TABLE_AUDIT = 'A',
    TABLE_CALLBACK = 'H',
} Table;

/* A key of fixed-size parts. Hash a name before it goes in. */
typedef struct {
    size_t len;
    char bytes[88];
} Key;

Key key_of(Table table);
/* One of the records about the store as a whole. */
Key key_of_meta(const char *name);
void key_add_byte(Key *key, uint8_t byte);
void key_add_u64(Key *key, uint64_t number); /* big-endian, so that keys sort by it */
void key_add_bytes(Key *key, const void *bytes, size_t len);
uint64_t key_read_u64(Str key, size_t offset);
static inline Str key_str(const Key *key) {
    return (Str){key->bytes, key->len};
}

/* A value is a row of fields, with no names or types. */
void record_add_uint(Buf *record, uint64_t number);
void record_add_int(Buf *record, int64_t number);
void record_add_str(Buf *record, Str text);

typedef struct RecordReader {
    Str rest;
    bool damaged;
    struct RecordReader *whole; /* if this reads a part: damage to it is damage to the whole */
} RecordReader;

/* For the fields that a record has always had. Reading past the end gives zeros and sets damaged.
 */
uint64_t record_uint(RecordReader *reader);
int64_t record_int(RecordReader *reader);
Str record_str(RecordReader *reader);

/* A record gains fields at its end, and these read them. One that ends before the field is older,
 * and gives the fallback or empty text. One that ends inside the field is damaged. */
uint64_t record_added_uint(RecordReader *reader, uint64_t fallback);
int64_t record_added_int(RecordReader *reader, int64_t fallback);
Str record_added_str(RecordReader *reader);

/* A record inside another has no end of its own to grow at. So the outer one holds a part for it: a
 * text, written with record_add_str, whose bytes are the added fields. A run with two steps is
 *
 *   run's fields, step 1, step 2, [added to step 1], [added to step 2], added to the run
 *
 * A record that ends before the part gives an empty one. The result borrows reader. */
RecordReader record_added_part(RecordReader *reader);
