#include "coordinator/metrics/meters.h"

#include <pthread.h>

/* From 50 microseconds to about a day. */
static int64_t bounds_us[HISTOGRAM_BUCKETS];
static pthread_once_t bounds_once = PTHREAD_ONCE_INIT;

static void fill_bounds(void) {
    int64_t bound = 50;
    for (size_t i = 0; i + 1 < HISTOGRAM_BUCKETS; i++, bound += bound / 4)
        bounds_us[i] = bound;
    bounds_us[HISTOGRAM_BUCKETS - 1] = INT64_MAX;
}

int64_t histogram_bound_us(size_t bucket) {
    pthread_once(&bounds_once, fill_bounds);
    return bounds_us[bucket];
}

void histogram_add(Histogram *histogram, int64_t us) {
    pthread_once(&bounds_once, fill_bounds);
    size_t low = 0, high = HISTOGRAM_BUCKETS - 1;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if (bounds_us[middle] < us)
            low = middle + 1;
        else
            high = middle;
    }
    histogram->buckets[low]++;
    histogram->count++;
    histogram->sum_us += us > 0 ? (uint64_t)us : 0;
}

void histogram_merge(Histogram *into, const Histogram *from) {
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
        into->buckets[i] += from->buckets[i];
    into->count += from->count;
    into->sum_us += from->sum_us;
}

int64_t histogram_quantile_us(const Histogram *histogram, double quantile) {
    if (histogram->count == 0)
        return 0;
    const double rank = quantile * (double)histogram->count;
    uint64_t below = 0;
    size_t bucket = 0;
    for (; bucket + 2 < HISTOGRAM_BUCKETS; bucket++) {
        below += histogram->buckets[bucket];
        if (below > 0 && (double)below >= rank)
            break;
    }
    return histogram_bound_us(bucket);
}

const char *poll_outcome_name(PollOutcome outcome) {
    static const char *const names[] = {"read", "unchanged", "not_modified", "failed"};
    return names[outcome];
}

const char *callback_state_name(CallbackState state) {
    static const char *const names[CALLBACK_STATE_COUNT] = {"pending", "active", "failing"};
    return names[state];
}

const char *hub_push_outcome_name(HubPushOutcome outcome) {
    static const char *const names[HUB_PUSH_OUTCOME_COUNT] = {"accepted", "bad_signature", "gone"};
    return names[outcome];
}
