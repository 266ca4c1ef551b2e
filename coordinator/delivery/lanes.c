/* The lanes, and who is in them. */
#include "coordinator/delivery/lanes_private.h"

#include "common/base/hash.h"
#include "common/base/log.h"
#include "common/json/json.h"

#include <stdlib.h>
#include <utlist.h>

enum { STAMPS_PER_MS = 1024 };
#define IN_POOL " in pool "

uint64_t lanes_stamp(Lanes *lanes, Now now) {
    const uint64_t by_time = (uint64_t)now.wall_ms * STAMPS_PER_MS;
    lanes->stamp = by_time > lanes->stamp ? by_time : lanes->stamp + 1;
    return lanes->stamp;
}

void lanes_touch(Lanes *lanes, Lane *lane) {
    heap_set(&lanes->due, &lane->due, INT64_MIN);
}

static void check_stranded(Lanes *lanes, Lane *lane) {
    const Performer *performer = &lanes->performer;
    const Stranded why = performer->why_stranded && !lane->is_file
                             ? performer->why_stranded(performer->context, lane->needs)
                             : STRANDED_NOT;
    if (why && !lane->stranded && lane->members.count > 0) {
        CLEANUP(arena_free) Arena arena = {0};
        log_warn(NULL, "a step waits (%s): %s", lane_name(lane),
                 fleet_stranded_text(why, &lane->needs.pool, &arena));
    }
    lanes->version += why != lane->stranded;
    lane->stranded = why;
}

static LaneShare *share_of(Lanes *lanes, const WorkerPool *pool) {
    for (LaneShare *share = lanes->shares; share; share = share->next)
        if (worker_pool_equal(&share->pool, pool))
            return share;
    LaneShare *share = mem_alloc(sizeof *share);
    *share = (LaneShare){.pool = *pool, .next = lanes->shares};
    lanes->shares = share;
    return share;
}

/* Those that are out were counted as what they were. */
static void set_workers(Lanes *lanes, Lane *lane, const WorkerPool *pool, bool is_file) {
    LaneShare *share = share_of(lanes, pool);
    share->out_count += is_file ? 0 : lane->out_count;
    if (lane->share && !lane->is_file)
        lane->share->out_count -= lane->out_count;
    if (share != lane->share)
        lanes_end_starving(lane);
    lane->share = share;
    lane->needs.pool = *pool;
    lane->is_file = is_file;
}

void lanes_set_needs(Lanes *lanes, Lane *lane, JobNeeds needs) {
    needs.standing = lane->needs.standing;
    set_workers(lanes, lane, &needs.pool, lane->is_file);
    lane->needs = needs;
    check_stranded(lanes, lane);
}

Str lanes_name_in_pool(Str receiver, const WorkerPool *pool, Arena *arena) {
    return arena_printf(arena, "%.*s" IN_POOL "%s", STR_ARG(receiver), pool->name);
}

/* Undoes lanes_name_in_pool. */
static Str receiver_of(const Lane *lane, WorkerPool *pool) {
    const char *name = lane_name(lane), *mark = strstr(name, IN_POOL);
    return mark && worker_pool_parse(str_of(mark + strlen(IN_POOL)), pool)
               ? (Str){name, (size_t)(mark - name)}
               : str_of(name);
}

void lanes_workers_changed(Lanes *lanes) {
    for (Lane *lane = lanes->by_key; lane; lane = lane->hh.next) {
        check_stranded(lanes, lane);
        lanes_touch(lanes, lane);
    }
}

static Lane *find_lane(const Lanes *lanes, LaneKind kind, Str name, Buf *key) {
    buf_add_char(key, (char)('a' + kind));
    buf_add_str(key, name);
    Lane *lane = NULL;
    HASH_FIND(hh, lanes->by_key, key->data, (unsigned)key->len, lane);
    return lane;
}

/* A lane of a channel's steps in some pool keeps to that channel's rate and quiet hours. */
static void bind_to_pool(Lanes *lanes, Lane *lane) {
    CLEANUP(buf_free) Buf key = {0};
    WorkerPool pool = {0};
    const Str receiver = receiver_of(lane, &pool);
    if (!lane->share)
        set_workers(lanes, lane, &pool, false);
    if (lane->kind != LANE_CHANNEL || lane->channel || !worker_pool_is_named(&pool))
        return;
    const Lane *own = find_lane(lanes, LANE_CHANNEL, receiver, &key);
    lane->channel = own ? own->channel : NULL;
}

