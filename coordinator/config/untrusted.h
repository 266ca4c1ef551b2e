/* Compiles definitions and sources that came through the API, against the config of the file.
 *
 * They are untrusted. They read no secret, file or variable, run no program, name no proxy, and
 * send a connection's or a trigger's credentials to no other origin. Their jobs carry `untrusted:
 * true`, by which a worker keeps them from private addresses outside allow_private.
 *
 *   UntrustedLoad *load = untrusted_begin(base, limits);
 *   const Value *definition = untrusted_read(load, body, arena);
 *   if (definition)
 *       untrusted_add_definition(load, "name", definition);
 *   Config *config = untrusted_finish(&load, arena, &findings); */
#pragma once

#include "coordinator/config/config.h"

enum { MAX_DEFINITION_BYTES = MIB };

/* What one caller may use. All zero is no limit. */
typedef struct {
    const char *prefix;                  /* of its names, `dedupe_group`s and `instances` */
    const Value *channels, *connections; /* lists of names; NULL for all */
    size_t max_workflows;                /* under prefix */
} DefinitionLimits;

typedef struct UntrustedLoad UntrustedLoad;

/* limits may be NULL. Shares base, so it runs on the thread that owns that. */
UntrustedLoad *untrusted_begin(const Config *base, const DefinitionLimits *limits);
/* For what is compiled only to be tried once: its keys are not noted for redaction, which lasts as
 * long as the process. */
void untrusted_note_no_secrets(UntrustedLoad *load);
/* Reads JSON or YAML. From here on a finding has a JSON pointer, and its line and column in text.
 * NULL after a fault. */
const Value *untrusted_read(UntrustedLoad *load, Str text, Arena *arena);
/* NULL if definition is no map. */
const Definition *untrusted_add_definition(UntrustedLoad *load, const char *name,
                                           const Value *definition);
/* source is {url, name, title, category, vars}, and parent a definition with `sources`, of this
 * load or another. pointer is where source stands in the text; NULL if it comes from the store.
 * False after a fault. */
bool untrusted_add_source(UntrustedLoad *load, const Definition *parent, const Value *source,
                          const char *pointer);
/* Whether a workflow of that name has been added. */
bool untrusted_has(UntrustedLoad *load, const char *name);
/* Reports a fault of the caller's own. pointer is of a member at the top, or empty. */
void untrusted_fault(UntrustedLoad *load, const char *pointer, const char *hint,
                     const char *message);
void untrusted_warn(UntrustedLoad *load, uint32_t line, const char *hint, const char *message);
/* Gives a config of the added workflows, whose `base` has all else; NULL if there was a fault.
 * *findings is {errors, warnings}, two lists of {pointer, line, column, message, hint}. What was
 * not read from a text has {workflow, message, hint}. */
Config *untrusted_finish(UntrustedLoad **load, Arena *arena, const Value **findings);
