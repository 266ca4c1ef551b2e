#include "common/text/text.h"

#include <ctype.h>
#include <utf8proc.h>

/* Eight bytes are tested at once: EACH(b) is a word with b in every byte. */
#define EACH(byte) (UINT64_C(0x0101010101010101) * (byte))

enum { LONGEST_NAME = 64 };

static uint64_t word_at(const char *bytes) {
    uint64_t word = 0;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* Sixteen are tested at once, in whatever vectors the machine has. Those over 0x7F are negative. */
typedef signed char ByteVector __attribute__((vector_size(16)));

static ByteVector vector_at(const char *bytes) {
    ByteVector vector;
    memcpy(&vector, bytes, sizeof vector);
    return vector;
}

static bool any_is_set(ByteVector vector) {
    uint64_t halves[2];
    memcpy(halves, &vector, sizeof halves);
    return halves[0] | halves[1];
}

static bool is_continuation(char byte) {
    return ((unsigned char)byte & 0xC0) == 0x80;
}

size_t text_decode_char(Str text, uint32_t *codepoint) {
    if (text.len == 0)
        return 0;
    utf8proc_int32_t decoded = (unsigned char)text.data[0];
    utf8proc_ssize_t len = 1;
    if (decoded >= 0x80)
        len = utf8proc_iterate((const uint8_t *)text.data, (utf8proc_ssize_t)text.len, &decoded);
    if (len <= 0)
        return 0;
    *codepoint = (uint32_t)decoded;
    return (size_t)len;
}

uint32_t text_take_char(Str *text) {
    uint32_t codepoint = TEXT_REPLACEMENT;
    const size_t len = text_decode_char(*text, &codepoint);
    *text = str_from(*text, len ? len : 1);
    return codepoint;
}

size_t text_ascii_span(Str text) {
    size_t at = 0;
    for (const char *next = text.data; text.len - at >= 32; at += 32, next += 32)
        if ((word_at(next) | word_at(next + 8) | word_at(next + 16) | word_at(next + 24)) &
            EACH(0x80))
            break;
    while (text.len - at >= 8 && !(word_at(text.data + at) & EACH(0x80)))
        at += 8;
    while (at < text.len && (unsigned char)text.data[at] < 0x80)
        at++;
    return at;
}

/* Every body passes through valid_span, so the usual characters of two and three bytes, whose first
 * byte alone rules out overlong forms and surrogates, are not decoded. */
static size_t char_length(Str text) {
    const unsigned char lead = (unsigned char)text.data[0];
    if (text.len >= 3 && is_continuation(text.data[1])) {
        if (lead >= 0xC2 && lead <= 0xDF)
            return 2;
        if (lead >= 0xE1 && lead <= 0xEC && is_continuation(text.data[2]))
            return 3;
    }
    return text_decode_char(text, &(uint32_t){0});
}

static size_t valid_span(Str text) {
    size_t at = 0;
    while (at < text.len) {
        const Str rest = str_from(text, at);
        const size_t len =
            (unsigned char)*rest.data < 0x80 ? text_ascii_span(rest) : char_length(rest);
        if (len == 0)
            break;
        at += len;
    }
    return at;
}

size_t text_plain_json_span(Str text) {
    size_t at = 0;
    for (; text.len - at >= sizeof(ByteVector); at += sizeof(ByteVector)) {
        const ByteVector bytes = vector_at(text.data + at);
        if (any_is_set((bytes < ' ') | (bytes == '"') | (bytes == '\\')))
            break;
    }
    for (; text.len - at >= 8; at += 8) {
        /* Subtracting sets the top bit of a byte that was smaller than what is taken from it. */
        const uint64_t word = word_at(text.data + at);
        const uint64_t control = word - EACH(' ');
        const uint64_t quote = (word ^ EACH('"')) - EACH(1);
        const uint64_t backslash = (word ^ EACH('\\')) - EACH(1);
        if ((word | control | quote | backslash) & EACH(0x80))
            break;
    }
    for (; at < text.len; at++) {
        const unsigned char byte = (unsigned char)text.data[at];
        if (byte < ' ' || byte >= 0x80 || byte == '"' || byte == '\\')
            break;
    }
    return at;
}

bool text_is_utf8(Str text) {
    return valid_span(text) == text.len;
}

void text_add_utf8(Buf *out, Str text) {
    do {
        const size_t valid = valid_span(text);
        buf_add(out, text.data, valid);
        if (valid < text.len)
            text_add_codepoint(out, TEXT_REPLACEMENT);
        text = str_from(text, valid + 1);
    } while (text.len);
}

void text_add_codepoint(Buf *out, uint32_t codepoint) {
    if (codepoint > 0x10FFFF || (codepoint >= 0xD800 && codepoint <= 0xDFFF))
        codepoint = TEXT_REPLACEMENT;
    uint8_t bytes[4];
    buf_add(out, bytes, (size_t)utf8proc_encode_char((utf8proc_int32_t)codepoint, bytes));
}

size_t text_char_count(Str text) {
    size_t count = 0;
    for (size_t i = 0; i < text.len; i++)
        count += !is_continuation(text.data[i]);
    return count;
}

Str text_cut_bytes(Str text, size_t max_bytes) {
    if (text.len <= max_bytes)
        return text;
    size_t end = max_bytes;
    while (end > 0 && max_bytes - end < 3 && is_continuation(text.data[end]))
        end--;
    return (Str){text.data, end};
}

Str text_cut_chars(Str text, size_t max_chars) {
    size_t count = 0;
    for (size_t i = 0; i < text.len; i++)
        if (!is_continuation(text.data[i]) && count++ == max_chars)
            return (Str){text.data, i};
    return text;
}

bool text_is_space(uint32_t codepoint) {
    if (codepoint < 0x80)
        return char_is_space((char)codepoint) || (codepoint >= 0x1C && codepoint <= 0x1F);
    const utf8proc_category_t category = utf8proc_category((utf8proc_int32_t)codepoint);
    return codepoint == 0x85 || category == UTF8PROC_CATEGORY_ZS ||
           category == UTF8PROC_CATEGORY_ZL || category == UTF8PROC_CATEGORY_ZP;
}

/* The length of a start of text that is printable ASCII, with no space before another. */
static size_t collapsed_span(Str text) {
    size_t at = 0;
    for (; text.len - at > sizeof(ByteVector); at += sizeof(ByteVector)) {
        const ByteVector bytes = vector_at(text.data + at), after = vector_at(text.data + at + 1);
        if (any_is_set((bytes < ' ') | ((bytes == ' ') & (after == ' '))))
            break;
    }
    return at;
}

void text_add_collapsed(Buf *out, Str text) {
    char *const start = buf_reserve(out, text.len);
    char *next = start;
    bool gap = false;
    for (size_t at = 0; at < text.len;) {
        const size_t span = !gap && next != start ? collapsed_span(str_from(text, at)) : 0;
        if (span > 0) {
            /* What becomes of a last space depends on what follows it. */
            const size_t taken = span - (size_t)(text.data[at + span - 1] == ' ');
            memcpy(next, text.data + at, taken);
            next += taken;
            at += taken;
            continue;
        }
        uint32_t codepoint = (unsigned char)text.data[at];
        size_t len = 1;
        if (codepoint >= 0x80) {
            Str rest = str_from(text, at);
            codepoint = text_take_char(&rest);
            len = text.len - at - rest.len;
        }
        const bool space = (codepoint <= ' ' || codepoint >= 0x80) && text_is_space(codepoint);
        if (!space && gap && next != start)
            *next++ = ' ';
        for (size_t i = 0; !space && i < len; i++)
            *next++ = text.data[at + i];
        gap = space;
        at += len;
    }
    *next = '\0';
    out->len += (size_t)(next - start);
}

/* C1 controls, line and paragraph separators, and the marks that reorder a line. */
static bool disturbs_display(uint32_t codepoint) {
    return (codepoint >= 0x80 && codepoint <= 0x9F) ||
           (codepoint >= 0x2028 && codepoint <= 0x202E) ||
           (codepoint >= 0x2066 && codepoint <= 0x2069);
}

void text_add_printable(Buf *out, Str text) {
    buf_reserve(out, text.len);
    while (text.len) {
        const uint32_t codepoint = text_take_char(&text);
        if (codepoint == '\n')
            buf_add_text(out, "\\n");
        else if (codepoint == '\r')
            buf_add_text(out, "\\r");
        else if (codepoint == '\t')
            buf_add_text(out, "\\t");
        else if (codepoint < ' ' || codepoint == 0x7F)
            buf_printf(out, "\\x%02x", codepoint);
        else if (disturbs_display(codepoint))
            buf_printf(out, "\\u%04x", codepoint);
        else
            text_add_codepoint(out, codepoint);
    }
}

/* Names ignore case, '_' and '-'. Returns the length, which is cut to what out holds. */
static size_t fold_name(Str name, char out[LONGEST_NAME]) {
    size_t len = 0;
    for (size_t i = 0; i < name.len && len < LONGEST_NAME; i++)
        if (name.data[i] != '_' && name.data[i] != '-')
            out[len++] = (char)tolower((unsigned char)name.data[i]);
    return len;
}

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

/* Insertions, deletions, changes and swaps of neighbours each count as one. */
static size_t edit_distance(Str a, Str b) {
    size_t rows[3][LONGEST_NAME + 1] = {{0}};
    for (size_t i = 0; i <= a.len; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3];
        const size_t *two_above = rows[(i + 1) % 3];
        for (size_t j = 0; j <= b.len; j++) {
            if (i == 0 || j == 0) {
                row[j] = i + j;
                continue;
            }
            row[j] = smaller(smaller(above[j], row[j - 1]) + 1,
                             above[j - 1] + (a.data[i - 1] != b.data[j - 1]));
            if (i > 1 && j > 1 && a.data[i - 1] == b.data[j - 2] && a.data[i - 2] == b.data[j - 1])
                row[j] = smaller(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a.len % 3][b.len];
}

const char *text_nearest(Str word, const char *const *candidates, size_t count) {
    char word_bytes[LONGEST_NAME];
    char candidate_bytes[LONGEST_NAME];
    const Str wanted = {word_bytes, fold_name(word, word_bytes)};
    const size_t allowed = wanted.len <= 4 ? 1 : 1 + wanted.len / 4;
    const char *nearest = NULL;
    size_t least = allowed + 1;
    for (size_t i = 0; i < count; i++) {
        const Str other = {candidate_bytes, fold_name(str_of(candidates[i]), candidate_bytes)};
        size_t distance = edit_distance(wanted, other);
        /* A name that was cut short or drawn out, as in "len" or "lowercase", is just near. */
        if (smaller(wanted.len, other.len) >= 3 &&
            (str_starts_with(wanted, other) || str_starts_with(other, wanted)))
            distance = smaller(distance, allowed);
        if (distance < least) {
            least = distance;
            nearest = candidates[i];
        }
    }
    return nearest;
}

size_t text_find_any(Str text, size_t from, const char *set) {
    while (from < text.len && !char_is_one_of(text.data[from], set))
        from++;
    return from < text.len ? from : text.len;
}
