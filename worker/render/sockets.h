/* A SOCKS5 proxy on loopback for the WebSockets of one page, which DevTools cannot pause. It
 * connects as any request of the job does, and then only carries bytes. */
#pragma once

#include "worker/render/visit.h"

typedef struct PageSockets PageSockets;

int page_sockets_new(Visit *visit, PageSockets **out, Error *err);
/* Closes its connections too. */
void page_sockets_destroy(PageSockets **sockets);
uint16_t page_sockets_port(const PageSockets *sockets);
/* When one last carried something to the page; now, while one is connecting. */
int64_t page_sockets_active_ms(const PageSockets *sockets);
