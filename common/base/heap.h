/* A min-heap of timers that live inside their owners. Zeroed structs are ready for use. */
#pragma once

#include "common/base/base.h"

typedef struct {
    int64_t at;
    uint32_t place; /* 1-based; 0 when in no heap */
} HeapNode;

typedef struct {
    HeapNode **nodes;
    size_t count, capacity;
} Heap;

/* Inserts node, or moves it if it is in the heap already. */
void heap_set(Heap *heap, HeapNode *node, int64_t at);
/* Does nothing if node is not in the heap. */
void heap_remove(Heap *heap, HeapNode *node);
/* NULL if the heap is empty. */
HeapNode *heap_first(const Heap *heap);
/* The time of the first, or INT64_MAX if there is none. */
int64_t heap_first_at(const Heap *heap);
void heap_free(Heap *heap);
