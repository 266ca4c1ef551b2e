#include "coordinator/config/layers.h"

#include "coordinator/config/loader.h"

const WorkflowSpec *config_find_in_layers(const Config *config, const char *name) {
    const WorkflowSpec *spec = config_find(config, name);
    return spec || !config->base ? spec : config_find(config->base, name);
}

const WorkflowSpec *config_walk_next(ConfigWalk *walk) {
    const Config *config = walk->config, *base = config->base;
    const WorkflowSpec *upper =
        walk->upper < config->workflow_count ? &config->workflows[walk->upper] : NULL;
    const WorkflowSpec *lower =
        base && walk->lower < base->workflow_count ? &base->workflows[walk->lower] : NULL;
    if (lower && (!upper || strcmp(lower->name, upper->name) < 0)) {
        walk->owner = base;
        walk->lower++;
        return lower;
    }
    walk->owner = config;
    walk->upper += upper != NULL;
    return upper;
}

static const Loaded *loaded_of(const Config *config) {
    return CONTAINER_OF(config, const Loaded, config);
}

const Definition *config_definition(const Config *config, const char *name) {
    const WorkflowSpec *spec = config_find(config, name);
    return spec && !spec->source_name ? spec->definition
                                      : index_get(&loaded_of(config)->parents, str_of(name));
}

const Definition *config_successor(const Config *config, const char *name) {
    return index_get(&loaded_of(config)->successors, str_of(name));
}

const Definition *config_definition_below(const Config *config, const char *name) {
    return index_get(&loaded_of(config)->dotted, str_of(name));
}

void config_visit_groups(const Config *config, void (*visit)(void *context, const void *definition),
                         void *context) {
    index_visit(&loaded_of(config)->parents, visit, context);
}
