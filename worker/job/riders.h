/* Polls that make no request, and take the response of another: see Poll.fetch. From then on each
 * is a job like any other. */
#pragma once

#include "worker/http/http.h"

typedef void RiderFn(Job *job, const HttpResponse *response, void *context);

/* For a poll with POLL_RIDES. done is called with its lead's response, which lasts as long as this
 * job. If the lead goes without one, the job ends as `unfetched`. */
void riders_wait(Job *job, RiderFn *done, void *context);
/* For any other poll, as it begins. */
void riders_lead(Job *job);
/* Gives the response to those that wait for this job, if there are any. */
void riders_serve(Job *lead, const HttpResponse *response);
