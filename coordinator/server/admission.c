/* The socket that workers connect to. Only frames from those with a known key reach the engine. */
#include "coordinator/server/server_private.h"

#include "common/base/log.h"

bool server_admits(void *context, const char *public_key) {
    return keyring_find(&((Server *)context)->keys, public_key) != NULL;
}

static bool on_handshake(void *context, const char *public_key) {
    Server *server = context;
    if (server_admits(server, public_key))
        return true;
    const int64_t now_ms = clock_now().mono_ms;
    if (now_ms >= server->refusal_logged_ms) {
        server->refusal_logged_ms = now_ms + 10 * SECOND_MS;
        log_warn(NULL, "refused a worker whose key is not in %s", server->options->keys);
    }
    return false;
}

static void turn_away(Server *server, const Peer *peer, Str frame, Message message) {
    CLEANUP(arena_free) Arena arena = {0};
    CLEANUP(buf_free) Buf answer = {0};
    Batch batch;
    Error err;
    if (message_read(frame, &arena, &batch, &err) < 0)
        return;
    message_write(&answer, batch.session, &message);
    hub_send(server->hub, peer->address, buf_str(&answer));
}

/* A connection outlasts the revocation of its key. A node that does not lead says so, and the
 * worker looks elsewhere at once. */
static void on_frame(void *context, const Peer *peer, Str frame) {
    Server *server = context;
    const AdmittedKey *key =
        peer->public_key ? keyring_find(&server->keys, peer->public_key) : NULL;
    Peer known = *peer;
    if (key) {
        known.key_name = key->name;
        known.pool = key->pool;
    }
    if (peer->public_key && !key)
        turn_away(server, peer, frame,
                  (Message){.kind = MESSAGE_REFUSE, .text = STR("this worker's key is revoked")});
    else if (server->engine)
        engine_receive(server->engine, &known, frame, clock_now());
    else if (server->cluster)
        turn_away(server, peer, frame, (Message){.kind = MESSAGE_UNKNOWN});
}

int server_open_hub(Server *server, Error *err) {
    const ServerOptions *options = server->options;
    if (options->fleet && keyring_load(&server->keys, options->keys, err) < 0)
        return err->code;
    if (hub_new(server->base, (HubHandler){on_frame, on_handshake, server}, &server->hub, err) < 0)
        return err->code;
    if (options->fleet && hub_listen(server->hub, options->fleet, &server->keys.own, err) < 0) {
        hub_destroy(&server->hub);
        return err->code;
    }
    return 0;
}
