#include "worker/render/tab.h"

#include "common/base/timer.h"
#include "common/json/json.h"
#include "worker/render/requests.h"
#include "worker/render/sockets.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    OPEN_MS = 30000, /* for an empty tab; the page's own time starts after that */
    LOOK_MS = 100,
    QUIET_MS = 500,
    /* For a page that has what wait_for names, and never falls quiet. */
    GRACE_MS = 2000,
    MAX_PAGE_BYTES = 32 * MIB,
};

/* These run in a world of their own, where the page's scripts cannot have replaced anything. */
static const char IS_READY[] = "selector => selector ? document.readyState != 'loading' && "
                               "!!document.querySelector(selector) "
                               ": document.readyState == 'complete'";
static const char TAKE_PAGE[] =
    "(limit, selector, needsText) => {"
    "  document.querySelectorAll('noscript').forEach(node => node.remove());"
    "  const html = (document.doctype ? '<!DOCTYPE html>' : '') +"
    "               (document.documentElement?.outerHTML ?? '');"
    "  const fits = html.length <= limit && new TextEncoder().encode(html).length <= limit;"
    "  const found = [...document.querySelectorAll(selector)]"
    "                .some(node => !needsText || node.textContent.trim());"
    "  return {url: location.href, found, html: fits ? html.toWellFormed() : null};"
    "}";

typedef void AnswerFn(Tab *tab, const Value *result);

struct Tab {
    Browser *browser;
    Visit *visit;
    void (*done)(void *context);
    void *context;
    Arena arena;
    const char *browser_context, *target, *session;
    const char *wait_for; /* or NULL */
    int64_t awaited;      /* the id of the call whose answer goes to `answer`, or 0 */
    AnswerFn *answer;
    int64_t asked_ms; /* when the latest look at the page began */
    bool is_shown;    /* the first document has come, so the page can be looked at */
    int64_t ready_ms; /* since when the present document has been ready, or NEVER_MS */
    uint32_t documents;
    PageRequests *requests;
    PageSockets *sockets;
    struct event *look, *deadline;
};

static void await(Tab *tab, AnswerFn *answer, int64_t id) {
    tab->answer = answer;
    tab->awaited = id;
}

static Error *error_of(Tab *tab) {
    return &tab->visit->response.error;
}

static void end(void *context) {
    Tab *tab = context;
    tab->done(tab->context);
}

static const char *quoted(Tab *tab, Str text) {
    return json_text(&tab->arena, value_string(&tab->arena, text)).data;
}

static const char *kept(Tab *tab, const Value *result, const char *name) {
    return arena_copy(&tab->arena, value_str(value_get(result, name))).data;
}

static size_t page_limit(const Tab *tab) {
    const size_t asked = tab->visit->request.max_body;
    return asked > 0 && asked < MAX_PAGE_BYTES ? asked : MAX_PAGE_BYTES;
}

/* A page that lacks something may show an apology in its place. Where that would pass for news, it
 * is read only if the config says what a whole page has. Other hosts are mostly trackers. */
static bool may_be_incomplete(const Tab *tab, const Value *page) {
    const Visit *visit = tab->visit;
    const Value *options = visit_options(visit);
    const bool is_checked = tab->wait_for || value_get(options, "expect");
    const bool is_taken_whole =
        value_get_bool(options, "changed", false) || !value_get(options, "selector");
    return visit->lack.code < 0 && (!value_get_bool(page, "found", false) ||
                                    (!is_checked && (visit->lacks_own || is_taken_whole)));
}

static void on_page(Tab *tab, const Value *result) {
    Visit *visit = tab->visit;
    const Value *page = value_get(value_get(result, "result"), "value");
    if (!page || tab->documents != page_requests_state(tab->requests).documents) {
        timer_start_ms(tab->look, LOOK_MS);
        return;
    }
    HttpUrl url;
    if (http_url_parse(value_str(value_get(page, "url")), NULL, &visit->arena, &url,
                       error_of(tab)) < 0) {
        error_set(error_of(tab), ERR_INVALID, NULL, "the page went on to one that cannot be shown");
    } else if (!value_get_text(page, "html")) {
        error_set(error_of(tab), ERR_LIMIT, "If that is right, raise max_body, up to 32MiB.",
                  "the rendered page is larger than max_body (%zu bytes)", page_limit(tab));
    } else if (may_be_incomplete(tab, page)) {
        error_set(error_of(tab), visit->lack.code,
                  "If the page does without it, name what a whole page has, as in render: "
                  "{wait_for: .item}, or put the status in accept.",
                  "%s, so the page may be incomplete", visit->lack.message);
    } else {
        visit->response.url = url.text;
        visit->response.body = arena_copy(&visit->arena, value_str(value_get(page, "html")));
        /* The server's validators say nothing of what the scripts fetch. */
        visit->response.headers =
            arena_printf(&visit->arena, "Content-Type: text/html; charset=utf-8\r\nLink: %.*s\r\n",
                         STR_ARG(http_header(&visit->response, "link")));
    }
    end(tab);
}

