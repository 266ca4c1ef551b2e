/* What one type of step is. Each has a file in steps/, and a row in step_types.c. */
#pragma once

#include "coordinator/config/config.h"
#include "proto/options/option_table.h"

struct StepReader;
struct Section;

/* What a run does when it comes to the step. */
typedef enum {
    STEP_ACTS,     /* has an action performed, with retries */
    STEP_WAITS,    /* pauses */
    STEP_DESCENDS, /* takes the steps inside it */
    STEP_CLOSES,   /* ends, and closes its instance */
} StepEffect;

/* Where one of the actions of a step starts, if it takes several; see steps/parts.h. */
typedef struct {
    uint64_t number; /* from 0 */
    uint64_t line, byte;
} PartPlace;

/* What a step supplies of a message. Each text may be empty. */
typedef struct {
    const Channel *channel;
    Str message, title, severity, dedup_key, key;
    bool resolve, html;
    const Value *receiver; /* of a channel that has a list of them */
} StepMessage;

/* Which lane a step goes by. One of the first three is set. */
typedef struct {
    const Channel *channel;
    Str origin, program;
    Str key;         /* steps of one lane with the same key leave in order; may be empty */
    bool urgent;     /* passes quiet hours */
    bool in_browser; /* takes a slot in a worker's browser */
} StepRoute;

/* One rendering of a step. What comes out belongs to arena, and may hold secrets. */
typedef struct StepRender StepRender;
struct StepRender {
    Arena *arena;
    Scope scope;
    const Value *item;     /* the element, inside a `foreach` */
    const char *directory; /* of the config */
    PartPlace part;
    Str (*item_json)(const StepRender *render);
    /* The scope in which element is `item`. */
    Scope (*scope_for)(const StepRender *render, const Value *element);

    /* A step that acts adds to fields, or else fills in message. */
    Value *fields; /* the action; see proto/action.h */
    StepMessage message;
    PartPlace next_part; /* zeros if this action is the step's last */
    int64_t wait_ms;     /* for one that waits */
};

struct StepType {
    /* Its row among the options of a step. The name is the type's, also in the API and in actions.
     * Its own options, if it has any, are the row's table. */
    Option option;
    /* Stored in runs, and part of the step's hash: it never changes, and is never used again. */
    uint32_t number;
    StepEffect effect;
    bool gives_result; /* that later steps can read */
    bool needs_exec;   /* a worker that was started with --allow-exec */
    /* Reads its row of section, and reports faults. Gives what render needs, in the loader's kept
     * arena. May be NULL. */
    const void *(*compile)(struct StepReader *reader, struct Section *section);
    /* Needed by a step that acts. It is rendered only once that lane has room, so this renders as
     * little as it can. */
    int (*route)(const void *compiled, const StepRender *render, StepRoute *out, Error *err);
    /* Needed by a step that acts or waits. */
    int (*render)(const void *compiled, StepRender *render, Error *err);
    /* The fields that a rehearsal shows, ending in NULL. Name none that holds credentials. */
    const char *const *shown;
    /* Adds what else a rehearsal shows, ahead of those. May be NULL. */
    void (*show)(const void *compiled, Value *shown, Arena *arena);
};

/* In the order of the docs. Ends in NULL. */
extern const StepType *const step_types[];

static inline const char *step_type_name(const StepType *type) {
    return type->option.name;
}
/* NULL if no type has that number. */
const StepType *step_type_of(uint64_t number);
/* The row of each type, in the order of step_types, then the options that any step has. */
const OptionTable *step_options(void);
/* What a rehearsal shows of a step that was rendered to fields, which may be NULL. */
const Value *step_shown(const Step *step, const Value *fields, Arena *arena);

/* Renders one option as text, which is empty if template is NULL. An error starts with name. */
int step_render_text(const char *name, const Template *template, const Scope *scope, Arena *arena,
                     Str *out, Error *err);
/* As the value reads inside a template. */
const Value *step_as_text(const Value *value, Arena *arena);
