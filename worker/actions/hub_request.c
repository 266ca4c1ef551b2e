/* Asks a WebSub hub to subscribe. It is no step: the coordinator sends it for a feed. */
#include "worker/actions/steps.h"
#include "worker/http/url.h"

enum { MAX_REDIRECTS = 3, MAX_RESPONSE = 64 * KIB };

typedef struct {
    HttpUrl url;
    uint32_t redirects;
} HubVisit;

static void post(Job *job, HubVisit *visit);

/* A hub hands a request on to another by 307 or 308. The form holds the secret, so it never goes
 * from HTTPS to HTTP. */
static int follow(Job *job, HubVisit *visit, Str location, Error *err) {
    HttpUrl next;
    if (visit->redirects++ == MAX_REDIRECTS)
        return error_set(err, ERR_LIMIT, NULL, "the hub redirects more than %d times",
                         MAX_REDIRECTS);
    if (http_url_parse(location, &visit->url, job_arena(job), &next, err) < 0)
        return error_prefix(err, "cannot follow the hub's redirect");
    if (visit->url.secure && !next.secure)
        return error_set(err, ERR_INVALID, NULL, "the hub redirects from HTTPS to HTTP");
    visit->url = next;
    return 0;
}

static void on_response(Job *job, const HttpResponse *response, void *context) {
    HubVisit *visit = context;
    Error err;
    if (response->error.code) {
        err = response->error;
        /* The other hints name options of a trigger, which do not apply here. */
        if (!strstr(err.hint, "settings."))
            err.hint[0] = '\0';
        job_fail(job, &err);
    } else if (response->status != 307 && response->status != 308) {
        Outcome outcome = step_http_outcome(job, visit->url.text, response, STR(""));
        outcome.hint = STR("");
        job_finish(job, &outcome);
    } else if (follow(job, visit, http_header(response, "location"), &err) < 0) {
        job_fail(job, &err);
    } else {
        post(job, visit);
    }
}

static void post(Job *job, HubVisit *visit) {
    Value *headers = value_map(job_arena(job));
    value_set_text(job_arena(job), headers, "Content-Type", "application/x-www-form-urlencoded");
    HttpRequest request = http_request_for(job_options(job));
    request.method = "POST";
    request.url = visit->url.text;
    request.headers = headers;
    request.body = value_str(value_get(job_options(job), "body"));
    request.max_body = MAX_RESPONSE;
    request.max_body_name = "the limit of a hub's response";
    http_send(job, &request, on_response, visit);
}

static void start(Job *job) {
    HubVisit *visit = arena_alloc(job_arena(job), sizeof *visit);
    const Str url = value_str(value_get(job_options(job), "url"));
    Error err;
    if (http_url_parse(url, NULL, job_arena(job), &visit->url, &err) < 0)
        job_fail(job, &err);
    else
        post(job, visit);
}

const ActionType action_websub = {.kind = "websub", .start = start};
