/* The feed's WebSub hub. In the storm it refuses, forgets and floods. In the calm it pushes a few
 * times, also while a poll is out, and each push must bring a request at once. */
#include "tests/sim/sim.h"

#include "common/json/json.h"
#include "coordinator/engine/websub_calls.h"

#include <stdio.h>

enum { LEASE_S = 20, CALM_PUSHES = 4, PROMPTLY_MS = 200 };

bool sim_hub_take_request(Sim *sim, size_t worker, const Message *job) {
    static const char before_token[] = "websub%2F";
    CLEANUP(arena_free) Arena arena = {0};
    const Value *action = json_parse_own(job->text, &arena);
    if (!str_is(value_str(value_get(action, "kind")), "websub"))
        return false;
    if (sim->workers[worker].revision == 0)
        sim_fail(sim, "the oldest worker was given a request to a hub");
    const bool ok = !sim->stormy || sim_chance(sim, 80);
    const char *token = strstr(value_get_text(action, "body"), before_token);
    if (ok && token && (!sim->stormy || sim_chance(sim, 80))) {
        token += strlen(before_token);
        (void)snprintf(sim->hub.asked, sizeof sim->hub.asked, "%.*s", (int)strcspn(token, "&"),
                       token);
    }
    const Outcome outcome = {.ok = ok, .error = ok ? STR("") : STR("HTTP 503")};
    fake_worker_say(sim, worker,
                    (Message){.kind = MESSAGE_OUTCOME, .job = job->job, .outcome = outcome});
    return true;
}

/* In the calm it waits until the feed is polled in step, and so has stopped failing. */
static void push(Sim *sim) {
    CLEANUP(arena_free) Arena arena = {0};
    FakeHub *hub = &sim->hub;
    const Str token = str_of(hub->verified);
    if (sim->stormy) {
        for (uint32_t n = 1 + sim_pick(sim, 20); n > 0; n--)
            engine_take_hub_push(sim->engine, token, sim_chance(sim, 80), sim->now);
    } else if (hub->followed < CALM_PUSHES && !hub->pushed_ms &&
               (hub->followed > 0 || sim->rhythm.in_step >= 2) &&
               engine_callback_secret(sim->engine, token, &arena).len > 0) {
        hub->pushed_ms = sim->now.mono_ms;
        engine_take_hub_push(sim->engine, token, true, sim->now);
    }
}

void sim_hub_note_poll(Sim *sim) {
    FakeHub *hub = &sim->hub;
    if (hub->pushed_ms && sim->now.mono_ms > hub->pushed_ms) {
        if (sim->now.mono_ms - hub->pushed_ms > PROMPTLY_MS)
            sim_fail(sim, "a push was not followed by a poll at once");
        hub->pushed_ms = 0;
        hub->followed++;
    }
    if (sim->engine && sim_chance(sim, 30))
        push(sim);
}

void sim_hub_call(Sim *sim) {
    FakeHub *hub = &sim->hub;
    if (hub->loads != sim->loads)
        sim_stored_give_key(sim);
    hub->loads = sim->loads;
    const HubIntent intent = {STR("subscribe"), STR(SIM_TOPIC), STR(""), LEASE_S};
    if (*hub->asked && engine_hear_hub(sim->engine, str_of(hub->asked), &intent, sim->now))
        memcpy(hub->verified, hub->asked, sizeof hub->verified);
    *hub->asked = '\0';
    if (sim_chance(sim, 10))
        push(sim);
}

bool sim_hub_is_done(const Sim *sim) {
    return sim->hub.followed >= CALM_PUSHES;
}
