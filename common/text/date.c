/* Feeds put the parts of a date in every order, so this collects the parts wherever they stand and
 * then decides what the numbers mean. */
#include "common/text/date.h"

#include "common/base/clock.h"
#include "common/text/word.h"

#include <ctype.h>

enum {
    MAX_DATE_BYTES = 100,
    MAX_WORD = 24,
    MAX_ZONE_LETTERS = 5,
    MAX_DIGITS = 14,
    KOREA_MINUTES = 9 * 60
};
enum { DAY_OF_YEAR = -1 }; /* in place of a month */

/* The years 1000 to 9999. Earlier dates are the zero values of programming languages. */
#define FIRST_INSTANT_MS INT64_C(-30610224000000)
#define LAST_INSTANT_MS INT64_C(253402300799999)

/* How each month's name starts, in English and other languages that feeds are written in. */
static const char *const MONTHS[12] = {
    "jan jän ene gen sty янв ιαν",
    "feb fév fev lut фев φεβ",
    "mar mär mrz mrt maa már мар μάρ μαρ",
    "apr avr abr ápr kwi апр απρ",
    "may mai mei mag maj máj май мая μάι μαΐ μαϊ",
    "jun juin giu jún cze июн ιούν ιουν",
    "jul juil lug júl lip июл ιούλ ιουλ",
    "aug aoû aou ago sie авг αύγ αυγ",
    "sep set szep wrz сен σεπ",
    "oct okt ott out paź окт οκτ",
    "nov lis ноя νοέ νοε",
    "dec dez déc dic des gru дек δεκ",
};

/* Where an abbreviation has several meanings, this is RFC 822's, or else the most populous. */
static const struct {
    const char *names;
    int minutes;
} ZONES[] = {
    {" z ut utc gmt wet ", 0},
    {" bst cet met mez west wat ", 60},
    {" cest mest mesz eet sast cat ", 120},
    {" eest msk eat idt trt ", 180},
    {" msd gst ", 240},
    {" pkt ", 300},
    {" ist ", 330},
    {" ict wib ", 420},
    {" hkt sgt awst pht myt ", 480},
    {" jst kst ", 540},
    {" acst ", 570},
    {" aest ", 600},
    {" acdt ", 630},
    {" aedt ", 660},
    {" nzst ", 720},
    {" nzdt ", 780},
    {" ndt ", -150},
    {" adt brt art ", -180},
    {" nst ", -210},
    {" edt ast at ", -240},
    {" est et cdt ", -300},
    {" cst ct mdt ", -360},
    {" mst mt pdt ", -420},
    {" pst pt akdt ", -480},
    {" akst ", -540},
    {" hst ", -600},
};

typedef struct {
    int64_t value;
    int digits;
} Number;

typedef struct {
    const char *at, *end;
    Number numbers[3]; /* those that are not part of the time or zone */
    size_t count;
    char separator; /* after the first number */
    int month;      /* from 1, if it was named */
    bool has_time, time_follows, has_offset, has_zone, has_stray_word, leading_dash;
    int64_t hour, minute, second, ms;
    int half_day; /* 1 for AM, 2 for PM */
    int64_t zone_minutes;
} DateParts;

typedef struct {
    int64_t year, month, day;
} Day;

static bool digit_at(const DateParts *parts, size_t ahead) {
    return (size_t)(parts->end - parts->at) > ahead && isdigit((unsigned char)parts->at[ahead]);
}

/* Takes c if a digit follows it. */
static bool take_before_digit(DateParts *parts, char c) {
    const bool found = digit_at(parts, 1) && *parts->at == c;
    parts->at += found;
    return found;
}

static Number take_number(DateParts *parts) {
    Number number = {0};
    for (; digit_at(parts, 0); parts->at++)
        if (++number.digits <= MAX_DIGITS)
            number.value = number.value * 10 + (*parts->at - '0');
    return number;
}

