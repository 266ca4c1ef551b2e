/* For each prefix that a token has: an index of the finished runs and the instances under it, with
 * counts, so that its lists cost nothing for those of other names.
 *
 * A prefix that is new is filled in slices, from what is there already. One that no token has any
 * more is emptied the same way. */
#pragma once

#include "coordinator/runs/state.h"
#include "coordinator/store/findings.h"

/* A list is that of a finished RunState, or this. Stored. */
enum { PREFIX_INSTANCES = 255 };

void prefixes_load(Runs *runs);
void prefixes_free(Runs *runs);
/* The config has changed. */
void prefixes_configure(Runs *runs);
/* Does a slice of the filling and emptying. It scans, so it comes first in its event. */
void prefixes_work(Runs *runs);
bool prefixes_have_work(const Runs *runs);

/* Is told of each run or instance that enters or leaves a list. name is empty if it is lost. */
void prefixes_note(Runs *runs, uint8_t list, Str name, uint64_t id, bool listed);
/* What the keys of a list start with; each goes on with an id. False until it is filled. */
bool prefixes_list_key(const Runs *runs, const char *prefix, uint8_t list, Key *out);
/* Sets the counts of the finished states, as far as it is filled. */
void prefixes_count(const Runs *runs, const char *prefix, RunCounts *counts);

/* Compares each index with its counts. To mend, it deletes them all, and a start fills them. */
void prefixes_check(Store *store, bool mend, Findings *findings);
