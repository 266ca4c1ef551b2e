/* The workflows in force, by name. Each is put and removed singly, and keeps alive the config that
 * it was compiled in.
 *
 * A workflow has two numbers below catalog_count. Its *place* is its rank by name, as strcmp has
 * it, and moves with every put or removal. Its *slot* is for arrays that others keep beside the
 * catalog: a new workflow takes the next one, and the last workflow takes over that of a removed
 * one. */
#pragma once

#include "coordinator/config/config.h"

typedef struct Catalog Catalog;

typedef struct {
    const WorkflowSpec *was;  /* NULL if it is new; lasts for the call */
    const WorkflowSpec *spec; /* NULL if it is removed */
    size_t slot;
} CatalogChange;

/* Told of each change once it is made. changed may be NULL. */
typedef struct {
    void (*changed)(void *context, const CatalogChange *change);
    void *context;
} CatalogObserver;

/* Has the workflows of both of config's layers, with slots equal to their places. */
Catalog *catalog_new(const Config *config);
void catalog_destroy(Catalog **catalog);
/* The config last loaded from the file, for its settings. */
const Config *catalog_config(const Catalog *catalog);

/* Adds spec, which belongs to owner, or replaces the workflow of its name. */
void catalog_put(Catalog *catalog, const Config *owner, const WorkflowSpec *spec,
                 CatalogObserver observer);
/* Does nothing if there is no such workflow. */
void catalog_remove(Catalog *catalog, const char *name, CatalogObserver observer);
/* Removes the workflows that neither layer of config has. */
void catalog_keep_only(Catalog *catalog, const Config *config, CatalogObserver observer);
/* Does that, and puts those that they have. Takes time in proportion to their number. */
void catalog_reload(Catalog *catalog, const Config *config, CatalogObserver observer);
/* New after every change, and unlike that of any other catalog that has had a workflow. It tells
 * when something that was worked out from places is stale. */
uint64_t catalog_generation(const Catalog *catalog);

size_t catalog_count(const Catalog *catalog);
const WorkflowSpec *catalog_at(const Catalog *catalog, size_t place);
size_t catalog_slot_at(const Catalog *catalog, size_t place);
/* The place of the first workflow whose name is not below name, or the count. */
size_t catalog_seek(const Catalog *catalog, const char *name);
/* NULL if there is none. *place, if not NULL, is set as by catalog_seek. */
const WorkflowSpec *catalog_find(const Catalog *catalog, const char *name, size_t *place);
/* marks has a byte for each slot. Gives the first place from `from` on that has mark, or end. */
size_t catalog_next_marked(const Catalog *catalog, const uint8_t *marks, uint8_t mark, size_t from,
                           size_t end);
