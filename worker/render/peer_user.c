#include "worker/render/peer_user.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* TCP has no SO_PEERCRED, but the table of sockets names the owner of the peer's end. Only an
 * established one (01) counts: one that is closed is listed as root's. */
bool peer_is_own_user(const struct sockaddr_in *peer, uint16_t port) {
    char wanted[64], line[256], user[16];
    (void)snprintf(wanted, sizeof wanted, ": %08X:%04X %08X:%04X 01 ", peer->sin_addr.s_addr,
                   ntohs(peer->sin_port), htonl(INADDR_LOOPBACK), port);
    FILE *table = fopen("/proc/self/net/tcp", "re");
    if (!table)
        return false;
    const char *found = NULL;
    while (!found && fgets(line, sizeof line, table))
        found = strstr(line, wanted);
    (void)fclose(table);
    return found && sscanf(found + strlen(wanted), "%*s %*s %*s %15s", user) == 1 &&
           strtoul(user, NULL, 10) == geteuid();
}