static void on_looked(Tab *tab, const Value *result) {
    if (value_get(result, "exceptionDetails")) {
        error_set(error_of(tab), ERR_INVALID, "Write standard CSS.",
                  "the browser cannot use the selector of wait_for");
        end(tab);
        return;
    }
    if (!value_get_bool(value_get(result, "result"), "value", false))
        tab->ready_ms = NEVER_MS;
    else if (tab->ready_ms == NEVER_MS)
        tab->ready_ms = clock_now().mono_ms;
    timer_start_ms(tab->look, LOOK_MS);
}

/* As of when the page was last asked: it has answered since, so it was not just too busy to act. */
static bool has_settled(Tab *tab) {
    const PageTraffic traffic = page_requests_state(tab->requests);
    if (traffic.documents != tab->documents || traffic.navigating)
        tab->ready_ms = NEVER_MS;
    tab->documents = traffic.documents;
    if (tab->ready_ms == NEVER_MS)
        return false;
    const int64_t quiet_from_ms = tab->asked_ms - QUIET_MS;
    return (tab->wait_for && tab->asked_ms - tab->ready_ms >= GRACE_MS) ||
           (traffic.open == 0 && tab->ready_ms <= quiet_from_ms &&
            traffic.active_ms <= quiet_from_ms &&
            page_sockets_active_ms(tab->sockets) <= quiet_from_ms);
}

static void on_world(Tab *tab, const Value *result) {
    const bool take = has_settled(tab);
    CLEANUP(buf_free) Buf script = {0}, text = {0};
    if (take) {
        const Value *options = visit_options(tab->visit);
        const char *selector = value_get_text(options, "selector");
        /* In :is(), a selector that only Picket knows matches nothing, and does not throw. */
        buf_printf(&script, "(%s)(%zu, ':is(' + %s + ')', %s)", TAKE_PAGE, page_limit(tab),
                   quoted(tab, str_of(selector ? selector : "body")),
                   value_count(value_get(options, "fields")) ? "false" : "true");
    } else {
        buf_printf(&script, "(%s)(", IS_READY);
        json_write_string(&script, str_of(tab->wait_for));
        buf_add_char(&script, ')');
    }
    json_write_string(&text, buf_str(&script));
    await(tab, take ? on_page : on_looked,
          browser_call(tab->browser, tab->session, "Runtime.evaluate",
                       "\"expression\":%s,\"contextId\":%" PRId64 ",\"returnByValue\":true",
                       text.data, value_get_int(result, "executionContextId", 0)));
}

static void on_look(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    Tab *tab = context;
    tab->asked_ms = clock_now().mono_ms;
    await(tab, on_world,
          browser_call(tab->browser, tab->session, "Page.createIsolatedWorld",
                       "\"frameId\":\"%s\",\"worldName\":\"picket\"", tab->target));
}

static void on_deadline(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    Tab *tab = context;
    char limit[CLOCK_TEXT_SIZE];
    const char *why = "the page did not stop loading";
    const char *hint = "Name what to wait for, as in render: {wait_for: .item}, or raise timeout.";
    if (!tab->is_shown || page_requests_state(tab->requests).navigating) {
        why = "the page did not come";
        hint = "If the server is only slow, raise timeout.";
    } else if (tab->awaited && clock_now().mono_ms - tab->asked_ms > QUIET_MS) {
        why = "the page's scripts did not stop";
        hint = "If they are only slow, raise timeout.";
    } else if (tab->wait_for && tab->ready_ms == NEVER_MS) {
        why = arena_printf(&tab->arena, "nothing matched wait_for (%s)", tab->wait_for).data;
        hint = "Check the selector. If the page is only slow, raise timeout.";
    }
    error_set(error_of(tab), ERR_UNAVAILABLE, hint, "timed out: %s within the timeout of %s", why,
              clock_format_duration(tab->visit->request.timeout_ms, limit));
    end(tab);
}

static void on_navigated(Tab *tab, const Value *result) {
    const char *trouble = value_get_text(result, "errorText");
    if (trouble && !str_is(str_of(trouble), "net::ERR_HTTP_RESPONSE_CODE_FAILURE")) {
        error_set(error_of(tab), ERR_INVALID, NULL, "the browser cannot show the page: %s",
                  trouble);
        end(tab);
        return;
    }
    tab->is_shown = true;
    timer_start_ms(tab->look, 0);
}

/* The page's scripts can read its address, so that has no user or password. */
static void on_intercepting(Tab *tab, const Value *result) {
    (void)result;
    const Visit *visit = tab->visit;
    CLEANUP(buf_free) Buf address = {0};
    buf_printf(&address, "%s://%s", visit->url.secure ? "https" : "http",
               visit->url.authority.data);
    http_url_add_target(&address, &visit->url);
    buf_add_text(&address, visit->request.url + strcspn(visit->request.url, "#"));
    timer_start_ms(tab->deadline, visit->request.timeout_ms);
    await(tab, on_navigated,
          browser_call(tab->browser, tab->session, "Page.navigate", "\"url\":%s",
                       quoted(tab, buf_str(&address))));
}

