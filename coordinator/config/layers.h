/* What is in force is the config of the file, and perhaps a config of stored workflows laid over
 * it, whose `base` is the first. These take either. */
#pragma once

#include "coordinator/config/config.h"

static inline const Config *config_of_file(const Config *config) {
    return config->base ? config->base : config;
}
static inline size_t config_total(const Config *config) {
    return config->workflow_count + (config->base ? config->base->workflow_count : 0);
}
/* In either layer; NULL if there is none. */
const WorkflowSpec *config_find_in_layers(const Config *config, const char *name);

/* Passes over the workflows of both layers in order of name. It starts as {config}. */
typedef struct {
    const Config *config;
    size_t upper, lower;
    const Config *owner; /* of the last one given */
} ConfigWalk;
/* NULL at the end. */
const WorkflowSpec *config_walk_next(ConfigWalk *walk);

/* The rest ask one layer alone, and give NULL if there is none. */
/* Also one with no sources. */
const Definition *config_definition(const Config *config, const char *name);
/* The definition that says `was: name`. */
const Definition *config_successor(const Config *config, const char *name);
/* A definition whose name is name, a dot and more. */
const Definition *config_definition_below(const Config *config, const char *name);
/* Calls visit with each Definition that has sources, in no order. */
void config_visit_groups(const Config *config, void (*visit)(void *context, const void *definition),
                         void *context);
