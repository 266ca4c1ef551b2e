/* What every file needs: cleanup, allocation and borrowed text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define CLEANUP(fn) __attribute__((cleanup(fn)))
#define PRINTF_LIKE(fmt, first) __attribute__((format(printf, fmt, first)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, Type, member) ((Type *)((char *)(pointer)-offsetof(Type, member)))

enum { KIB = 1024, MIB = 1024 * 1024, MAX_NESTING = 256 };

/* These never return NULL. Every input has a limit and the store survives a crash, so a process
 * that runs out of memory says so and exits. Release with free(). */
void *mem_alloc(size_t size) __attribute__((returns_nonnull)); /* zeroed */
void *mem_resize(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
char *mem_strdup(const char *text) __attribute__((returns_nonnull));

/* Borrowed bytes. Not NUL-terminated unless their source says so; data may be NULL if len is 0. */
typedef struct {
    const char *data;
    size_t len;
} Str;

#define STR(literal) ((Str){"" literal, sizeof(literal) - 1})
/* The arguments of a "%.*s". */
#define STR_ARG(s) (int)(s).len, (s).data ? (s).data : ""

/* NULL is the empty text. */
static inline Str str_of(const char *text) {
    return (Str){text ? text : "", text ? strlen(text) : 0};
}
static inline bool str_equal(Str a, Str b) {
    return a.len == b.len && (a.len == 0 || memcmp(a.data, b.data, a.len) == 0);
}
static inline bool str_is(Str a, const char *text) {
    return str_equal(a, str_of(text));
}
int str_compare(Str a, Str b);
bool str_is_nocase(Str a, const char *text);
bool str_starts_with(Str text, Str prefix);
bool str_contains(Str text, Str part);
Str str_trim(Str text);
/* A NUL-terminated copy for free(). */
char *str_dup(Str text) __attribute__((returns_nonnull));
/* What is left of text after its first start bytes. */
static inline Str str_from(Str text, size_t start) {
    return start < text.len ? (Str){text.data + start, text.len - start} : STR("");
}

static inline int64_t int64_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}
static inline int64_t int64_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* ASCII classes that take a plain char and ignore the locale. */
static inline bool char_is_space(char c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}
static inline bool char_is_digit(char c) {
    return c >= '0' && c <= '9';
}
static inline bool char_is_letter(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}
static inline bool char_is_alnum(char c) {
    return char_is_letter(c) || char_is_digit(c);
}
static inline bool char_is_one_of(char c, const char *set) {
    return c != '\0' && strchr(set, c) != NULL;
}

/* An invariant, also in release builds. A process that breaks one says so and aborts, which the
 * store survives; going on could lose or repeat a run. Never for what input can cause. */
#define CHECK(condition) ((condition) ? (void)0 : check_failed(#condition, __FILE__, __LINE__))
_Noreturn void check_failed(const char *condition, const char *file, int line);
