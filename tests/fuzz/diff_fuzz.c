/* Diffs the two texts on either side of the first "|". Each can be read back from the diff. */
#include "common/text/diff.h"

#include <stdlib.h>

/* Valid UTF-8 in which nothing looks like a mark. A line break ends it, unless it is empty. */
static Str text_from(Str bytes, Buf *out) {
    for (size_t i = 0; i < bytes.len; i++) {
        const char c = bytes.data[i];
        if ((unsigned char)c >= 0x80)
            buf_add_text(out, c & 1 ? "é" : "語");
        else if (c != '\0' && !char_is_one_of(c, "[]{}+-"))
            buf_add_char(out, c);
    }
    if (out->len > 0)
        buf_add_char(out, '\n');
    return buf_str(out);
}

/* Line breaks are left out, as those between marked lines belong to neither side. */
static Str side_of(Str diff, char others_mark, Buf *out) {
    bool is_others = false;
    for (size_t i = 0; i < diff.len; i++) {
        const char c = diff.data[i];
        is_others = (is_others || c == others_mark) && c != ']' && c != '}';
        if (!is_others && !char_is_one_of(c, "[]{}+-\n"))
            buf_add_char(out, c);
    }
    return buf_str(out);
}

static void check_side(Str diff, char others_mark, Str text) {
    CLEANUP(buf_free) Buf side = {0}, whole = {0};
    const Str gap = STR("…");
    Str shown = side_of(diff, others_mark, &side), rest = side_of(text, '[', &whole);
    for (bool is_first = true;; is_first = false) {
        const char *end = memmem(shown.data, shown.len, gap.data, gap.len);
        const Str part = {shown.data, end ? (size_t)(end - shown.data) : shown.len};
        if (!end) {
            CHECK(is_first ? str_equal(rest, part)
                           : rest.len >= part.len &&
                                 str_equal(str_from(rest, rest.len - part.len), part));
            return;
        }
        const char *at = memmem(rest.data, rest.len, part.data, part.len);
        CHECK(at && (!is_first || at == rest.data));
        rest = str_from(rest, (size_t)(at - rest.data) + part.len);
        shown = str_from(shown, part.len + gap.len);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const Str input = {(const char *)data, size};
    const char *bar = size ? memchr(data, '|', size) : NULL;
    if (!bar)
        return 0;
    CLEANUP(buf_free) Buf old = {0}, new = {0}, diff = {0};
    const size_t split = (size_t)(bar - input.data);
    const Str before = text_from((Str){input.data, split}, &old);
    const Str after = text_from(str_from(input, split + 1), &new);
    diff_write(&diff, before, after);
    CHECK(diff.len <= DIFF_MAX_BYTES && (diff.len == 0) == str_equal(before, after));
    /* One that is cut short has only the start of each side. */
    if (diff.len > 0 && diff.len < DIFF_MAX_BYTES - KIB) {
        check_side(buf_str(&diff), '{', before);
        check_side(buf_str(&diff), '[', after);
    }
    return 0;
}
