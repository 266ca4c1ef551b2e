#include "coordinator/engine/callback.h"

#include "common/text/text.h"
#include "coordinator/store/record.h"

#include <inttypes.h>
#include <stdlib.h>

enum { HALF_KEY_DIGITS = 8, TOKEN_PROOF_DIGITS = 32 };

void callback_destroy(Callback **callback) {
    free((*callback)->hub);
    free((*callback)->topic);
    free((*callback)->error);
    free(*callback);
    *callback = NULL;
}

CallbackState callback_state(const Callback *callback) {
    return callback->error           ? CALLBACK_FAILING
           : callback->lease_ends_ms ? CALLBACK_ACTIVE
                                     : CALLBACK_PENDING;
}

static Key key_for(const Callback *callback) {
    Key key = key_of(TABLE_CALLBACK);
    key_add_u64(&key, callback->key);
    return key;
}

void callback_save(Store *store, const Callback *callback) {
    CLEANUP(buf_free) Buf record = {0};
    record_add_uint(&record, callback->nonce);
    record_add_uint(&record, callback->address_hash);
    record_add_str(&record, str_of(callback->hub));
    record_add_str(&record, str_of(callback->topic));
    record_add_str(&record, str_of(callback->error));
    record_add_int(&record, callback->ask_ms);
    record_add_int(&record, callback->lease_ends_ms);
    record_add_uint(&record, callback->failures);
    record_add_uint(&record, callback->asked);
    record_add_int(&record, callback->wait_ms);
    const Key key = key_for(callback);
    store_put(store, key_str(&key), buf_str(&record));
}

void callback_delete(Store *store, const Callback *callback) {
    const Key key = key_for(callback);
    store_delete(store, key_str(&key));
}

/* The feed and the hub can give again all that the record held, so damage only drops it. */
Callback *callback_decode(Store *store, Str key, Str record) {
    Callback *callback = mem_alloc(sizeof *callback);
    RecordReader reader = {.rest = record};
    callback->key = key.len == 1 + sizeof callback->key ? key_read_u64(key, 1) : 0;
    callback->nonce = record_uint(&reader);
    callback->address_hash = record_uint(&reader);
    callback->hub = str_dup(record_str(&reader));
    callback->topic = str_dup(record_str(&reader));
    const Str error = record_str(&reader);
    callback->error = error.len ? str_dup(error) : NULL;
    callback->ask_ms = record_int(&reader);
    callback->lease_ends_ms = record_int(&reader);
    callback->failures = (uint32_t)record_uint(&reader);
    callback->asked = record_uint(&reader);
    callback->wait_ms = record_added_int(&reader, 0);
    if (reader.damaged || !callback->key) {
        store_delete(store, key);
        callback_destroy(&callback);
    }
    return callback;
}

static char *derive(const Callback *callback, const Sha256 *store_key, const char *purpose,
                    Arena *arena) {
    const Str label = arena_printf(arena, "websub %s %" PRIx64 " %" PRIx64, purpose, callback->key,
                                   callback->nonce);
    const Sha256 hash = hash_hmac_sha256((Str){(const char *)store_key->bytes, SHA256_SIZE}, label);
    char *hex = arena_alloc(arena, SHA256_HEX_SIZE);
    hash_hex(&hash, hex);
    return hex;
}

Str callback_token(const Callback *callback, const Sha256 *store_key, Arena *arena) {
    return arena_printf(arena, "%016" PRIx64 "%.*s", callback->key, TOKEN_PROOF_DIGITS,
                        derive(callback, store_key, "token", arena));
}

uint64_t callback_key_of_token(Str token) {
    uint32_t high = 0, low = 0;
    const bool fits = text_read_hex(token, HALF_KEY_DIGITS, &high) &&
                      text_read_hex(str_from(token, HALF_KEY_DIGITS), HALF_KEY_DIGITS, &low);
    return fits ? (uint64_t)high << 32 | low : 0;
}

Str callback_secret(const Callback *callback, const Sha256 *store_key, Arena *arena) {
    return str_of(derive(callback, store_key, "secret", arena));
}
