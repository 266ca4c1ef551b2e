/* What WebSub hubs call: GET and POST /websub/TOKEN. The token is never quoted. */
#include "common/base/hash.h"
#include "common/text/text.h"
#include "coordinator/api/routes.h"
#include "coordinator/engine/websub_calls.h"

#define PLAIN_TEXT "text/plain; charset=utf-8"
enum { MAX_CHALLENGE_BYTES = KIB, LEASE_IF_UNSAID_S = 24 * 60 * 60 };

static Str parameter(const Call *call, const char *name) {
    return value_str(value_get(call->query, name));
}

/* It is echoed, so it must not be able to pass for markup or a file. */
static bool is_safe_challenge(Str challenge) {
    for (size_t i = 0; i < challenge.len; i++)
        if (challenge.data[i] < ' ' || challenge.data[i] > '~' ||
            char_is_one_of(challenge.data[i], "<>"))
            return false;
    return challenge.len > 0 && challenge.len <= MAX_CHALLENGE_BYTES;
}

static bool is_denial(const Call *call) {
    return str_is(parameter(call, "hub.mode"), "denied");
}

static void echo(void *call, const Value *result, const Error *err) {
    (void)result;
    if (err)
        call_fail(call, err);
    else
        call_answer(call, STATUS_OK, PLAIN_TEXT,
                    is_denial(call) ? STR("") : parameter(call, "hub.challenge"));
}

void route_websub_intent(Call *call) {
    Engine *engine = call_engine(call);
    if (!engine)
        return;
    HubIntent intent = {parameter(call, "hub.mode"), parameter(call, "hub.topic"),
                        parameter(call, "hub.reason"), LEASE_IF_UNSAID_S};
    Error err;
    const bool is_sound = is_denial(call) || (is_safe_challenge(parameter(call, "hub.challenge")) &&
                                              call_parameter_number(call, "hub.lease_seconds",
                                                                    &intent.lease_s, &err) == 0);
    if (is_sound && engine_hear_hub(engine, str_of(call->subject), &intent, clock_now()))
        engine_reply(engine, NULL, echo, call);
    else
        call_refuse(call, STATUS_NOT_FOUND, NULL, "Picket has not asked for this");
}

/* The header is METHOD=HEX. */
static bool is_signed_right(const Call *call, Str secret) {
    const Str header = str_trim(str_of(call_header(call, "X-Hub-Signature")));
    const Str method = {header.data, text_find_any(header, 0, "=")};
    unsigned char mac[HMAC_MAX_SIZE];
    const size_t size = hash_hmac_named(method, secret, call_body(call), mac);
    const Str hex = str_from(header, method.len + 1);
    unsigned char given[HMAC_MAX_SIZE];
    for (size_t i = 0; i < size; i++) {
        uint32_t byte = 0;
        if (!text_read_hex(str_from(hex, 2 * i), 2, &byte))
            return false;
        given[i] = (unsigned char)byte;
    }
    return size > 0 && hex.len == 2 * size &&
           hash_same_secret((Str){(const char *)given, size}, (Str){(const char *)mac, size});
}

/* A bad signature gets the same answer as a good one, so that answers are no help in guessing. */
void route_websub_push(Call *call) {
    Engine *engine = call_engine(call);
    if (!engine)
        return;
    const Str token = str_of(call->subject);
    const Str secret = engine_callback_secret(engine, token, &call->arena);
    engine_take_hub_push(engine, token, secret.len > 0 && is_signed_right(call, secret),
                         clock_now());
    if (secret.len > 0)
        call_answer(call, STATUS_ACCEPTED, PLAIN_TEXT, STR(""));
    else
        call_refuse(call, STATUS_GONE, NULL, "there is no such callback");
}
