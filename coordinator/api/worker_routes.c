/* What an operator does to a worker. */
#include "coordinator/api/routes.h"

void route_drain_worker(Call *call) {
    Engine *engine = call_engine(call);
    if (!engine)
        return;
    engine_drain_worker(engine, call->subject, clock_now());
    const Value *workers = engine_describe_workers(engine, &call->arena);
    for (size_t i = 0; i < value_count(workers); i++) {
        if (strcmp(value_get_text(value_at(workers, i), "name"), call->subject) == 0) {
            call_answer_synced(call, value_at(workers, i));
            return;
        }
    }
    call_refuse(call, STATUS_NOT_FOUND, "`picket workers` lists them.", "there is no worker %s",
                call->subject);
}
