/* Who may ask: tokens, and without them the checks that keep web pages away from loopback. */
#pragma once

#include "coordinator/api/call.h"
#include "coordinator/config/untrusted.h"

/* The least that a route asks of its caller. Neither enum has a 0, so no route can lack a rule. */
typedef enum {
    ACCESS_SENDER = 1, /* the route checks a secret of its own, so any Host and Origin will do */
    ACCESS_OPEN,       /* needs no API token */
    ACCESS_READ,       /* this and the rest are the roles */
    ACCESS_OPERATE,
    ACCESS_EDIT,
    ACCESS_ADMIN,
} Access;

/* What a route is to a token with a prefix. */
typedef enum {
    PREFIX_NO_NAMES = 1, /* it shows and touches nothing of any workflow */
    PREFIX_WORKFLOW,     /* its subject is a workflow: 404 outside the prefix, or 403 to a PUT */
    PREFIX_RUN,          /* its subject is a run: 404 if its workflow is outside */
    PREFIX_HANDLER,      /* its handler keeps to call->prefix */
    PREFIX_REFUSED,      /* it concerns the whole coordinator: 403 */
} PrefixRule;

typedef struct {
    Access access;
    PrefixRule prefix;
    const char *audited_as; /* its action in the audit log; NULL if it changes nothing */
} RouteRule;

/* The token of an `Authorization: Bearer` header, or empty text. */
Str access_bearer_token(const Call *call);
/* Finds out who calls. Gives STATUS_OK, or the status to refuse with and the reason in err. */
HttpStatus access_check(Call *call, RouteRule rule, Error *err);
/* False, with the call answered as if there were no such thing, if its subject is another's. */
bool access_admits_subject(Call *call, RouteRule rule);
/* What the caller's definitions and sources are held to. */
DefinitionLimits access_limits(const Call *call);
