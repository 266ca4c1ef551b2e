/* When each workflow is next due. A timer that falls due while its workflow has a task is put off.
 */
#pragma once

#include "coordinator/engine/pool_lines.h"
#include "coordinator/engine/registry.h"

typedef struct Timers Timers;

/* Free the result. */
Timers *timers_new(Events *events, const Registry *registry, PoolLine *lines);

/* Sets the workflow's timer, unless it is paused, disabled or has nothing to poll. One with
 * `cron` goes by that, whatever due_ms is. */
void timers_schedule(Timers *timers, Workflow *workflow, int64_t due_ms);
/* The same after an operator's command or edit. A `poll` that follows it at once is the one that
 * reports its effect, as this one is due a moment later than asked. */
void timers_schedule_soon(Timers *timers, Workflow *workflow, int64_t due_ms);
void timers_unschedule(Timers *timers, Workflow *workflow);
/* Sets the timer to at_ms, while the workflow still counts as due when it was. */
void timers_put_off(Timers *timers, Workflow *workflow, int64_t at_ms);
void timers_set_standing(Timers *timers, Workflow *workflow, Standing standing);
/* The source has news: a poll is due now, or after the one that is out. Gives false if one already
 * was. */
bool timers_hasten(Timers *timers, Workflow *workflow);
/* A poll has gone out, and will find whatever news there was. */
void timers_note_sent(Workflow *workflow);
/* Once a second: sets the timers of `cron` anew if the wall clock has jumped or drifted. */
void timers_follow_clock(Timers *timers);

/* Stands for the workflow's source: the same for those that can share a fetch, and after a restart,
 * but not for another store. */
uint64_t timers_source_hash(const Timers *timers, const Workflow *workflow);
/* When the poll after one that started at start_ms is due. The source's hash places its ticks in
 * the interval, so sources spread over it, and workflows that can share a fetch meet. */
int64_t timers_next_tick(const Timers *timers, const Workflow *workflow, int64_t start_ms);

typedef void WaitingPollFn(void *context, const Workflow *workflow, int64_t waited_ms);
/* Calls visit for each workflow that is due and has no task. */
void timers_each_due(const PoolLine *line, int64_t at_ms, bool streams_too, WaitingPollFn *visit,
                     void *context);
/* Why no worker may take the workflow, if its timer is due. */
Stranded timers_why_stranded(const Workflow *workflow);
