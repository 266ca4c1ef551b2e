#include "common/base/hash.h"

/* The 1.1.1 interface hashes without allocating or looking up a provider, which for a short
 * input costs more than the hash itself. */
#define OPENSSL_API_COMPAT 10101
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <stdlib.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

/* The library's own build of the same hash picks the widest vectors that the processor has. */
#ifdef PICKET_XXH3_DISPATCH
uint64_t XXH3_64bits_withSeed_dispatch(const void *input, size_t len, uint64_t seed);
#define XXH3_LONG XXH3_64bits_withSeed_dispatch
#else
#define XXH3_LONG XXH3_64bits_withSeed
#endif

Sha256 hash_sha256(Str data) {
    Sha256 hash;
    SHA256_CTX state;
    SHA256_Init(&state);
    SHA256_Update(&state, data.data, data.len);
    SHA256_Final(hash.bytes, &state);
    return hash;
}

static size_t hmac(const EVP_MD *method, Str key, Str data, unsigned char *out) {
    unsigned size = 0;
    return HMAC(method, key.data ? key.data : "", (int)key.len, (const unsigned char *)data.data,
                data.len, out, &size)
               ? size
               : 0;
}

Sha256 hash_hmac_sha256(Str key, Str data) {
    Sha256 hash = {{0}};
    /* It fails only for want of memory, and a constant signature must never be accepted. */
    if (!hmac(EVP_sha256(), key, data, hash.bytes))
        abort();
    return hash;
}

size_t hash_hmac_named(Str method, Str key, Str data, unsigned char out[HMAC_MAX_SIZE]) {
    static const struct {
        const char *name;
        const EVP_MD *(*get)(void);
    } methods[] = {
        {"sha1", EVP_sha1}, {"sha256", EVP_sha256}, {"sha384", EVP_sha384}, {"sha512", EVP_sha512}};
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        if (str_is_nocase(method, methods[i].name))
            return hmac(methods[i].get(), key, data, out);
    return 0;
}

void hash_hex(const Sha256 *hash, char out[SHA256_HEX_SIZE]) {
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < SHA256_SIZE; i++) {
        out[2 * i] = digits[hash->bytes[i] >> 4];
        out[2 * i + 1] = digits[hash->bytes[i] & 15];
    }
    out[SHA256_HEX_SIZE - 1] = '\0';
}

uint64_t hash_short(const Sha256 *hash) {
    uint64_t number = 0;
    for (size_t i = 0; i < sizeof number; i++)
        number = number << 8 | hash->bytes[i];
    return number;
}

uint64_t hash_fast(Str data, uint64_t seed) {
    if (data.len > XXH3_MIDSIZE_MAX)
        return XXH3_LONG(data.data, data.len, seed);
    return data.data ? XXH3_64bits_withSeed(data.data, data.len, seed)
                     : XXH3_64bits_withSeed("", 0, seed);
}

bool hash_same_secret(Str a, Str b) {
    /* Comparing hashes hides a difference in length too. */
    const Sha256 left = hash_sha256(a);
    const Sha256 right = hash_sha256(b);
    return CRYPTO_memcmp(left.bytes, right.bytes, SHA256_SIZE) == 0;
}

uint64_t hash_random(void) {
    uint64_t number = 0;
    arc4random_buf(&number, sizeof number);
    return number;
}
