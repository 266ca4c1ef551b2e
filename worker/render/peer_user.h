/* Who is at the other end of a loopback connection. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

/* Whether this process's user has made the connection from peer to that port of 127.0.0.1. False
 * too if Linux does not say. */
bool peer_is_own_user(const struct sockaddr_in *peer, uint16_t port);
