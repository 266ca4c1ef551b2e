/* Finds a site's feeds: the URL itself, else those that its page links to, else the usual paths
 * beside the page, else those at the root. Each is read, one at a time, before it is offered. */
#include "common/base/redact.h"
#include "common/net/url.h"
#include "common/text/text.h"
#include "common/text/word.h"
#include "coordinator/api/previews.h"
#include "coordinator/api/routes.h"

enum { MAX_LINKS_READ = 10, MAX_TITLE_BYTES = 256 };

static const char *const usual_paths[] = {"feed",     "rss",       "feed.xml", "rss.xml",
                                          "atom.xml", "index.xml", "feed.json"};

typedef enum { LOOK_AT_URL, LOOK_AT_LINKS, LOOK_BESIDE_PAGE, LOOK_AT_ROOT, LOOK_NO_MORE } Look;

typedef struct {
    ProbeTicket ticket;
    Look look;
    const Value *candidates; /* of this look: {url, title} */
    size_t next;
    const Value *first; /* what the probe of the URL itself gave */
    Str page;           /* where the URL led */
    Value *feeds, *comment_feeds, *skipped;
    Value *known;         /* the addresses and body hashes of the feeds */
    const Value *stopped; /* the result that ended the search early, or NULL */
} Discovery;

static Value *candidate(Arena *arena, Str url) {
    Value *entry = value_map(arena);
    value_set(arena, entry, "url", value_string(arena, url));
    return entry;
}

static bool mentions_comments(Str text) {
    for (size_t start = 0, at = 0; at <= text.len; at++) {
        if (at < text.len && char_is_letter(text.data[at]))
            continue;
        if (word_in((Str){text.data + start, at - start},
                    " comments commentaires kommentare comentarios commenti reacties "))
            return true;
        start = at + 1;
    }
    return false;
}

static bool leads_to_comments(const Value *link) {
    const Str url = value_str(value_get(link, "url"));
    return mentions_comments(str_from(url, url_split(url).path)) ||
           mentions_comments(value_str(value_get(link, "title")));
}

static void skip(Call *call, const Value *link, const char *why) {
    Discovery *discovery = call->state;
    Value *entry = candidate(&call->arena, value_str(value_get(link, "url")));
    value_set_text(&call->arena, entry, "error", why);
    value_push(&call->arena, discovery->skipped, entry);
}

/* Comment feeds go last here too, so that they take no other's place. */
static const Value *choose_links(Call *call, const Value *links) {
    Value *chosen = value_list(&call->arena);
    for (int comments = 0; comments < 2; comments++) {
        for (size_t i = 0; i < value_count(links); i++) {
            if (leads_to_comments(value_at(links, i)) != comments)
                continue;
            if (chosen->count < MAX_LINKS_READ)
                value_push(&call->arena, chosen, value_at(links, i));
            else
                skip(call, value_at(links, i), "not read: the page has over 10 feeds");
        }
    }
    return chosen;
}

/* The page's folder, without its last slash. /blog is taken for a folder, and /blog.html is not. */
static Str folder_of(Str page) {
    const UrlParts parts = url_split(page);
    size_t end = parts.query;
    while (end > parts.path && page.data[end - 1] != '/')
        end--;
    const bool is_file = end == parts.query || memchr(page.data + end, '.', parts.query - end);
    return (Str){page.data, is_file && end > parts.path ? end - 1 : parts.query};
}

static const Value *usual_paths_in(Str folder, Arena *arena) {
    Value *list = value_list(arena);
    for (size_t i = 0; i < COUNT_OF(usual_paths); i++)
        value_push(
            arena, list,
            candidate(arena, arena_printf(arena, "%.*s/%s", STR_ARG(folder), usual_paths[i])));
    return list;
}

static const Value *links_of(const Value *result) {
    return value_get(value_get(result, "found"), "links");
}

