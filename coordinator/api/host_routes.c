/* The hosts that sources are polled at. */
#include "coordinator/api/routes.h"
#include "coordinator/engine/host_list.h"

void route_hosts(Call *call) {
    Engine *engine = call_engine(call);
    if (!engine)
        return;
    size_t limit = 0;
    Error err = {0};
    bool behind = false;
    if (call_page_limit(call, &limit, &err) < 0 ||
        call_parameter_flag(call, "behind", &behind, &err) < 0)
        call_fail(call, &err);
    else
        call_answer_json(call, STATUS_OK,
                         host_list_describe(engine, call->prefix, behind,
                                            call_parameter(call, "after"), limit, &call->arena,
                                            clock_now()));
}