static void take_fraction(DateParts *parts) {
    if (take_before_digit(parts, '.') || take_before_digit(parts, ','))
        for (int64_t scale = 100; digit_at(parts, 0); parts->at++, scale /= 10)
            parts->ms += scale * (*parts->at - '0');
}

static void set_compact_time(DateParts *parts, int64_t hhmmss) {
    parts->hour = hhmmss / 10000;
    parts->minute = hhmmss / 100 % 100;
    parts->second = hhmmss % 100;
    parts->has_time = true;
    take_fraction(parts);
}

static bool read_number(DateParts *parts) {
    Number number = take_number(parts);
    if (!parts->has_time && take_before_digit(parts, ':')) {
        parts->has_time = true;
        parts->hour = number.value;
        parts->minute = take_number(parts).value;
        if (take_before_digit(parts, ':'))
            parts->second = take_number(parts).value;
        take_fraction(parts);
        return true;
    }
    if (!parts->has_time && parts->time_follows) {
        set_compact_time(parts, number.value * (number.digits == 4 ? 100 : 1));
        return number.digits == 4 || number.digits == 6;
    }
    if (number.digits == MAX_DIGITS) {
        set_compact_time(parts, number.value % 1000000);
        number = (Number){number.value / 1000000, 8};
    }
    if (parts->count == COUNT_OF(parts->numbers))
        return false;
    if (parts->count == 0 && parts->at < parts->end)
        parts->separator = *parts->at;
    parts->numbers[parts->count++] = number;
    return true;
}

static bool read_offset(DateParts *parts) {
    const int sign = *parts->at++ == '-' ? -1 : 1;
    const Number number = take_number(parts);
    int64_t hours = number.value, minutes = 0;
    if (number.digits > 2) {
        hours = number.value / 100;
        minutes = number.value % 100;
    } else if (take_before_digit(parts, ':')) {
        minutes = take_number(parts).value;
        if (take_before_digit(parts, ':'))
            take_number(parts);
    }
    parts->zone_minutes = sign * (hours * 60 + minutes);
    parts->has_offset = parts->has_zone = true;
    return hours < 24 && minutes < 60;
}

/* English is tried first, as nearly all dates are in it. word has room for three letters. */
static int month_of(const char *word) {
    for (int month = 0; month < 12; month++)
        if (memcmp(word, MONTHS[month], 3) == 0)
            return month + 1;
    for (int month = 0; month < 12; month++)
        for (const char *at = MONTHS[month]; (at = strchr(at, *word)); at++)
            if ((at == MONTHS[month] || at[-1] == ' ') && strncmp(word, at, strcspn(at, " ")) == 0)
                return month + 1;
    return 0;
}

/* Takes letters, and gives them in lower case, less the dots of "p.m.". */
static bool take_word(DateParts *parts, char word[MAX_WORD + 1]) {
    size_t len = 0;
    for (; parts->at < parts->end && len < MAX_WORD; parts->at++) {
        const unsigned char c = (unsigned char)*parts->at;
        if (isalpha(c) || c >= 0x80)
            word[len++] = (char)tolower(c);
        else if (c != '.' || len != 1)
            break;
    }
    /* A Greek or Cyrillic capital at the start: both alphabets have the small letter 32 later. */
    const unsigned first = len > 1 && (word[0] & 0xE0) == 0xC0
                               ? (unsigned)(word[0] & 0x1F) << 6 | (unsigned)(word[1] & 0x3F)
                               : 0;
    if ((first >= 0x391 && first <= 0x3A9) || (first >= 0x410 && first <= 0x42F)) {
        word[0] = (char)(0xC0 | (first + 32) >> 6);
        word[1] = (char)(0x80 | ((first + 32) & 0x3F));
    }
    word[len] = '\0';
    return len < MAX_WORD;
}

static bool read_zone_name(DateParts *parts, Str word) {
    for (size_t i = 0; i < COUNT_OF(ZONES); i++) {
        if (!word_in(word, ZONES[i].names))
            continue;
        if (!parts->has_offset)
            parts->zone_minutes = ZONES[i].minutes;
        parts->has_zone = true;
        return true;
    }
    return false;
}

