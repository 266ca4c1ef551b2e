/* Dates as sources write them. */
#pragma once

#include "common/text/timezone.h"

/* For a year from 1 and a month from 1 to 12. A day past the month's end carries over. timegm would
 * take the time zone's lock. */
int64_t date_days_since_1970(int64_t year, int64_t month, int64_t day);

/* Reads RFC 822, RFC 3339, HTTP dates and their common misspellings. No zone means UTC. */
bool date_parse(Str text, int64_t *wall_ms);
/* The same, and whether text has a zone. If not, timezone_instant_ms puts the time in one. */
bool date_parse_local(Str text, int64_t *wall_ms, bool *has_zone);
/* date_parse, where no zone means this one. NULL is UTC. */
bool date_parse_in(Str text, const Timezone *zone, int64_t *wall_ms);
/* Reads only a date that ends in a name such as Europe/Brussels, and opens that zone's file. */
bool date_parse_with_zone_name(Str text, int64_t *wall_ms);
