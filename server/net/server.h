/* The daemon's sockets, on the loop: it reads requests, finds who sent them, and sends each its reply. */
#ifndef HX_NET_SERVER_H
#define HX_NET_SERVER_H

#include "net/keys.h"
#include "net/socket.h"
#include "service/service.h"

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

#endif