static bool is_english_day(Str word) {
    static const char days[][4] = {"mon", "tue", "wed", "thu", "fri", "sat", "sun"};
    for (size_t i = 0; word.len == 3 && i < COUNT_OF(days); i++)
        if (memcmp(word.data, days[i], 3) == 0)
            return true;
    return false;
}

static bool read_word(DateParts *parts) {
    char letters[MAX_WORD + 1] = "";
    if (!take_word(parts, letters))
        return false;
    const Str word = str_of(letters);
    const bool is_ascii = char_is_letter(*letters);
    /* Korea has one zone, which its dates therefore leave out. */
    if (!is_ascii && word_in(word, " 년 오전 오후 ") && !parts->has_zone)
        parts->zone_minutes = KOREA_MINUTES;
    if ((!is_ascii || word.len == 2) && word_in(word, " am pm 오전 오후 ")) {
        parts->half_day = word_in(word, " am 오전 ") ? 1 : 2;
        return true;
    }
    parts->time_follows = str_is(word, "t");
    if (parts->count == 0 && !parts->has_time && !parts->has_stray_word && is_english_day(word)) {
        parts->has_stray_word = true;
        return true;
    }
    /* No zone's name starts as a month's does. Of two months, the first was a weekday, such as the
     * French "mar." */
    const int month = !parts->month || !parts->has_time ? month_of(letters) : 0;
    if (month) {
        parts->month = month;
        return true;
    }
    if (parts->count > 0 && (parts->has_time || !str_is(word, "at")) && read_zone_name(parts, word))
        return true;
    if (word_in(word, " t st nd rd th at of de um à uhr etc г 年 月 日 년 월 일 \xC2\xA0 "))
        return true;
    /* One unknown word before the date is its weekday. After the time it is a zone that is not
     * known, which RFC 5322 reads as UTC. */
    if (parts->has_time)
        return parts->has_zone || word.len <= MAX_ZONE_LETTERS;
    const bool is_weekday = parts->count == 0 && !parts->has_stray_word;
    parts->has_stray_word = true;
    return is_weekday;
}

static bool read_parts(DateParts *parts) {
    for (bool ok = true; parts->at < parts->end;) {
        const unsigned char c = (unsigned char)*parts->at;
        const bool after_time = parts->has_time && parts->count > 0;
        if (isdigit(c)) {
            ok = read_number(parts);
        } else if (isalpha(c) || c >= 0x80) {
            ok = read_word(parts);
        } else if ((c == '+' || (c == '-' && after_time)) && digit_at(parts, 1)) {
            ok = read_offset(parts);
        } else if (c == '(' || c == '[') {
            const char *closer =
                memchr(parts->at, c == '(' ? ')' : ']', (size_t)(parts->end - parts->at));
            parts->at = closer ? closer + 1 : parts->end;
        } else {
            ok = c && strchr(" \t\r\n,-/.|@", c);
            parts->at++;
        }
        if (!ok)
            return false;
    }
    return true;
}

static int64_t full_year(Number year) {
    if (year.digits == 2)
        return year.value + (year.value < 70 ? 2000 : 1900);
    return year.digits == 4 ? year.value : 0;
}

static int64_t short_year(int64_t value) {
    return full_year((Number){value, 2});
}

/* The compact and shortened forms of ISO 8601. */
static Day day_of_one_number(Number number, bool leading_dash) {
    const int64_t n = number.value;
    if (leading_dash)
        return number.digits == 4 ? (Day){short_year(n / 100), n % 100, 1} : (Day){0};
    switch (number.digits) {
    case 4:
        return n >= 1970 && n < 2100 ? (Day){n, 1, 1} : (Day){0};
    case 5:
        return (Day){short_year(n / 1000), DAY_OF_YEAR, n % 1000};
    case 6:
        return (Day){short_year(n / 10000), n / 100 % 100, n % 100};
    case 8:
        return (Day){n / 10000, n / 100 % 100, n % 100};
    default:
        return (Day){0};
    }
}

