/* Hashes, signatures and random bytes. Safe on any thread. */
#pragma once

#include "common/base/base.h"

enum { SHA256_SIZE = 32, SHA256_HEX_SIZE = 2 * SHA256_SIZE + 1 };
typedef struct {
    unsigned char bytes[SHA256_SIZE];
} Sha256;

Sha256 hash_sha256(Str data);
Sha256 hash_hmac_sha256(Str key, Str data);
enum { HMAC_MAX_SIZE = 64 };
/* method is sha1, sha256, sha384 or sha512. Gives the size of the result, or 0 for any other. */
size_t hash_hmac_named(Str method, Str key, Str data, unsigned char out[HMAC_MAX_SIZE]);
void hash_hex(const Sha256 *hash, char out[SHA256_HEX_SIZE]);
/* The first eight bytes of a hash, read big-endian. */
uint64_t hash_short(const Sha256 *hash);
/* XXH3: fast, the same on every machine and in every version, and not for secrets. */
uint64_t hash_fast(Str data, uint64_t seed);
/* Takes the same time wherever the two differ. */
bool hash_same_secret(Str a, Str b);
uint64_t hash_random(void);

/* One well-spread hash from two numbers (the SplitMix64 finaliser). Stored data depends on it. */
static inline uint64_t hash_mix(uint64_t a, uint64_t b) {
    uint64_t x = a + UINT64_C(0x9e3779b97f4a7c15) * (b + 1);
    x = (x ^ (x >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ (x >> 27)) * UINT64_C(0x94d049bb133111eb);
    return x ^ (x >> 31);
}

/* The next number of a seeded sequence. */
static inline uint64_t hash_next_random(uint64_t *state) {
    return hash_mix((*state)++, 0);
}
