#include "worker/parse/json_documents.h"

#include "common/json/json.h"
#include "worker/parse/body_kind.h"
#include "worker/parse/child_items.h"

static bool ends_collection(Str rest) {
    while (rest.len > 0 && char_is_space(*rest.data))
        rest = str_from(rest, 1);
    return rest.len > 0 && char_is_one_of(*rest.data, "]}");
}

/* Mends what a template gets wrong when it writes JSON: control characters and stray backslashes
 * in strings, and a comma after the last element. */
static void add_repaired(Buf *out, Str text) {
    bool in_string = false;
    for (size_t i = 0; i < text.len; i++) {
        const char c = text.data[i];
        uint32_t codepoint = 0;
        if (in_string && c == '\\' && json_read_escape(str_from(text, i), &codepoint))
            buf_add(out, text.data + i++, 2);
        else if (in_string && c == '\\' && str_starts_with(str_from(text, i), STR("\\'")))
            continue;
        else if (in_string && (c == '\\' || (unsigned char)c < ' '))
            buf_printf(out, "\\u%04x", (unsigned)c);
        else if (in_string || c != ',' || !ends_collection(str_from(text, i + 1)))
            buf_add_char(out, c);
        in_string ^= c == '"';
    }
}

/* The error is that of the text as it came. *repaired is set if it took a repair. */
static int parse_forgiving(Str text, Arena *arena, const Value **out, bool *repaired, Error *err) {
    const int result = json_parse(text, arena, out, err);
    if (result != ERR_INVALID)
        return result;
    CLEANUP(buf_free) Buf mended = {0};
    add_repaired(&mended, text);
    *repaired = json_parse(buf_str(&mended), arena, out, &(Error){0}) == 0;
    return *repaired ? 0 : result;
}

/* After the body has failed as JSON. */
static int explain(const ParseContext *reading, Error *err) {
    const BodyKind kind = body_kind(reading);
    if (kind == BODY_JSON || kind == BODY_TEXT ||
        (kind == BODY_CSV && char_is_one_of(*str_trim(reading->text).data, "{[/")))
        return error_prefix(err, "the body cannot be read as JSON");
    body_refuse(reading, kind, err);
    if (kind == BODY_HTML)
        error_hint(err, "It may be a login or error page. For JSON in a page, set `selector`.");
    return err->code;
}

int json_documents_read_feed(ParseContext *reading, Error *err) {
    bool repaired = false;
    if (parse_forgiving(reading->text, reading->arena, &reading->document, &repaired, err) < 0)
        return explain(reading, err);
    if (repaired)
        sink_warn(reading->out, "the feed is malformed JSON and was repaired");
    return 0;
}

/* 1 if the first line is no list or map of its own, and so the body is not JSON Lines. */
static int read_lines(const ParseContext *reading, Value *documents, Error *err) {
    const char *line_start = reading->text.data;
    size_t number = 1;
    for (Str rest = reading->text; rest.len > 0;) {
        const Str line = parse_take_line(&rest);
        const Value *document = NULL;
        Error fault;
        if (line.len == 0)
            continue;
        if (documents->count == 0 && !char_is_one_of(*line.data, "{["))
            return 1;
        if (json_parse(line, reading->arena, &document, &fault) == 0) {
            value_push(reading->arena, documents, document);
            continue;
        }
        if (documents->count == 0)
            return 1;
        for (; line_start < line.data; line_start++)
            number += *line_start == '\n';
        *err = fault;
        return error_prefix(err, "line %zu of the JSON Lines, read alone", number);
    }
    return documents->count == 0;
}

/* Old pages hide a script from browsers that know none, and some end JSON as a statement. */
static Str without_wrapping(Str code) {
    static const char *const starts[] = {"<!--", "//<![CDATA[", "/*<![CDATA[*/", "<![CDATA["};
    static const char *const ends[] = {"-->", "/*]]>*/", "]]>", "//", ";"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (str_starts_with(code, str_of(starts[i])))
            code = str_trim(str_from(code, strlen(starts[i])));
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        const size_t len = strlen(ends[i]);
        if (code.len >= len && str_is(str_from(code, code.len - len), ends[i]))
            code = str_trim((Str){code.data, code.len - len});
    }
    return code;
}

static int read_elements(const ParseContext *reading, Value *documents, Error *err) {
    const char *selector = value_get_text(reading->input->options, "selector");
    const BodyKind kind = body_kind(reading);
    if (kind == BODY_JSON)
        return error_set(err, ERR_INVALID, NULL,
                         "expected a page, but got JSON: to read that, remove `selector`");
    if (kind == BODY_EMPTY || kind == BODY_BINARY)
        return body_refuse(reading, kind, err);
    CLEANUP(buf_free) Buf lines = {0};
    Value *request = child_items_request(reading);
    value_set(reading->arena, request, "verbatim", value_bool(true));
    if (child_items_ask(reading, request, reading->text, &lines, err) < 0)
        return err->code;
    size_t unreadable = 0;
    Error fault;
    CLEANUP(arena_free) Arena scratch = {0};
    for (Str rest = buf_str(&lines); rest.len > 0; arena_reset(&scratch)) {
        const Value *element = json_parse_own(parse_take_line(&rest), &scratch), *document = NULL;
        const Str code = without_wrapping(value_str(value_get(element, "text")));
        if (parse_forgiving(code, reading->arena, &document, &(bool){false}, &fault) == 0)
            value_push(reading->arena, documents, document);
        else
            unreadable++;
    }
    if (documents->count == 0 && unreadable == 0)
        return error_set(err, ERR_INVALID, "It may be a login or error page.",
                         "no element of the page matches %s", selector);
    if (documents->count == 0)
        return error_set(err, fault.code, NULL, "what %s matches cannot be read as JSON: %s",
                         selector, fault.message);
    if (unreadable > 0)
        sink_warn(reading->out, "elements that hold no JSON were left out: %zu", unreadable);
    return 0;
}

int json_documents_read(ParseContext *reading, const Value **out, Error *err) {
    Value *documents = value_list(reading->arena);
    const Value *whole = NULL;
    *out = documents;
    if (value_get(reading->input->options, "selector"))
        return read_elements(reading, documents, err);
    if (json_parse(reading->text, reading->arena, &whole, err) == 0) {
        value_push(reading->arena, documents, whole);
        return 0;
    }
    const int result = read_lines(reading, documents, err);
    return result == 1 ? explain(reading, err) : result;
}
