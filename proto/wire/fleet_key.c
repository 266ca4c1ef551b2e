/* Key files: lines of "name = Z85 key", and perhaps "pool = NAME". */
#include "proto/wire/transport.h"

#include "common/base/file.h"
#include "common/text/lines.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>
#include <zmq.h>

static const char make_one[] = "Make key files with `picket keygen DIR NAME`.";

int fleet_key_generate(FleetKey *out, Error *err) {
    *out = (FleetKey){0};
    if (zmq_curve_keypair(out->public_key, out->secret_key) < 0)
        return error_set(err, ERR_UNAVAILABLE, NULL, "cannot make a key: %s",
                         zmq_strerror(zmq_errno()));
    return 0;
}

/* False for a pool that cannot be read: taken for none, it would give the worker others' jobs. */
static bool read_line(Str line, FleetKey *key) {
    const char *equals = memchr(line.data, '=', line.len);
    if (!equals)
        return !str_starts_with(str_trim(line), STR("pool"));
    const Str name = str_trim((Str){line.data, (size_t)(equals - line.data)});
    const Str text = str_trim(str_from(line, (size_t)(equals - line.data) + 1));
    if (str_is(name, "pool"))
        return worker_pool_parse(text, &key->pool);
    char *field = str_is(name, "public")        ? key->public_key
                  : str_is(name, "secret")      ? key->secret_key
                  : str_is(name, "coordinator") ? key->coordinator_key
                                                : NULL;
    if (field && text.len == KEY_TEXT_SIZE - 1)
        memcpy(field, text.data, text.len);
    return true;
}

int fleet_key_read(const char *path, FleetKey *out, Error *err) {
    CLEANUP(buf_free) Buf text = {0};
    const int cause = file_read(path, 16 * KIB, &text);
    if (cause && cause != EFBIG)
        return error_set(err, cause == ENOENT ? ERR_NOT_FOUND : ERR_INVALID, make_one,
                         "cannot read the key %s: %s", path, strerror(cause));
    *out = (FleetKey){0};
    for (Str rest = buf_str(&text); rest.len > 0;)
        if (!read_line(lines_take(&rest), out))
            return error_set(err, ERR_INVALID, "Write \"pool = NAME\". " POOL_NAME_HINT,
                             "the pool in %s cannot be read", path);
    uint8_t bytes[32];
    if (!out->public_key[0] || !zmq_z85_decode(bytes, out->public_key))
        return error_set(err, ERR_INVALID, make_one, "%s is not a key file", path);
    return 0;
}

int fleet_key_write(const char *path, const FleetKey *key, Error *err) {
    CLEANUP(buf_free) Buf text = {0};
    buf_printf(&text, "# A Picket fleet key. Keep it secret.\npublic = %s\nsecret = %s\n",
               key->public_key, key->secret_key);
    if (key->coordinator_key[0])
        buf_printf(&text, "coordinator = %s\n", key->coordinator_key);
    if (worker_pool_is_named(&key->pool))
        buf_printf(&text, "pool = %s\n", key->pool.name);
    const int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_set(err, errno == EEXIST ? ERR_CONFLICT : ERR_UNAVAILABLE, NULL,
                         "cannot create %s: %s", path, strerror(errno));
    const bool written = write(fd, text.data, text.len) == (ssize_t)text.len && fsync(fd) == 0;
    const int cause = errno;
    close(fd);
    if (written)
        return 0;
    unlink(path);
    return error_set(err, ERR_UNAVAILABLE, NULL, "cannot write %s: %s", path, strerror(cause));
}
