/* The description of a change of a `changed` trigger's list, which is slow to make for a long one.
 *
 * A report has its own copy of both lists, so another thread can write it. It decides nothing: the
 * gate judges the read afterwards, and uses the report only if it is of the lists that it then has.
 */
#pragma once

#include "coordinator/gate/gate.h"

typedef struct ChangeReport ChangeReport;

/* Before gate_read_end, and changes nothing. NULL if that end would describe no change. */
ChangeReport *change_report_new(const Gate *gate, GateRead *read, const End *end);
void change_report_destroy(ChangeReport **report);
size_t change_report_bytes(const ChangeReport *report);
/* On any thread. */
void change_report_write(ChangeReport *report);
/* The written report must last until gate_read_end has returned. */
void change_report_offer(const ChangeReport *report, GateRead *read);