static void begin_next_look(Call *call) {
    Discovery *discovery = call->state;
    const Str folder = folder_of(discovery->page);
    const Str root = {discovery->page.data, url_split(discovery->page).path};
    const bool has_feeds = discovery->feeds->count + discovery->comment_feeds->count > 0;
    discovery->look = has_feeds ? LOOK_NO_MORE : discovery->look + 1;
    discovery->next = 0;
    discovery->candidates = NULL;
    if (discovery->look == LOOK_AT_LINKS)
        discovery->candidates = choose_links(call, links_of(discovery->first));
    else if (discovery->look == LOOK_BESIDE_PAGE && folder.len > root.len)
        discovery->candidates = usual_paths_in(folder, &call->arena);
    else if (discovery->look == LOOK_AT_ROOT)
        discovery->candidates = usual_paths_in(root, &call->arena);
}

static void explain_none(Call *call, Value *result) {
    const Discovery *discovery = call->state;
    Arena *arena = &call->arena;
    const Value *cause = discovery->stopped ? discovery->stopped : discovery->first;
    if (value_kind(links_of(cause)) != VALUE_LIST) {
        value_set(arena, result, "error", value_get(cause, "error"));
        value_set(arena, result, "hint", value_get(cause, "hint"));
        return;
    }
    CLEANUP(buf_free) Buf error = {0};
    redact_url(&error, discovery->page);
    buf_add_text(&error, discovery->skipped->count
                             ? " links to no feed that can be read"
                             : " links to no feed, and there is none at the usual paths");
    value_set(arena, result, "error", value_string(arena, buf_str(&error)));
    value_set_text(arena, result, "hint", "To watch the page itself, use `mode: html_text`.");
}

static void finish(Call *call) {
    Discovery *discovery = call->state;
    Arena *arena = &call->arena;
    for (size_t i = 0; i < discovery->comment_feeds->count; i++)
        value_push(arena, discovery->feeds, discovery->comment_feeds->items[i]);
    for (size_t i = discovery->next;
         discovery->look == LOOK_AT_LINKS && i < value_count(discovery->candidates); i++)
        skip(call, value_at(discovery->candidates, i), "not read: the search had to stop");
    Value *result = value_map(arena);
    value_set(arena, result, "feeds", discovery->feeds);
    value_set(arena, result, "skipped", discovery->skipped);
    value_set(arena, result, "error", NULL);
    value_set(arena, result, "hint", NULL);
    value_set(arena, result, "http_status", value_get(discovery->first, "http_status"));
    if (discovery->feeds->count == 0)
        explain_none(call, result);
    call_answer_json(call, STATUS_OK, result);
}

/* False if one with that address or body was there already, as /feed and /rss often are one. */
static bool note_new(Call *call, const Value *found) {
    Discovery *discovery = call->state;
    const Str url = value_str(value_get(found, "url")), hash = value_str(value_get(found, "hash"));
    if (value_member(discovery->known, url) || value_member(discovery->known, hash))
        return false;
    value_add_member(&call->arena, discovery->known, url, value_bool(true));
    value_add_member(&call->arena, discovery->known, hash, value_bool(true));
    return true;
}

/* A link that has moved for good is given as it now is, but the caller's own URL stays. */
static void add_feed(Call *call, const Value *link, const Value *result) {
    Discovery *discovery = call->state;
    Arena *arena = &call->arena;
    const Value *moved_to = value_get(value_get(result, "found"), "moved_to");
    const Str url = value_str(value_get(link, "url"));
    const UrlParts parts = url_split(url);
    const bool follows =
        value_str(moved_to).len && discovery->look != LOOK_AT_URL && parts.user == parts.host;
    Str title = value_str(value_get(value_get(result, "feed"), "title"));
    const bool comments = leads_to_comments(link) || mentions_comments(title);
    title =
        text_cut_bytes(title.len ? title : value_str(value_get(link, "title")), MAX_TITLE_BYTES);
    Value *feed = candidate(arena, follows ? value_str(moved_to) : url);
    value_set(arena, feed, "title", title.len ? value_string(arena, title) : NULL);
    value_set_int(arena, feed, "items", value_get_int(result, "count", 0));
    value_set(arena, feed, "comments", value_bool(comments));
    value_push(arena, comments ? discovery->comment_feeds : discovery->feeds, feed);
}

