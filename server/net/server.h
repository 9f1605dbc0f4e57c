/* The daemon's sockets, on the loop: it reads requests, finds who sent them, and sends each its reply. */
#ifndef HX_NET_SERVER_H
#define HX_NET_SERVER_H

#include "net/keys.h"
#include "service/service.h"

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

typedef struct {
    hx_socket router;
    hx_socket monitor; /* tells when connections close */
    bool is_tcp;
    char *socket_path; /* to remove at the end, or NULL */
} hx_listener;

enum { HX_ROUTING_ID_BYTES = 255, HX_CREDENTIAL_BYTES = 64 };

/* A connection that has sent a request. */
typedef struct hx_peer {
    hx_listener *listener;
    size_t routing_id_size;
    char routing_id[HX_ROUTING_ID_BYTES]; /* the client's choice, so no proof of who it is */
    char credential[HX_CREDENTIAL_BYTES]; /* its public key, or its uid, gid and pid */
    int descriptor;
    hx_user *user;
    bool is_gone;
    bool is_counted; /* among its user's connections */
    int requests;
    double last_heard;
    _Atomic int64_t unread_bytes; /* of replies that ZeroMQ still holds */
    LIST_ENTRY(hx_peer) link;
} hx_peer;

struct hx_server {
    hx_service *service;
    void *context;
    int listener_count;
    hx_listener listeners[HX_MAX_WORDS];
    hx_socket authenticator;
    hx_keys keys;
    uv_idle_t pump;
    double spin_until;
    bool has_stopped_reading;

    void *peer_index;
    LIST_HEAD(, hx_peer) peers;
    void *transfer_index;
    LIST_HEAD(, hx_transfer) transfers;
    LIST_HEAD(, hx_watch) watches;
    uv_timer_t watch_timer;
    int64_t requests;                   /* that have no reply yet */
    TAILQ_HEAD(, hx_request) in_flight; /* those requests, oldest first */
    double next_progress_log;
};

/* Close it whether or not this succeeds. */
hx_status hx_server_open(hx_server *server, hx_service *service, uv_loop_t *loop, hx_error *error);

/* Call it a few times a second. */
void hx_server_tick(hx_server *server);

/* Reads no more requests, and ends the watches and estimates. */
void hx_server_wind_down(hx_server *server);

/* No request may be left. Its handles are closed by the loop's next turn. */
void hx_server_close(hx_server *server);

/* Keeps the loop awake for a moment: a worker's answer, or a client's next request, is microseconds away. */
void hx_server_stay_awake(hx_server *server);

/* Has the loop look at the socket soon. */
void hx_socket_check(hx_socket *socket);

/* ---- peers.c ---- */

/* The read_one of a listener's two sockets. */
bool hx_listener_read_request(hx_socket *router);
bool hx_listener_read_event(hx_socket *monitor);

/* Whether the user's budget is spent, and their connections together have more unread than one may have. */
bool hx_user_hoards_replies(const hx_user *user, const hx_limits *limits);

/* Takes `data`, which is from malloc. */
void hx_peer_send(hx_peer *peer, bool is_delimited, void *data, size_t size);

/* Frees those that have gone or fallen silent; or all, once ZeroMQ has ended. Stops the work of withdrawn keys. */
void hx_peers_sweep(hx_server *server, bool all);

#endif
