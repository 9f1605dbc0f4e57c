/* Connections: who is at the other end, how many a user has, and how much they have left unread. */
#ifndef HX_NET_PEERS_H
#define HX_NET_PEERS_H

#include "net/server.h"

/* The read_one of a listener's two sockets. */
bool hx_listener_read_request(hx_socket *router);
bool hx_listener_read_event(hx_socket *monitor);

/* Frees the peers that have gone or fallen silent; or all, once ZeroMQ has ended. Stops the work of withdrawn keys. */
void hx_peers_sweep(hx_server *server, bool all);

#endif
