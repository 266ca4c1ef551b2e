/* Who may use the API: `settings.tokens`, with `api_token` and `read_token` among them. */
#pragma once

#include "common/base/hash.h"
#include "coordinator/config/untrusted.h"

/* Each may do all that those before it may. */
typedef enum { ROLE_READ, ROLE_OPERATE, ROLE_EDIT, ROLE_ADMIN } Role;

typedef struct {
    const char *name;
    Role role;
    DefinitionLimits limits;
} ApiToken;

const char *role_name(Role role);

/* Whether a request needs a token. `read_token` alone asks for none. */
bool tokens_required(const Config *config);
/* The token that has a value with that hash, or NULL. */
const ApiToken *tokens_find(const Config *config, const Sha256 *value);
/* A list of the prefixes that tokens have. */
const Value *tokens_prefixes(const Config *config);
/* Differs if any token has other values, or may do something else. */
Sha256 tokens_hash(const Config *config);
