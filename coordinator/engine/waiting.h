/* The polls that are due and not yet sent: how long they have waited, and for which host. */
#pragma once

#include "coordinator/engine/parts.h"

/* Once a second: brings the meters of waiting and late polls up to date, and their alert. */
void waiting_survey(const Parts *parts);
/* Sets the same meters in others, for the workflows whose names start with prefix. */
void waiting_count(const Parts *parts, const char *prefix, Meters *meters, Now now);
