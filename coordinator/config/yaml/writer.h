/* JSON data as YAML, for people to edit. */
#pragma once

#include "common/base/buf.h"
#include "common/json/value.h"

/* Appends one document, which reads back as the same value. */
void yaml_write(Buf *out, const Value *value);
