#include "common/base/throttle.h"

#include "common/base/clock.h"
#include "common/base/hash.h"

enum { REST_TIMES = 3, FORGET_AFTER_MS = 10000, GUESSED_US = 200 };

static bool clock_runs;

/* CPU time costs a system call, so for a moment after each it goes by the monotonic clock. */
int64_t work_clock_us(void) {
    static _Thread_local int64_t read_at_us, cpu_us, given_us;
    if (!clock_runs)
        return 0;
    const int64_t now_us = clock_mono_us();
    if (now_us - read_at_us > GUESSED_US) {
        cpu_us = clock_thread_cpu_us();
        read_at_us = now_us;
    }
    const int64_t guess_us = cpu_us + (now_us - read_at_us);
    given_us = guess_us > given_us ? guess_us : given_us;
    return given_us;
}

void work_clock_start(void) {
    clock_runs = true;
}

void throttle_free(Throttle *throttle) {
    counter_map_free(&throttle->costly);
    *throttle = (Throttle){0};
}

void throttle_note(Throttle *throttle, const char *party, int64_t began_us, int64_t now_ms) {
    const int64_t took_us = work_clock_us() - began_us;
    if (took_us > SLICE_US) {
        counter_map_set(&throttle->costly, hash_fast(str_of(party), 0), 1);
        /* On a busy machine, the loop was held for longer than its CPU time says. */
        const int64_t ended_ms = clock_mono_us() / 1000;
        throttle->rest_until_ms = ended_ms + REST_TIMES * (ended_ms - now_ms);
    } else if (throttle->costly.used > 0 && now_ms > throttle->rest_until_ms + FORGET_AFTER_MS) {
        throttle_free(throttle);
    }
}

bool throttle_is_costly(const Throttle *throttle, const char *party) {
    return throttle->costly.used > 0 &&
           counter_map_get(&throttle->costly, hash_fast(str_of(party), 0)) > 0;
}

bool throttle_holds(const Throttle *throttle, const char *party, int64_t now_ms) {
    return now_ms < throttle->rest_until_ms && throttle_is_costly(throttle, party);
}
