/* A workflow's steps and its digest, with their templates compiled. */
#pragma once

#include "coordinator/config/section.h"
#include "coordinator/config/step_type.h"

/* Lasts for the load; its steps are kept. */
typedef struct {
    const Step *steps;
    size_t count;
    uint64_t hash;
    Str shown; /* a JSON list, for the snapshot */
} StepList;

/* list may be NULL. root is the trigger's own. */
const StepList *steps_read(Loader *loader, const Node *list, const char *root);
/* Reads the workflow's `digest` into its section too. NULL if it has none. */
const DigestRule *steps_read_digest(Loader *loader, Section *workflow, const char *root);

/* For the readers of each type of step. */
typedef struct StepReader {
    Loader *loader;
    TemplateRules rules;
    Index ids;
    /* Of the step that is being read. Its type adds what its channel or connection says. */
    WorkerPool pool;
    bool needs_no_worker;
} StepReader;

/* Compiles an option that section has read, as text or as a tree. NULL if it is absent or faulty.
 */
const Template *steps_compile(StepReader *reader, const Section *section, const char *name);
const Template *steps_compile_value(StepReader *reader, const Option *row, Pair given,
                                    const Value *value);
/* Whether text, which may be NULL, is the same in every run, so that it can be checked now. */
bool steps_is_constant(const Value *text);