Lane *lanes_open(Lanes *lanes, LaneKind kind, Str name) {
    CLEANUP(buf_free) Buf key = {0};
    Lane *lane = find_lane(lanes, kind, name, &key);
    if (lane)
        return lane;
    lane = mem_alloc(sizeof *lane + key.len + 1);
    memcpy(lane->key, key.data, key.len);
    lane->kind = kind;
    lane->health.trouble_ms = NEVER_MS;
    HASH_ADD_KEYPTR(hh, lanes->by_key, lane->key, (unsigned)key.len, lane);
    bind_to_pool(lanes, lane);
    check_stranded(lanes, lane);
    lanes_touch(lanes, lane);
    return lane;
}

void lanes_close(Lanes *lanes, Lane *lane) {
    CHECK(lane->members.count == 0);
    lanes_end_starving(lane);
    heap_remove(&lanes->due, &lane->due);
    HASH_DEL(lanes->by_key, lane);
    heap_free(&lane->members);
    for (size_t i = 0; i < LINE_COUNT; i++)
        heap_free(&lane->lines[i]);
    rate_window_free(&lane->window);
    free(lane->health.last_error);
    free(lane);
}

/* An edit may be the cure, so a channel that is down is then probed at once. */
static void bind_channel(Lanes *lanes, const Channel *channel, Now now) {
    Lane *lane = lanes_open(lanes, LANE_CHANNEL, str_of(channel->name));
    CLEANUP(buf_free) Buf options = {0};
    json_write(&options, channel->options);
    const uint64_t hash = hash_fast(buf_str(&options), 0);
    if (lane->options_hash && lane->options_hash != hash)
        lane->health.probe_ms = now.mono_ms;
    lane->options_hash = hash;
    lane->channel = channel;
    set_workers(lanes, lane, &channel->pool, channel_type_has(channel->type, CHANNEL_IS_FILE));
}

void lanes_configure(Lanes *lanes, const Config *config, Now now) {
    for (Lane *lane = lanes->by_key; lane; lane = lane->hh.next)
        lane->channel = NULL;
    for (size_t i = 0; i < config->channel_count; i++)
        bind_channel(lanes, &config->channels[i], now);
    for (Lane *lane = lanes->by_key; lane; lane = lane->hh.next)
        bind_to_pool(lanes, lane);
    lanes_workers_changed(lanes);
}

Lanes *lanes_new(Store *store, const Config *config, Performer performer, Now now) {
    Lanes *lanes = mem_alloc(sizeof *lanes);
    *lanes = (Lanes){.store = store, .performer = performer, .now = now};
    lanes_configure(lanes, config, now);
    lanes_load_health(lanes, now);
    return lanes;
}

static void leave_line(LaneMember *member) {
    heap_remove(&member->lane->lines[member->line], &member->in_line);
}

static void enter_line(LaneMember *member) {
    if (member->stage == MEMBER_IN_LINE && !member_is_behind_its_key(member))
        heap_set(&member->lane->lines[member->line], &member->in_line, member->among_all.at);
}

static void come_back(LaneMember *member) {
    Lane *lane = member->lane;
    DL_DELETE(lane->out, member);
    lane->out_count--;
    lane->share->out_count -= !lane->is_file;
    if (lane->health.probe == member)
        lane->health.probe = NULL;
}

void lanes_move(Lanes *lanes, LaneMember *member, MemberStage stage, uint8_t line) {
    Lane *lane = member->lane;
    leave_line(member);
    if (member->stage == MEMBER_OUT)
        come_back(member);
    member->stage = stage;
    member->line = line;
    enter_line(member);
    if (stage == MEMBER_OUT) {
        DL_APPEND(lane->out, member);
        lane->out_count++;
        lane->share->out_count += !lane->is_file;
    } else if (stage == MEMBER_AWAY && lane->health.witness == member) {
        lane->health.witness = NULL;
    }
    lanes_touch(lanes, lane);
}

