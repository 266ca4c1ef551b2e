#include "worker/sources/timestamp.h"

#include "common/text/date.h"

#include <time.h>

#define YEAR_1_US (INT64_C(-62135596800) * SECOND_US)
#define YEAR_10000_US (INT64_C(253402300800) * SECOND_US)

enum { WHOLE_SECONDS_LENGTH = sizeof "2026-01-02T03:04:05" - 1, MAX_FRACTION = 12 };

static bool take(Str *text, const char *one_of) {
    if (text->len == 0 || !char_is_one_of(text->data[0], one_of))
        return false;
    *text = str_from(*text, 1);
    return true;
}

static bool take_number(Str *text, size_t digits, int least, int most, int *out) {
    int number = 0;
    for (size_t i = 0; i < digits; i++) {
        if (i >= text->len || !char_is_digit(text->data[i]))
            return false;
        number = number * 10 + (text->data[i] - '0');
    }
    *text = str_from(*text, digits);
    *out = number;
    return number >= least && number <= most;
}

static bool take_date(Str *text, int64_t *days) {
    int year = 0, month = 0, day = 0;
    if (!take_number(text, 4, 1, 9999, &year) || !take(text, "-") ||
        !take_number(text, 2, 1, 12, &month) || !take(text, "-") ||
        !take_number(text, 2, 1, 31, &day))
        return false;
    *days = date_days_since_1970(year, month, day);
    return month == 12 || *days < date_days_since_1970(year, month + 1, 1);
}

static void take_fraction(Str *text, Timestamp *out) {
    size_t digits = 0;
    for (int64_t unit = SECOND_US / 10; digits < text->len && char_is_digit(text->data[digits]);
         unit /= 10)
        out->us += unit * (text->data[digits++] - '0');
    out->fraction = (Str){text->data, digits};
    while (out->fraction.len > 0 && out->fraction.data[out->fraction.len - 1] == '0')
        out->fraction.len--;
    *text = str_from(*text, digits);
}

/* Reads all of text: nothing, Z, or an offset in hours and perhaps minutes and seconds. */
static bool read_zone(Str text, int *offset_s) {
    take(&text, " ");
    if (text.len == 0 || str_is_nocase(text, "Z") || str_is(text, "UTC"))
        return true;
    int sign = text.data[0] == '-' ? -1 : 1;
    if (!take(&text, "+-"))
        return false;
    for (int unit = 3600, part = 0; unit > 0; unit /= 60) {
        if (!take_number(&text, 2, 0, 59, &part))
            return false;
        *offset_s += sign * unit * part;
        if (text.len == 0)
            return true;
        take(&text, ":");
    }
    return false;
}

static int64_t instant_us(const Timezone *zone, int64_t local_us) {
    const int64_t local_ms = local_us / 1000;
    return zone ? local_us + (timezone_instant_ms(zone, local_ms) - local_ms) * 1000 : local_us;
}

bool timestamp_parse(Str text, Timestamp *out) {
    return timestamp_parse_in(text, NULL, out);
}

bool timestamp_parse_in(Str text, const Timezone *zone, Timestamp *out) {
    int64_t days = 0;
    if (!take_date(&text, &days))
        return false;
    *out = (Timestamp){.us = days * DAY_US, .fraction = STR(""), .date_only = text.len == 0};
    if (out->date_only) {
        out->us = instant_us(zone, out->us);
        return true;
    }
    int hour = 0, minute = 0, second = 0, offset_s = 0;
    if (!take(&text, "Tt ") || !take_number(&text, 2, 0, 23, &hour) || !take(&text, ":") ||
        !take_number(&text, 2, 0, 59, &minute) ||
        (take(&text, ":") && !take_number(&text, 2, 0, 60, &second)))
        return false;
    if (take(&text, "."))
        take_fraction(&text, out);
    if (!read_zone(text, &offset_s))
        return false;
    out->us += (hour * 3600 + minute * 60 + second - offset_s) * SECOND_US;
    if (str_trim(text).len == 0)
        out->us = instant_us(zone, out->us);
    return out->us >= YEAR_1_US && out->us < YEAR_10000_US && out->fraction.len <= MAX_FRACTION;
}

static char *put_digits(char *out, int number, size_t count, char next) {
    for (size_t i = count; i-- > 0; number /= 10)
        out[i] = (char)('0' + number % 10);
    out[count] = next;
    return out + count + 1;
}

/* Writes WHOLE_SECONDS_LENGTH bytes and a point, and returns the microseconds that are left. */
static int put_whole_seconds(char *out, int64_t us, char separator) {
    int64_t rest = (us - YEAR_1_US) % SECOND_US;
    time_t seconds = (time_t)((us - rest) / SECOND_US);
    struct tm utc;
    gmtime_r(&seconds, &utc);
    out = put_digits(out, utc.tm_year + 1900, 4, '-');
    out = put_digits(out, utc.tm_mon + 1, 2, '-');
    out = put_digits(out, utc.tm_mday, 2, separator);
    out = put_digits(out, utc.tm_hour, 2, ':');
    out = put_digits(out, utc.tm_min, 2, ':');
    put_digits(out, utc.tm_sec, 2, '.');
    return (int)rest;
}

const Value *timestamp_value(Arena *arena, Str text) {
    return timestamp_value_in(arena, text, NULL);
}

const Value *timestamp_value_in(Arena *arena, Str text, const Timezone *zone) {
    Timestamp time;
    if (!timestamp_parse_in(text, zone, &time) || time.date_only)
        return value_string(arena, text);
    char out[WHOLE_SECONDS_LENGTH + MAX_FRACTION + 2];
    put_whole_seconds(out, time.us, 'T');
    size_t len = WHOLE_SECONDS_LENGTH;
    if (time.fraction.len > 0) {
        memcpy(out + len + 1, time.fraction.data, time.fraction.len);
        len += 1 + time.fraction.len;
    }
    out[len++] = 'Z';
    return value_of_valid_text(arena, VALUE_STRING, (Str){out, len});
}

const char *timestamp_format_sql(int64_t us, char out[TIMESTAMP_SQL_SIZE]) {
    int rest = put_whole_seconds(out, us < YEAR_1_US ? YEAR_1_US : us, ' ');
    put_digits(out + WHOLE_SECONDS_LENGTH + 1, rest, 6, '\0');
    return out;
}