static void on_session(Tab *tab, const Value *result) {
    tab->session = kept(tab, result, "sessionId");
    timer_start_ms(tab->deadline, OPEN_MS);
    tab->requests = page_requests_new(
        (PageLink){tab->browser, tab->session, tab->target, tab->visit, end, tab});
    browser_call(tab->browser, tab->session, "Inspector.enable", " ");
    browser_call(tab->browser, tab->session, "Page.enable", " ");
    await(tab, on_intercepting, browser_call(tab->browser, tab->session, "Fetch.enable", " "));
}

static void on_target(Tab *tab, const Value *result) {
    tab->target = kept(tab, result, "targetId");
    await(tab, on_session,
          browser_call(tab->browser, NULL, "Target.attachToTarget",
                       "\"targetId\":\"%s\",\"flatten\":true", tab->target));
}

static void on_context(Tab *tab, const Value *result) {
    tab->browser_context = kept(tab, result, "browserContextId");
    browser_call(tab->browser, NULL, "Browser.setDownloadBehavior",
                 "\"behavior\":\"deny\",\"browserContextId\":\"%s\"", tab->browser_context);
    await(tab, on_target,
          browser_call(tab->browser, NULL, "Target.createTarget",
                       "\"url\":\"about:blank\",\"browserContextId\":\"%s\"",
                       tab->browser_context));
}

int tab_open(Browser *browser, Visit *visit, void (*done)(void *context), void *context, Tab **out,
             Error *err) {
    PageSockets *sockets = NULL;
    if (!visit->url.text) {
        *err = visit->response.error;
        return err->code;
    }
    if (page_sockets_new(visit, &sockets, err) < 0)
        return err->code;
    Tab *tab = *out = mem_alloc(sizeof *tab);
    struct event_base *base = job_loop(visit->job);
    *tab = (Tab){browser,
                 visit,
                 done,
                 context,
                 .wait_for = value_get_text(value_get(visit_options(visit), "render"), "wait_for"),
                 .ready_ms = NEVER_MS,
                 .sockets = sockets,
                 .look = evtimer_new(base, on_look, tab),
                 .deadline = evtimer_new(base, on_deadline, tab)};
    visit->response = (HttpResponse){0};
    /* Chromium gives the SOCKS proxy only what has no other, which is WebSockets. A request that
     * Fetch does not catch, such as a service worker's, goes nowhere. */
    await(tab, on_context,
          browser_call(browser, NULL, "Target.createBrowserContext",
                       "\"proxyServer\":\"http=nowhere.invalid;https=nowhere.invalid;"
                       "socks=socks5://127.0.0.1:%u\",\"proxyBypassList\":\"<-loopback>\"",
                       page_sockets_port(sockets)));
    return 0;
}

static void dispose(Browser *browser, const char *browser_context) {
    if (browser_context)
        browser_call(browser, NULL, "Target.disposeBrowserContext", "\"browserContextId\":\"%s\"",
                     browser_context);
}

void tab_close(Tab **tab) {
    Tab *self = *tab;
    if (!self)
        return;
    page_requests_destroy(&self->requests);
    page_sockets_destroy(&self->sockets);
    dispose(self->browser, self->browser_context);
    event_free(self->look);
    event_free(self->deadline);
    arena_free(&self->arena);
    free(self);
    *tab = NULL;
}

bool tab_is_meant(const Tab *tab, const Value *message) {
    if (value_get(message, "id"))
        return value_get_int(message, "id", 0) == tab->awaited;
    return tab->session && str_is(value_str(value_get(message, "sessionId")), tab->session);
}

static void take_answer(Tab *tab, const Value *message) {
    const char *refusal = value_get_text(value_get(message, "error"), "message");
    tab->awaited = 0;
    if (!refusal) {
        tab->answer(tab, value_get(message, "result"));
    } else if (tab->is_shown) {
        /* The page is on its way to another. */
        tab->ready_ms = NEVER_MS;
        timer_start_ms(tab->look, LOOK_MS);
    } else {
        error_set(error_of(tab), ERR_UNAVAILABLE, NULL, "the browser cannot open the page: %s",
                  refusal);
        end(tab);
    }
}

void tab_take(Tab *tab, const Value *message) {
    const Str event = value_str(value_get(message, "method"));
    if (event.len == 0) {
        take_answer(tab, message);
    } else if (str_is(event, "Fetch.requestPaused")) {
        page_requests_take(tab->requests, value_get(message, "params"));
    } else if (str_is(event, "Page.javascriptDialogOpening")) {
        browser_call(tab->browser, tab->session, "Page.handleJavaScriptDialog", "\"accept\":true");
    } else if (str_is(event, "Inspector.targetCrashed") || str_is(event, "Inspector.detached")) {
        error_set(error_of(tab), ERR_UNAVAILABLE, NULL,
                  "the page crashed or closed its tab; it may need more memory than a page gets");
        end(tab);
    }
}

/* A tab that was closed while its context was being made. */
void tab_take_stray(Browser *browser, const Value *message) {
    dispose(browser, value_get_text(value_get(message, "result"), "browserContextId"));
}