static void join_chain(Lanes *lanes, LaneMember *member, uint64_t key) {
    KeyChain *chain = NULL;
    HASH_FIND(hh, lanes->chains, &key, sizeof key, chain);
    if (!chain) {
        chain = mem_alloc(sizeof *chain);
        chain->key = key;
        HASH_ADD(hh, lanes->chains, key, sizeof chain->key, chain);
    }
    /* Only a restart brings them out of order, and then not far. */
    LaneMember *before = chain->members ? chain->members->chain_prev : NULL;
    while (before && member_stamp(before) > member_stamp(member))
        before = before == chain->members ? NULL : before->chain_prev;
    if (!before && chain->members)
        leave_line(chain->members);
    DL_APPEND_ELEM2(chain->members, before, member, chain_prev, chain_next);
    member->chain = chain;
}

static void leave_chain(Lanes *lanes, LaneMember *member) {
    KeyChain *chain = member->chain;
    DL_DELETE2(chain->members, member, chain_prev, chain_next);
    if (chain->members) {
        enter_line(chain->members);
        return;
    }
    HASH_DEL(lanes->chains, chain);
    free(chain);
}

static void remove_member(Lanes *lanes, LaneMember *member) {
    lanes_move(lanes, member, MEMBER_AWAY, 0);
    heap_remove(&member->lane->members, &member->among_all);
    if (member->chain)
        leave_chain(lanes, member);
    free(member);
}

void lanes_leave(Lanes *lanes, LaneMember **member, Now now) {
    if (!*member)
        return;
    Lane *lane = (*member)->lane;
    lane->used_ms = now.mono_ms;
    lanes->version += lane->stranded && lane->members.count == 1;
    remove_member(lanes, *member);
    *member = NULL;
}

static bool stands_at(const LaneMember *member, const LanePlace *place) {
    return member->lane->kind == place->kind && str_is(place->lane, lane_name(member->lane)) &&
           member_stamp(member) == place->ready_stamp &&
           (member->chain ? member->chain->key : 0) == place->key;
}

static LaneMember *add_member(Lanes *lanes, const LanePlace *place) {
    LaneMember *member = mem_alloc(sizeof *member);
    member->lane = lanes_open(lanes, place->kind, place->lane);
    heap_set(&member->lane->members, &member->among_all, (int64_t)place->ready_stamp);
    if (place->key)
        join_chain(lanes, member, place->key);
    if (lanes->stamp < place->ready_stamp)
        lanes->stamp = place->ready_stamp;
    if (lanes->stamp < place->failed_stamp)
        lanes->stamp = place->failed_stamp;
    /* Nothing says why it was parked before the restart, so it is taken for a backlog. */
    if (place->parked && member->lane->backlog_stamp < place->ready_stamp)
        member->lane->backlog_stamp = place->ready_stamp;
    lanes->version += member->lane->stranded != STRANDED_NOT;
    return member;
}

void lanes_place(Lanes *lanes, LaneMember **member, LaneSender sender, const LanePlace *place,
                 MemberStage stage) {
    if (*member && !stands_at(*member, place)) {
        remove_member(lanes, *member);
        *member = NULL;
    }
    if (!*member)
        *member = add_member(lanes, place);
    (*member)->sender = sender;
    (*member)->ready_ms = place->ready_ms;
    (*member)->failed_stamp = place->failed_stamp;
    (*member)->singled_out = place->singled_out;
    lanes_move(lanes, *member, stage,
               (place->parked ? LINE_PARKED : 0) | (place->urgent ? LINE_URGENT : 0) |
                   (place->own_retry ? LINE_OWN_RETRY : 0));
}

void lanes_keep(Lanes *lanes, LaneMember **member, LaneSender sender, const LanePlace *place) {
    lanes_place(lanes, member, sender, place, place->parked ? MEMBER_IN_LINE : MEMBER_AWAY);
}

void lanes_destroy(Lanes **lanes) {
    Lanes *self = *lanes;
    if (!self)
        return;
    for (Lane *lane = self->by_key, *next = NULL; lane; lane = next) {
        next = lane->hh.next;
        while (lane->members.count > 0)
            remove_member(self, lane_member_at(lane, lane->members.count - 1));
        lanes_close(self, lane);
    }
    for (LaneShare *share = self->shares, *next = NULL; share; share = next) {
        next = share->next;
        free(share);
    }
    heap_free(&self->due);
    free(self);
    *lanes = NULL;
}
