/* A definition as data: the JSON that the API takes, the store keeps and a reader is shown.
 * These change the values that they are given. */
#pragma once

#include "common/json/value.h"
#include "coordinator/config/index.h"

/* What stands for a hidden value, or for the hidden part of a URL. */
#define HIDDEN "***"
/* In Value.marks: a stand-in for which no stored value could be found. */
enum { MARK_STILL_HIDDEN = 1 };

/* The member that is name apart from case, `_` and `-`; NULL if there is none. */
Member *definition_member(const Value *map, const char *name);
/* The options of the definition's trigger, or NULL. */
const Value *definition_trigger(const Value *definition);

/* Hides credentials, headers, bodies, the user part and query of each URL, and the path of a step's
 * URL. Stand-ins that would look alike are numbered, so that each can be told apart on its return.
 */
void definition_hide(const Value *definition, Arena *arena);
/* Puts back what definition_hide takes out of old, which may be NULL. A value comes back only under
 * its own option, and only if it would go to no new origin. */
void definition_unhide(const Value *definition, const Value *old, Arena *arena);
/* A source's URL as definition_hide shows it. */
Str definition_hide_url(Str url, Arena *arena);

/* Puts prefix before each `dedupe_group` and `instances` that lacks it. */
void definition_add_prefix(const Value *definition, const char *prefix, Arena *arena);
/* Takes the entries with those names out of `sources`, and gives their number. */
size_t definition_drop_sources(const Value *definition, const Index *names, Arena *arena);
/* Gives the entry of `sources` that is named source a new URL. With no source, it is the trigger's
 * own URL. Changes definition, which is plain with its secrets hidden. Gives the source's name from
 * then on, which is empty for the trigger's; NULL if there is no such entry or URL. */
const char *definition_set_url(const Value *definition, const Value *plain, const char *source,
                               const char *url, Arena *arena);
