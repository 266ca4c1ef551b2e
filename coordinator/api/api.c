#include "coordinator/api/api.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/base/log.h"
#include "coordinator/api/http/certificate.h"
#include "coordinator/api/state.h"

static void on_request(void *context, ApiClient *client) {
    Api *api = context;
    passings_dispatch(api->passings, call_new(api, client));
}

int api_check_exposure(bool loopback, const Config *config, Error *err) {
    if (loopback || tokens_required(config))
        return 0;
    return error_set(err, ERR_INVALID,
                     "Set settings.api_token or settings.tokens, or listen on 127.0.0.1.",
                     "an address beyond loopback needs an api_token");
}

static int split_address(const char *address, HostPort *out, Error *err) {
    if (host_port_split(str_of(address), out) && *out->port)
        return 0;
    return error_set(err, ERR_INVALID, "Write HOST:PORT, such as 127.0.0.1:7420 or [::1]:7420.",
                     "\"%s\" is not an address for the API", address);
}

static void use_tls(Api *api, SSL_CTX *tls) {
    certificate_pin(tls, api->pin);
    listener_set_tls(api->listener, tls);
}

int api_new(ApiHost host, const char *address, Api **out, Error *err) {
    const Config *config = host.config(host.context);
    HostPort place;
    if (split_address(address, &place, err) < 0)
        return err->code;
    ListenAddress resolved;
    if (host_port_resolve(&place, &resolved, err) < 0 ||
        api_check_exposure(resolved.loopback, config, err) < 0)
        return error_prefix(err, "the API cannot listen on %s", address);
    SSL_CTX *tls = NULL;
    if (certificate_load(config, &tls, err) < 0)
        return err->code;
    const int fd = host_port_listen(&resolved, err);
    if (fd < 0) {
        SSL_CTX_free(tls);
        return error_prefix(err, "the API cannot listen on %s", address);
    }

    Api *api = mem_alloc(sizeof(*api));
    api->host = host;
    api->address = place;
    api->loopback = resolved.loopback;
    api->auditor = auditor_new(&api->host);
    api->history = history_new(host.loop, host.meters);
    dashboard_build(&api->dashboard);
    api->listener =
        listener_new(host.loop, fd, (ListenerHandler){on_request, call_note_hang_up, api});
    use_tls(api, tls);
    api->passings = passings_new(api);
    *out = api;
    return 0;
}

static void api_free(Api *api) {
    passings_destroy(&api->passings);
    while (api->calls)
        call_fail(api->calls, &error_stopping);
    listener_destroy(&api->listener);
    auditor_destroy(&api->auditor);
    history_destroy(&api->history);
    throttle_free(&api->hooks);
    finder_clear(&api->finder);
    dashboard_free(&api->dashboard);
    free(api);
}

void api_destroy(Api **api) {
    if (*api)
        api_free(*api);
    *api = NULL;
}

int api_accepts_config(const Api *api, const Config *config, Error *err) {
    SSL_CTX *tls = NULL;
    if (api_check_exposure(api->loopback, config, err) < 0 ||
        certificate_load(config, &tls, err) < 0)
        return err->code;
    SSL_CTX_free(tls);
    return 0;
}

void api_config_changed(Api *api) {
    SSL_CTX *tls = NULL;
    Error err = {0};
    if (certificate_load(api->host.config(api->host.context), &tls, &err) < 0)
        log_failure(LOG_LEVEL_ERROR, NULL, "the API keeps its earlier TLS settings", &err);
    else
        use_tls(api, tls);
    for (Call *call = api->calls; call; call = call->next)
        call_note_config_changed(call);
}

void api_note_reload_signal(Api *api) {
    audit_note_signal(api->auditor, "reload", "SIGHUP");
}

void api_flush_audit(Api *api) {
    audit_flush(api->auditor);
}

void api_runs_changed(Api *api) {
    for (Call *call = api->calls; call; call = call->next)
        call_note_runs_changed(call);
}

int api_public_address(const char *address, const char *advertise, char out[NODE_ADDRESS_SIZE],
                       Error *err) {
    HostPort own, given = {0};
    if (split_address(address, &own, err) < 0)
        return err->code;
    if (advertise &&
        (!host_port_split(str_of(advertise), &given) || !*given.host || strpbrk(given.host, "/@ ")))
        return error_set(err, ERR_INVALID, "Write HOST or HOST:PORT, with an IPv6 address in [ ].",
                         "\"%s\" is not an address for --advertise", advertise);
    if (own.host[strspn(own.host, "0.:")] == '\0')
        gethostname(own.host, sizeof own.host - 1);
    const char *host = *given.host ? given.host : own.host;
    const bool is_ipv6 = strchr(host, ':');
    (void)snprintf(out, NODE_ADDRESS_SIZE, "%s%s%s:%s", is_ipv6 ? "[" : "", host,
                   is_ipv6 ? "]" : "", *given.port ? given.port : own.port);
    return 0;
}

const char *api_pin(const Api *api) {
    return api->pin;
}

bool api_awaits_leader(const Api *api) {
    return passings_await_changes(api->passings);
}
