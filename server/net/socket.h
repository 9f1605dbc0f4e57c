/* ZeroMQ sockets on the libuv loop. */
#ifndef HX_NET_SOCKET_H
#define HX_NET_SOCKET_H

#include "base/error.h"

#include <stdbool.h>
#include <uv.h>
#include <zmq.h>

typedef struct hx_server hx_server;

/* A ZeroMQ socket that the loop watches. */
typedef struct hx_socket {
    void *zmq;
    hx_server *server;
    bool (*read_one)(struct hx_socket *); /* false once there is nothing to read */
    uv_poll_t poll;
    bool may_have_input; /* its descriptor is only a hint, and a send can use the hint up */
} hx_socket;

/* A socket is read so many times in one turn of the loop, before the other sockets get their turn. */
enum { HX_MESSAGES_PER_TURN = 64 };

/* Close the socket whether or not this succeeds. */
hx_status hx_socket_open(hx_server *server, hx_socket *socket, int type, bool (*read_one)(hx_socket *),
                         hx_error *error);
void hx_socket_close(hx_socket *socket);
void hx_socket_set_option(const hx_socket *socket, int option, int value);

/* Fails with ZeroMQ's words for errno. */
hx_status hx_zmq_failure(hx_error *error, const char *what);

/* Has the loop look at the socket soon. */
void hx_socket_check(hx_socket *socket);

/* Keeps the loop awake for a moment: a worker's answer, or a client's next request, is microseconds away. */
void hx_server_stay_awake(hx_server *server);

#endif
