#include "coordinator/engine/prefix_survey.h"

#include "coordinator/catalog/span.h"
#include "coordinator/engine/remarks.h"
#include "coordinator/engine/waiting.h"

void prefix_survey(Engine *engine, const char *prefix, uint64_t workflows[WORKFLOW_STATE_COUNT],
                   Meters *meters, Now now) {
    const WorkflowSpan span = span_of_prefix(engine_catalog(engine), prefix);
    for (size_t place = span.first; place < span.end; place++) {
        const Workflow *workflow = engine_workflow(engine, place);
        workflows[workflow_state(workflow)]++;
        remarks_count(workflow, meters);
        meters->attention[ATTENTION_STRANDED] += tasks_why_stranded(workflow) != 0;
    }
    waiting_count(engine_parts(engine), prefix, meters, now);
}
