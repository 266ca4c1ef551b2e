/* What a coordinator and its workers say to each other. protocol.bnf has the conversation. */
#pragma once

#include "common/base/buf.h"
#include "proto/item.h"

enum {
    PROTOCOL_VERSION = 1,
    PROTOCOL_OLDEST_VERSION = 1, /* of a worker that this coordinator still serves */
    CHUNK_MAX_BYTES = MIB,       /* one item that is larger travels alone */
    CHUNK_CREDIT = 4,            /* chunks that a job may send before the first is acknowledged */
    RENDER_SLOTS = 3,            /* pages that a worker has open in its browser at once */
    HEARTBEAT_MS = 1000,
    SILENCE_MS = 5000,
};

typedef enum {
    /* From a worker. */
    MESSAGE_HELLO = 1,
    MESSAGE_CHUNK,
    MESSAGE_END,
    MESSAGE_OUTCOME,
    MESSAGE_PERMIT,
    MESSAGE_DRAIN,
    /* From the coordinator. */
    MESSAGE_WELCOME,
    MESSAGE_REFUSE,
    MESSAGE_UNKNOWN,
    MESSAGE_POLICY,
    MESSAGE_POLL,
    MESSAGE_ACTION,
    MESSAGE_CREDIT,
    MESSAGE_GRANT,
    MESSAGE_CANCEL,
    /* Either way. */
    MESSAGE_HEARTBEAT,
    MESSAGE_BYE,
} MessageKind;

typedef struct {
    Str name, version;
    bool allow_exec;
    uint32_t capacity; /* jobs that it takes at once */
    uint32_t revision; /* the latest that it can read under; see common/base/revision.h */
    bool allow_browser;
} Hello;

enum {
    /* Do no work on an item whose raw hash is in `known`: list the hash in `matched`. */
    POLL_SKIP_KNOWN = 1 << 0,
    /* With `pages`: stop at a page whose items are all in `known`, once pass_known items that are
     * in `known` lie behind. Such pages do not count toward `pages.max`. */
    POLL_STOP_AT_KNOWN = 1 << 1,
    /* Send the json of filtered items too, for `why` and `preview`. */
    POLL_EXPLAIN = 1 << 2,
    /* Parse `body` and fetch nothing. */
    POLL_GIVEN_BODY = 1 << 3,
    /* Nothing will fire, so the items' json may be left out. */
    POLL_NO_JSON = 1 << 4,
    /* Give a filtered item a raw hash if it has none, and its json unless that is in `known`. */
    POLL_SHOW_FILTERED = 1 << 5,
    /* Fill in End.found. Such a poll is untrusted, so no worker of 0.1.0 gets it. */
    POLL_FIND_FEEDS = 1 << 6,
    /* Make no request, and take the response of the poll that has the same `fetch` and no such
     * flag.
     */
    POLL_RIDES = 1 << 7,
    /* Fill in End.fresh_ms and End.ttl_ms. A worker of 0.1.0 leaves them 0. */
    POLL_TELL_FRESHNESS = 1 << 8,
    /* Fill in End.hub and End.topic, if the first page is parsed. */
    POLL_FIND_HUB = 1 << 9,
};

/* One read of a source, or for a `stream` trigger one connection, which ends only by failing. */
typedef struct {
    uint32_t flags;
    Str options; /* JSON; see proto/options/options.h */
    Str url;
    Str shown_url; /* redacted: the base of relative links, and all that an error may quote */
    /* From the last End that was stored. Empty or 0 turns that shortcut off. */
    Str etag, last_modified;
    uint64_t body_hash;
    Str cursor;
    Str resume;
    Str known; /* raw hashes: eight bytes each, little-endian, in no order */
    uint32_t pass_known;
    int64_t created_ms; /* of the subscription: what a relative `cursor.start` counts from */
    Str body;
    /* Read under revision, and give items their formers from oldest_revision on. */
    uint32_t revision, oldest_revision;
    uint32_t standing; /* a Standing */
    uint64_t fetch;    /* the same in polls that share one request; else 0 */
} Poll;

typedef struct {
    uint32_t number;   /* from 0 */
    const Item *items; /* in source order */
    size_t count;
    Str matched; /* raw hashes of skipped items, packed like Poll.known */
    Str columns; /* of a table, in the first chunk that has its rows: a JSON list of names */
} Chunk;

typedef enum {
    END_READ,      /* the whole source was read, and every item is in the chunks */
    END_UNCHANGED, /* the same body hash */
    END_NOT_MODIFIED,
    END_FAILED,
} EndStatus;

typedef struct {
    EndStatus status;
    uint32_t chunks;
    Str etag, last_modified;
    uint64_t body_hash;
    Str cursor;
    Str resume;  /* where to go on, if `web` paging stopped at pages.max. May hold a secret. */
    Str feed;    /* JSON {title, link, description}; may be empty if no item was sent */
    Str warning; /* lines */
    Str error, hint;
    uint32_t http_status;
    int64_t retry_after_ms; /* 0 if the source named no time */
    bool rate_limited;      /* a 429, or a 403 that means one */
    Str moved_to;           /* where the URL redirects for good, without user and query; or empty */
    int64_t unsent_ms;      /* what its first request waited in the worker */
    int64_t took_ms;        /* less all that it waited for Picket; 0 if the worker does not say */
    bool gave_way; /* it failed only to free memory for others, and should be tried again */
    /* With POLL_FIND_FEEDS, JSON {url, moved_to, hash, links}: where the body came from, query and
     * all, its hash, and if it is a page its feeds as [{url, title}]. May hold a secret. */
    Str found;
    bool unfetched; /* it rode, and its lead went without a response; it should be tried again */
    /* With POLL_TELL_FRESHNESS: how long Cache-Control says that the answer stays fresh, and the
     * <ttl> of a feed that was parsed. 0 for none. */
    int64_t fresh_ms, ttl_ms;
    /* With POLL_FIND_HUB: the feed's WebSub hub and its `self` link. Each may be empty. */
    Str hub, topic;
} End;

typedef struct {
    bool ok;
    bool retry; /* the failure may pass */
    int64_t retry_after_ms;
    Str result; /* JSON, or empty */
    Str error, hint;
    uint32_t http_status; /* the receiver's; 0 if it gave none */
    bool rate_limited;    /* a 429, or a 403 that means one */
} Outcome;

typedef struct {
    MessageKind kind;
    uint64_t job; /* 0 in messages that concern no job */
    union {
        Hello hello;
        uint64_t epoch; /* WELCOME: that of a cluster's leader, else 0 */
        Chunk chunk;
        End end;
        Outcome outcome;
        Poll poll;
        /* PERMIT: the URL's host, and its port if it has one. REFUSE: why. ACTION: see
         * proto/action.h. POLICY: JSON {contact, allow_private: [range], hosts: [host]}, where
         * hosts are those written in the config. */
        Str text;
    };
} Message;

/* A batch is what one frame carries. session is a random number that a worker picks for each
 * HELLO; both sides put it on every batch, and ignore batches of another session. */
typedef struct {
    uint32_t version;
    uint64_t session;
    const Message *messages;
    size_t count;
} Batch;

/* Appends to a frame in the making. An empty frame first gets its header. */
void message_write(Buf *frame, uint64_t session, const Message *message);
/* *out borrows from frame and arena. Kinds and trailing fields that this version does not know are
 * skipped. Whether the version fits is for the coordinator to say, with REFUSE; so version and
 * session are set if the header can be read, even if the rest cannot. */
int message_read(Str frame, Arena *arena, Batch *out, Error *err);