static Day day_of_three_numbers(const Number *n, char separator) {
    if (n[0].digits == 4 || (n[2].digits == 2 && separator == '-'))
        return (Day){full_year(n[0]), n[1].value, n[2].value};
    if (separator == '.' || n[0].value > 12 || n[0].value == n[1].value)
        return (Day){full_year(n[2]), n[1].value, n[0].value};
    /* 03/04/2024 could be either day, and a wrong date may hide an item, so it has none. */
    return n[1].value > 12 ? (Day){full_year(n[2]), n[0].value, n[1].value} : (Day){0};
}

/* The year is 0 if the numbers make no date. */
static Day day_of(const DateParts *parts) {
    const Number *n = parts->numbers;
    if (parts->count == 3)
        return parts->month ? (Day){0} : day_of_three_numbers(n, parts->separator);
    if (parts->count == 2 && parts->month) {
        const size_t year = n[0].digits == 4 ? 0 : 1;
        return (Day){full_year(n[year]), parts->month, n[1 - year].value};
    }
    if (parts->month || parts->has_stray_word)
        return (Day){0};
    if (parts->count == 2 && (n[0].digits == 4 || parts->leading_dash))
        return (Day){full_year(n[0]), n[1].value, 1};
    return parts->count == 1 ? day_of_one_number(n[0], parts->leading_dash) : (Day){0};
}

static bool is_leap(int64_t year) {
    return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
}

int64_t date_days_since_1970(int64_t year, int64_t month, int64_t day) {
    static const int before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
    enum { DAYS_BEFORE_1970 = 719162 };
    const int64_t past = year - 1;
    return past * 365 + past / 4 - past / 100 + past / 400 + before[month - 1] +
           (month > 2 && is_leap(year)) + day - 1 - DAYS_BEFORE_1970;
}

/* A single field just past its end, as in 24:00, a leap second or 31 June, carries over. */
static bool is_possible(Day day, const DateParts *parts) {
    const bool leap = is_leap(day.year);
    const int last_day = day.month == DAY_OF_YEAR ? 365 + leap : day.month == 2 ? 28 + leap : 31;
    const int past_end = (parts->hour > 23) + (parts->minute > 59) + (parts->second > 59);
    return day.year > 0 && day.month != 0 && day.month <= 12 && day.day >= 1 &&
           day.day <= last_day && parts->hour <= 25 && parts->minute <= 61 && parts->second <= 61 &&
           past_end <= 1;
}

bool date_parse(Str text, int64_t *wall_ms) {
    return date_parse_local(text, wall_ms, &(bool){false});
}

bool date_parse_local(Str text, int64_t *wall_ms, bool *has_zone) {
    text = str_trim(text);
    if (text.len == 0 || text.len > MAX_DATE_BYTES)
        return false;
    DateParts parts = {
        .at = text.data, .end = text.data + text.len, .leading_dash = *text.data == '-'};
    if (!read_parts(&parts))
        return false;
    *has_zone = parts.has_zone || parts.zone_minutes != 0;
    /* Ten digits alone are seconds since 1970. */
    if (text.len == 10 && parts.numbers[0].digits == 10) {
        *wall_ms = parts.numbers[0].value * SECOND_MS;
        *has_zone = true;
        return true;
    }
    const Day day = day_of(&parts);
    if (!is_possible(day, &parts))
        return false;
    if (parts.half_day && parts.hour <= 12)
        parts.hour = parts.hour % 12 + (parts.half_day == 2 ? 12 : 0);
    const int64_t days =
        date_days_since_1970(day.year, day.month == DAY_OF_YEAR ? 1 : day.month, day.day);
    const int64_t instant_ms = days * DAY_MS + parts.hour * HOUR_MS +
                               (parts.minute - parts.zone_minutes) * MINUTE_MS +
                               parts.second * SECOND_MS + parts.ms;
    if (instant_ms < FIRST_INSTANT_MS || instant_ms > LAST_INSTANT_MS)
        return false;
    *wall_ms = instant_ms;
    return true;
}
