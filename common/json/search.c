#include "common/json/search.h"

#include "common/json/json.h"
#include "common/text/text.h"

#include <ctype.h>
#include <utf8proc.h>

enum {
    /* Hashes spell short words by chance, such as "face" or "2024". Seven digits are meant. */
    MIN_HASH_DIGITS = 24,
    MIN_MEANT_DIGITS = 7,
    MAX_DECOMPOSED = 18, /* U+FDFA */
};

static bool is_quote(utf8proc_int32_t c) {
    const utf8proc_category_t category = utf8proc_category(c);
    return c == '"' || c == u'ʼ' || c == u'‚' || c == u'„' || c == u'′' ||
           category == UTF8PROC_CATEGORY_PI || category == UTF8PROC_CATEGORY_PF;
}

/* Capitals often lack the accents of small letters, as in ΑΘΗΝΑ and Αθήνα. */
static bool is_accent(utf8proc_int32_t c) {
    return c >= 0x300 && c <= 0x36F;
}

static void add_folded_char(Buf *out, uint32_t codepoint) {
    utf8proc_int32_t parts[MAX_DECOMPOSED];
    const utf8proc_ssize_t count = utf8proc_decompose_char(
        (utf8proc_int32_t)codepoint, parts, MAX_DECOMPOSED,
        UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE, NULL);
    for (utf8proc_ssize_t i = 0; i < count && i < MAX_DECOMPOSED; i++) {
        if (is_quote(parts[i]))
            buf_add_char(out, '\'');
        else if (text_is_space((uint32_t)parts[i]))
            buf_add_char(out, ' ');
        else if (!is_accent(parts[i]))
            text_add_codepoint(out, parts[i] == u'ı' ? 'i' : (uint32_t)parts[i]);
    }
}

static char folded_ascii(char c) {
    if (c >= 'A' && c <= 'Z')
        return (char)(c - 'A' + 'a');
    return (char)(c == '"' ? '\'' : c < ' ' ? ' ' : c);
}

void search_add_folded(Buf *out, Str text) {
    while (text.len) {
        const size_t plain = text_ascii_span(text);
        char *to = buf_reserve(out, plain);
        for (size_t i = 0; i < plain; i++)
            to[i] = folded_ascii(text.data[i]);
        out->len += plain;
        text = str_from(text, plain);
        if (text.len)
            add_folded_char(out, text_take_char(&text));
    }
    buf_add_char(out, ' ');
}

const Search *search_new(const char *text, Arena *arena) {
    if (!text)
        return NULL;
    Search *search = arena_alloc(arena, sizeof *search);
    *search = (Search){.typed = arena_copy(arena, str_trim(str_of(text)))};
    CLEANUP(buf_free) Buf folded = {0};
    search_add_folded(&folded, search->typed);
    const char *at = arena_copy(arena, buf_str(&folded)).data;
    while (*(at += strspn(at, " '")) && search->count < MAX_SEARCH_WORDS) {
        Str word = {at, strcspn(at, " ")};
        at += word.len;
        while (word.data[word.len - 1] == '\'')
            word.len--;
        search->words[search->count++] = word;
    }
    return search;
}

static bool is_of_hash(char c) {
    return isxdigit((unsigned char)c) || c == '-';
}

static size_t hash_span(Str text) {
    size_t len = 0;
    while (len < text.len && is_of_hash(text.data[len]))
        len++;
    return len;
}

static bool has_word(Str text, Str word) {
    if (word.len >= MIN_MEANT_DIGITS || hash_span(word) < word.len)
        return str_contains(text, word);
    for (const char *hit; (hit = memmem(text.data, text.len, word.data, word.len));) {
        while (hit > text.data && is_of_hash(hit[-1]))
            hit--;
        text = str_from(text, (size_t)(hit - text.data));
        const size_t span = hash_span(text);
        if (span < MIN_HASH_DIGITS)
            return true;
        text = str_from(text, span);
    }
    return false;
}

bool search_finds(const Search *search, Str folded) {
    for (size_t i = 0; search && i < search->count; i++)
        if (!has_word(folded, search->words[i]))
            return false;
    return true;
}

static void add_values(Buf *out, const Value *value) {
    const ValueKind kind = value_kind(value);
    if (kind == VALUE_BOOL)
        search_add_folded(out, value->boolean ? STR("true") : STR("false"));
    else if (kind == VALUE_STRING || kind == VALUE_NUMBER)
        search_add_folded(out, value->text);
    for (size_t i = 0; i < value_count(value); i++)
        add_values(out, kind == VALUE_MAP ? value->members[i].value : value->items[i]);
}

static bool names_key(const Search *search, Str key) {
    if (search->count != 1 || search->typed.len < MIN_MEANT_DIGITS)
        return false;
    const Str word = search->words[0];
    return hash_span(word) == word.len
               ? str_contains(key, word)
               : str_contains(word, STR(":")) && str_contains(key, search->typed);
}

bool search_finds_item(const Search *search, Str json, Str key) {
    if (!search || names_key(search, key))
        return true;
    CLEANUP(arena_free) Arena arena = {0};
    CLEANUP(buf_free) Buf values = {0};
    add_values(&values, json_parse_own(json, &arena));
    return search_finds(search, buf_str(&values));
}