/* A site that has stopped answering, or asks for a rest, is not tried on further paths. Nor does
 * its feed stand in for a URL that fails, unless with the 403 by which a page keeps robots out. */
static bool ends_search(const Discovery *discovery, const Value *result) {
    const int64_t status = value_get_int(result, "http_status", 0);
    return value_get_bool(result, "rate_limited", false) ||
           clock_now().mono_ms >= discovery->ticket.deadline_ms ||
           (discovery->look != LOOK_AT_LINKS && status == 0) ||
           (discovery->look == LOOK_AT_URL && status >= STATUS_BAD_REQUEST &&
            status != STATUS_FORBIDDEN);
}

static void go_on(Call *call);

static void on_probed(void *context, const Value *result, const Error *err) {
    Call *call = context;
    Discovery *discovery = call->state;
    if (err) {
        call_fail(call, err);
        return;
    }
    const Value *link = value_at(discovery->candidates, discovery->next++);
    const Value *found = value_get(result, "found");
    if (discovery->look == LOOK_AT_URL) {
        discovery->first = value_copy(&call->arena, result);
        const Str reached = value_str(value_get(value_get(discovery->first, "found"), "url"));
        discovery->page = reached.len ? reached : value_str(value_get(link, "url"));
    }
    if (value_get_bool(result, "ok", false)) {
        if (note_new(call, found))
            add_feed(call, link, result);
    } else {
        if (discovery->look == LOOK_AT_LINKS)
            skip(call, link, value_get_text(result, "error"));
        if (ends_search(discovery, result))
            discovery->stopped = value_copy(&call->arena, result);
    }
    call_yield(call, go_on);
}

/* NULL, with *fault set, if url is none that a trigger could have. */
static Config *compile(Call *call, Engine *engine, const Value *url, const char **fault) {
    Arena *arena = &call->arena;
    Value *options = value_map(arena), *kinds = value_map(arena), *definition = value_map(arena);
    value_set(arena, options, "url", url);
    value_set_text(arena, options, "timeout", "10s");
    value_set(arena, kinds, "rss", options);
    value_set(arena, definition, "trigger", kinds);
    UntrustedLoad *load = untrusted_begin(catalog_config(engine_catalog(engine)), NULL);
    const Value *findings;
    Config *config = previews_compile(&load, definition, arena, &findings);
    *fault = value_get_text(value_at(value_get(findings, "errors"), 0), "message");
    return config;
}

static void go_on(Call *call) {
    Discovery *discovery = call->state;
    Engine *engine = call_engine(call);
    if (!engine)
        return;
    while (discovery->look != LOOK_NO_MORE && !discovery->stopped && !call_is_abandoned(call)) {
        const Value *link = value_at(discovery->candidates, discovery->next);
        if (!link) {
            begin_next_look(call);
            continue;
        }
        const char *fault = NULL;
        Config *config = compile(call, engine, value_get(link, "url"), &fault);
        if (config) {
            previews_probe(call, engine, (ProbeRequest){config, .finds_feeds = true}, on_probed);
            return;
        }
        if (discovery->look == LOOK_AT_URL) {
            call_refuse(call, STATUS_BAD_REQUEST, "Give a whole URL, with its https://.", "%s",
                        fault);
            return;
        }
        skip(call, link, fault);
        discovery->next++;
    }
    finish(call);
}

void route_discover(Call *call) {
    Arena *arena = &call->arena;
    const char *url = NULL;
    Error err;
    if (call_argument(call, "url", &url, &err) == 0 && !url)
        error_set(&err, ERR_INVALID, "Send {\"url\": \"…\"}.", "a discovery needs a url");
    if (!url) {
        call_fail(call, &err);
        return;
    }
    Discovery *discovery = previews_admit(call, sizeof *discovery);
    if (!discovery)
        return;
    Value *candidates = value_list(arena);
    value_push(arena, candidates, candidate(arena, str_trim(str_of(url))));
    discovery->candidates = candidates;
    discovery->feeds = value_list(arena);
    discovery->comment_feeds = value_list(arena);
    discovery->skipped = value_list(arena);
    discovery->known = value_map(arena);
    go_on(call);
}
