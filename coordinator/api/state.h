/* What the API's files share. */
#pragma once

#include "common/base/throttle.h"
#include "coordinator/api/audit.h"
#include "coordinator/api/call.h"
#include "coordinator/api/finder.h"
#include "coordinator/api/history.h"
#include "coordinator/api/http/certificate.h"
#include "coordinator/api/http/host_port.h"
#include "coordinator/api/passing.h"
#include "coordinator/dashboard/dashboard.h"

struct Api {
    ApiHost host;
    HostPort address;
    bool loopback; /* it listens on a loopback address only */
    Listener *listener;
    char pin[CERTIFICATE_PIN_SIZE];
    Passings *passings;
    Call *calls;             /* those not yet answered */
    size_t sleepers;         /* those of them that wait for runs, or for their turn */
    const Call *dispatching; /* the one that is in its first turn */
    Auditor *auditor;
    Throttle hooks;
    Finder finder;
    StatsHistory *history;
    Dashboard dashboard;
};

/* Whether config is safe for an API that is reached from this machine only, or from beyond. */
int api_check_exposure(bool loopback, const Config *config, Error *err);
