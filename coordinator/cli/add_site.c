#include "coordinator/cli/add_site.h"

#include "common/json/json.h"
#include "coordinator/cli/client.h"
#include "coordinator/cli/progress.h"
#include "coordinator/cli/show.h"
#include "coordinator/config/stored_definition.h"
#include "proto/types/mode_type.h"

enum { HTTP_UNAUTHORIZED = 401, HTTP_FORBIDDEN = 403, HTTP_NOT_FOUND = 404 };

static bool reads_feeds(const Value *definition) {
    const Member *kinds = definition_member(definition, "trigger");
    const Member *mode = definition_member(definition_trigger(definition), "mode");
    return kinds &&
           (definition_member(kinds->value, "rss") || definition_member(kinds->value, "web")) &&
           (!mode || mode_type_has(mode_type_find(value_str(mode->value)), MODE_FEED_ITEMS));
}

int add_site_find_target(const Invocation *call, AddTarget *out, Error *err) {
    const ClientRequest request = {
        .path = client_path(call->arena, "workflows", call->args[0], "definition")};
    const Value *reply = NULL;
    const bool exists = client_send(call, &request, call->arena, &reply, err) == 0;
    if (!exists && value_get_int(reply, "status", 0) != HTTP_NOT_FOUND)
        return err->code;
    if (exists && call->flags[FLAG_CHANNEL])
        return error_set(err, ERR_INVALID, "Leave it out, or change the workflow's steps.",
                         "--channel is for a new workflow, and %s exists", call->args[0]);
    *out = (AddTarget){exists, !exists || reads_feeds(reply)};
    return 0;
}

static void list_other_feeds(const Value *feeds, Arena *arena) {
    for (size_t i = 1; i < value_count(feeds); i++)
        terminal_note("The site also has %s (%s)", show_member(value_at(feeds, i), "url", arena),
                      show_member(value_at(feeds, i), "title", arena));
}

int add_site_find_feed(const Invocation *call, Value *source, Error *err) {
    Arena *arena = call->arena;
    const Value *found = NULL;
    progress_show("Looking for the feed");
    const int sent =
        client_send(call, &(ClientRequest){.path = "/v1/discover", .body = source, .post = true},
                    arena, &found, err);
    progress_stop();
    if (sent < 0)
        return sent;
    const Value *feeds = value_get(found, "feeds"), *feed = value_at(feeds, 0);
    const int64_t status = value_get_int(found, "http_status", 0);
    /* The search has none of the trigger's credentials. */
    if (!feed && (status == HTTP_UNAUTHORIZED || status == HTTP_FORBIDDEN)) {
        terminal_note("warning: the URL is added unread: %s", show_member(found, "error", arena));
        return 0;
    }
    if (!feed) {
        error_set(err, ERR_UNAVAILABLE, NULL, "%s", show_member(found, "error", arena));
        const char *hint = value_get_text(found, "hint");
        error_hint(err, "%s%s--as-is adds the URL unread.", hint ? hint : "", hint ? " " : "");
        return ERR_UNAVAILABLE;
    }
    if (!value_equal(value_get(feed, "url"), value_get(source, "url")))
        terminal_note("Found the feed %s, with %s", show_member(feed, "url", arena),
                      show_count(value_get_int(feed, "items", 0), "item", arena));
    list_other_feeds(feeds, arena);
    value_set(arena, source, "url", value_get(feed, "url"));
    if (value_get_text(feed, "title"))
        value_set(arena, source, "title", value_get(feed, "title"));
    return 0;
}

/* Leaves *out NULL if the config has no channel. With several, a guess could page someone. */
static int choose_channel(const Invocation *call, const char **out, Error *err) {
    const Value *page = NULL;
    *out = call->flags[FLAG_CHANNEL];
    if (*out)
        return 0;
    if (client_send(call, &(ClientRequest){.path = "/v1/channels"}, call->arena, &page, err) < 0)
        return err->code;
    const Value *lanes = value_get(page, "channels");
    for (size_t i = 0; i < value_count(lanes); i++) {
        if (str_is(value_str(value_get(value_at(lanes, i), "type")), "http"))
            continue;
        if (*out)
            return error_set(
                err, ERR_INVALID,
                "To make it, name a channel with --channel. `picket channels` lists them.",
                "there is no workflow \"%s\"", call->args[0]);
        *out = value_get_text(value_at(lanes, i), "name");
    }
    return 0;
}

int add_site_make_workflow(const Invocation *call, Error *err) {
    Arena *arena = call->arena;
    const char *channel;
    if (choose_channel(call, &channel, err) < 0)
        return err->code;
    CLEANUP(buf_free) Buf text = {0};
    buf_add_text(&text, "{\"trigger\":{\"rss\":{}},\"sources\":[],\"steps\":[");
    if (channel)
        buf_printf(
            &text,
            "{\"notify\":{\"channel\":%s,\"message\":\"${{ item.title }} ${{ item.link }}\"}}",
            json_text(arena, value_cstring(arena, channel)).data);
    buf_add_text(&text, "]}");
    const ClientRequest request = {.path = client_path(arena, "workflows", call->args[0], NULL),
                                   .body = json_parse_own(buf_str(&text), arena),
                                   .method = "PUT"};
    const Value *reply = NULL;
    if (client_send(call, &request, arena, &reply, err) < 0)
        return err->code;
    if (channel)
        terminal_note("Made the workflow %s, which sends each item to %s", call->args[0], channel);
    else
        terminal_note("Made the workflow %s. The config has no channel, so its items are only "
                      "listed by `picket runs`.",
                      call->args[0]);
    return 0;
}
