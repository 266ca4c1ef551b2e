#include "coordinator/catalog/catalog.h"

#include "coordinator/config/layers.h"

#include <stdlib.h>

typedef struct {
    const WorkflowSpec *spec;
    const Config *owner;
} CatalogEntry;

struct Catalog {
    const Config *config;
    CatalogEntry *entries; /* by slot */
    /* The slots by name, with the spare room in one gap at the place last changed. So changes that
     * come in order of name move each number once. */
    uint32_t *order;
    size_t count, capacity, gap;
    size_t next_place; /* after the last put: where the next name most likely goes */
    uint64_t generation;
};

static uint32_t *order_at(const Catalog *catalog, size_t place) {
    return &catalog
                ->order[place < catalog->gap ? place : place + catalog->capacity - catalog->count];
}

static void move_gap(Catalog *catalog, size_t place) {
    uint32_t *order = catalog->order;
    const size_t gap = catalog->gap, spare = catalog->capacity - catalog->count;
    if (place < gap)
        memmove(order + place + spare, order + place, (gap - place) * sizeof *order);
    else
        memmove(order + gap, order + gap + spare, (place - gap) * sizeof *order);
    catalog->gap = place;
}

static void resize(Catalog *catalog, size_t capacity) {
    catalog->entries = mem_resize(catalog->entries, capacity, sizeof *catalog->entries);
    catalog->order = mem_resize(catalog->order, capacity, sizeof *catalog->order);
    catalog->capacity = capacity;
    catalog->gap = catalog->count;
}

Catalog *catalog_new(const Config *config) {
    Catalog *catalog = mem_alloc(sizeof *catalog);
    resize(catalog, config_total(config) + 1);
    catalog_reload(catalog, config, (CatalogObserver){0});
    return catalog;
}

void catalog_destroy(Catalog **catalog) {
    Catalog *self = *catalog;
    if (!self)
        return;
    for (size_t slot = 0; slot < self->count; slot++)
        config_release(self->entries[slot].owner);
    config_release(self->config);
    free(self->entries);
    free(self->order);
    free(self);
    *catalog = NULL;
}

const Config *catalog_config(const Catalog *catalog) {
    return catalog->config;
}

uint64_t catalog_generation(const Catalog *catalog) {
    return catalog->generation;
}

size_t catalog_count(const Catalog *catalog) {
    return catalog->count;
}

size_t catalog_slot_at(const Catalog *catalog, size_t place) {
    CHECK(place < catalog->count);
    return *order_at(catalog, place);
}

const WorkflowSpec *catalog_at(const Catalog *catalog, size_t place) {
    return catalog->entries[catalog_slot_at(catalog, place)].spec;
}

static bool is_below(const Catalog *catalog, size_t place, const char *name) {
    return place < catalog->count && strcmp(catalog_at(catalog, place)->name, name) < 0;
}

size_t catalog_seek(const Catalog *catalog, const char *name) {
    const size_t likely = catalog->next_place;
    if (likely > 0 && is_below(catalog, likely - 1, name) && !is_below(catalog, likely, name))
        return likely;
    size_t low = 0, high = catalog->count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (is_below(catalog, middle, name))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const WorkflowSpec *catalog_find(const Catalog *catalog, const char *name, size_t *place) {
    const size_t at = catalog_seek(catalog, name);
    if (place)
        *place = at;
    const WorkflowSpec *spec = at < catalog->count ? catalog_at(catalog, at) : NULL;
    return spec && strcmp(spec->name, name) == 0 ? spec : NULL;
}

static void conclude(Catalog *catalog, CatalogEntry was, const WorkflowSpec *spec, size_t slot,
                     CatalogObserver observer) {
    static uint64_t generations;
    catalog->generation = ++generations;
    if (observer.changed)
        observer.changed(observer.context, &(CatalogChange){was.spec, spec, slot});
    config_release(was.owner);
}

static void insert(Catalog *catalog, size_t place) {
    if (catalog->count == catalog->capacity)
        resize(catalog, catalog->capacity + catalog->capacity / 4 + 16);
    move_gap(catalog, place);
    catalog->entries[catalog->count] = (CatalogEntry){0};
    catalog->order[catalog->gap++] = (uint32_t)catalog->count++;
}

void catalog_put(Catalog *catalog, const Config *owner, const WorkflowSpec *spec,
                 CatalogObserver observer) {
    size_t place;
    if (!catalog_find(catalog, spec->name, &place))
        insert(catalog, place);
    catalog->next_place = place + 1;
    const size_t slot = catalog_slot_at(catalog, place);
    const CatalogEntry was = catalog->entries[slot];
    catalog->entries[slot] = (CatalogEntry){spec, config_retain(owner)};
    conclude(catalog, was, spec, slot, observer);
}

void catalog_remove(Catalog *catalog, const char *name, CatalogObserver observer) {
    size_t place;
    if (!catalog_find(catalog, name, &place))
        return;
    const size_t slot = catalog_slot_at(catalog, place);
    const CatalogEntry was = catalog->entries[slot], last = catalog->entries[catalog->count - 1];
    *order_at(catalog, catalog_seek(catalog, last.spec->name)) = (uint32_t)slot;
    catalog->entries[slot] = last;
    move_gap(catalog, place);
    catalog->count--;
    catalog->next_place = place;
    conclude(catalog, was, NULL, slot, observer);
}

void catalog_keep_only(Catalog *catalog, const Config *config, CatalogObserver observer) {
    ConfigWalk walk = {.config = config};
    const WorkflowSpec *next = config_walk_next(&walk);
    for (size_t place = 0; place < catalog->count;) {
        const char *name = catalog_at(catalog, place)->name;
        const int order = next ? strcmp(name, next->name) : -1;
        if (order < 0)
            catalog_remove(catalog, name, observer);
        else
            next = config_walk_next(&walk);
        place += order == 0;
    }
}

void catalog_reload(Catalog *catalog, const Config *config, CatalogObserver observer) {
    const Config *old = catalog->config;
    catalog->config = config_retain(config_of_file(config));
    catalog_keep_only(catalog, config, observer);
    ConfigWalk walk = {.config = config};
    for (const WorkflowSpec *spec; (spec = config_walk_next(&walk));)
        catalog_put(catalog, walk.owner, spec, observer);
    config_release(old);
}

size_t catalog_next_marked(const Catalog *catalog, const uint8_t *marks, uint8_t mark, size_t from,
                           size_t end) {
    /* A rare mark is mostly absent, and memchr tells that far sooner than a walk by name. */
    enum { LONG_WALK = 1024 };
    for (size_t place = from; place < end; place++) {
        if (marks[*order_at(catalog, place)] == mark)
            return place;
        if (place - from == LONG_WALK && !memchr(marks, mark, catalog->count))
            break;
    }
    return end;
}
