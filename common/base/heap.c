#include "common/base/heap.h"

#include <stdlib.h>

static void put(Heap *heap, HeapNode *node, size_t index) {
    heap->nodes[index] = node;
    node->place = (uint32_t)index + 1;
}

/* Moves the hole at index up or down to where node belongs, and fills it. */
static void settle(Heap *heap, HeapNode *node, size_t index) {
    while (index > 0 && heap->nodes[(index - 1) / 2]->at > node->at) {
        put(heap, heap->nodes[(index - 1) / 2], index);
        index = (index - 1) / 2;
    }
    for (size_t child = 2 * index + 1; child < heap->count; child = 2 * index + 1) {
        if (child + 1 < heap->count && heap->nodes[child + 1]->at < heap->nodes[child]->at)
            child++;
        if (heap->nodes[child]->at >= node->at)
            break;
        put(heap, heap->nodes[child], index);
        index = child;
    }
    put(heap, node, index);
}

void heap_set(Heap *heap, HeapNode *node, int64_t at) {
    node->at = at;
    if (node->place) {
        settle(heap, node, node->place - 1);
        return;
    }
    if (heap->count == heap->capacity) {
        heap->capacity = heap->capacity ? 2 * heap->capacity : 8;
        heap->nodes = mem_resize(heap->nodes, heap->capacity, sizeof(HeapNode *));
    }
    heap->count++;
    settle(heap, node, heap->count - 1);
}

void heap_remove(Heap *heap, HeapNode *node) {
    if (!node->place)
        return;
    HeapNode *last = heap->nodes[--heap->count];
    if (last != node)
        settle(heap, last, node->place - 1);
    node->place = 0;
}

HeapNode *heap_first(const Heap *heap) {
    return heap->count ? heap->nodes[0] : NULL;
}

int64_t heap_first_at(const Heap *heap) {
    return heap->count > 0 ? heap->nodes[0]->at : INT64_MAX;
}

void heap_free(Heap *heap) {
    free(heap->nodes);
    *heap = (Heap){0};
}
