#include "net/peers.h"

#include "base/clock.h"
#include "net/dispatch.h"
#include "net/in_flight.h"
#include "net/replies.h"
#include "service/users.h"

#include <arpa/inet.h>
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

/* A connection that is silent for this long is no longer counted. */
static const double silence_seconds = 120;

static int compare_peers(const void *first, const void *second) {
    const hx_peer *a = first;
    const hx_peer *b = second;
    if (a->listener != b->listener)
        return a->listener < b->listener ? -1 : 1;
    if (a->routing_id_size != b->routing_id_size)
        return a->routing_id_size < b->routing_id_size ? -1 : 1;
    return memcmp(a->routing_id, b->routing_id, a->routing_id_size);
}

static void stop_requests(hx_server *server, const hx_peer *peer) {
    hx_request *request = NULL;
    if (peer->requests == 0)
        return;
    TAILQ_FOREACH(request, &server->in_flight, link)
        if (request->peer == peer)
            hx_request_stop(request, NULL);
}

static bool has_lost_its_key(const hx_server *server, const hx_peer *peer) {
    if (!peer->listener->is_tcp)
        return false;
    const char *holder = hx_keys_holder(&server->keys, peer->credential);
    return !holder || strcmp(holder, peer->user->name) != 0;
}

/* Stops a peer's requests, and drops its replies from now on, since another client may take its routing id. */
static void drop_peer(hx_server *server, hx_peer *peer) {
    if (peer->is_gone)
        return;
    peer->is_gone = true;
    peer->user->used.connections -= peer->is_counted;
    tdelete(peer, &server->peer_index, compare_peers);
    stop_requests(server, peer);
}

/* ZeroMQ hands over a connection's messages even after it has announced the connection's end. */
static bool is_connected(int descriptor) {
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    struct pollfd end = {.fd = descriptor, .events = POLLRDHUP};
    return getpeername(descriptor, (struct sockaddr *)&address, &size) == 0 && poll(&end, 1, 0) <= 0;
}

/* Of two connections that came by one descriptor, the earlier has ended. ZeroMQ's own routing ids are a zero and a
 * count in network order, which may wrap around; an id that a client chose tells nothing. */
static bool came_before(const hx_peer *a, const hx_peer *b) {
    uint32_t counts[2];
    if (a->listener != b->listener || a->descriptor != b->descriptor || a->routing_id[0] != 0 || b->routing_id[0] != 0)
        return false;
    memcpy(&counts[0], a->routing_id + 1, sizeof *counts);
    memcpy(&counts[1], b->routing_id + 1, sizeof *counts);
    return (int32_t)(ntohl(counts[0]) - ntohl(counts[1])) < 0;
}

static void drop_stale_peers(hx_server *server, hx_peer *newcomer) {
    hx_peer *peer = NULL;
    LIST_FOREACH(peer, &server->peers, link) {
        if (peer->is_gone || peer->user != newcomer->user)
            continue;
        if (came_before(peer, newcomer))
            drop_peer(server, peer);
        else if (came_before(newcomer, peer))
            drop_peer(server, newcomer);
    }
    if (!is_connected(newcomer->descriptor))
        drop_peer(server, newcomer);
}

void hx_peers_sweep(hx_server *server, bool all) {
    const double now = hx_now();
    for (hx_peer *peer = LIST_FIRST(&server->peers), *next; peer; peer = next) {
        next = LIST_NEXT(peer, link);
        if (peer->requests > 0 && has_lost_its_key(server, peer))
            stop_requests(server, peer);
        const bool is_idle = peer->requests == 0 && peer->unread_bytes == 0;
        if (all || (is_idle && (peer->is_gone || now - peer->last_heard > silence_seconds))) {
            drop_peer(server, peer);
            LIST_REMOVE(peer, link);
            free(peer);
        }
    }
}

static bool receive(zmq_msg_t *frame, void *socket) {
    int received = 0;
    while ((received = zmq_msg_recv(frame, socket, ZMQ_DONTWAIT)) < 0 && errno == EINTR)
        continue;
    return received >= 0;
}

/* Says whether there were any. */
static bool skip_further_frames(const zmq_msg_t *last, void *socket) {
    const bool has_more = zmq_msg_more(last);
    zmq_msg_t frame;
    zmq_msg_init(&frame);
    for (bool more = has_more; more;)
        more = receive(&frame, socket) && zmq_msg_more(&frame);
    zmq_msg_close(&frame);
    return has_more;
}

bool hx_listener_read_event(hx_socket *monitor) {
    const hx_listener *listener = HX_CONTAINER(monitor, hx_listener, monitor);
    zmq_msg_t event; /* 16 bits for its kind, then the descriptor that closed */
    zmq_msg_init(&event);
    const bool received = receive(&event, monitor->zmq);
    int32_t descriptor = -1;
    if (received && zmq_msg_size(&event) == sizeof(uint16_t) + sizeof descriptor)
        memcpy(&descriptor, (char *)zmq_msg_data(&event) + sizeof(uint16_t), sizeof descriptor);
    skip_further_frames(&event, monitor->zmq);
    zmq_msg_close(&event);
    for (hx_peer *peer = received ? LIST_FIRST(&monitor->server->peers) : NULL; peer; peer = LIST_NEXT(peer, link))
        if (peer->listener == listener && peer->descriptor == descriptor)
            drop_peer(monitor->server, peer);
    return received;
}

/* ---- Who sent it ---- */

/* False if the credential names nobody. */
static bool name_user(const hx_server *server, const hx_peer *peer, char name[HX_LABEL_BYTES]) {
    if (peer->listener->is_tcp) {
        const char *holder = hx_keys_holder(&server->keys, peer->credential);
        snprintf(name, HX_LABEL_BYTES, "%s", holder ? holder : "");
        return holder;
    }
    const char *uid = strchr(peer->credential, ':'); /* host:uid:gid:pid */
    if (!uid || uid[1] < '0' || uid[1] > '9')
        return false;
    hx_user_name((uid_t)strtoul(uid + 1, NULL, 10), name);
    return true;
}

static hx_peer *add_peer(hx_server *server, const hx_peer *sender) {
    /* An earlier connection's end is announced before its descriptor is used again. */
    while (hx_listener_read_event(&sender->listener->monitor))
        continue;
    char name[HX_LABEL_BYTES];
    hx_user *user = name_user(server, sender, name) ? hx_service_user(server->service, name) : NULL;
    hx_peer *peer = user ? malloc(sizeof *peer) : NULL;
    if (!peer)
        return NULL;
    memcpy(peer, sender, sizeof *peer);
    peer->user = user;
    if (!tsearch(peer, &server->peer_index, compare_peers)) {
        free(peer);
        return NULL;
    }
    LIST_INSERT_HEAD(&server->peers, peer, link);
    drop_stale_peers(server, peer);
    return peer;
}

/* Every message is checked, since a client can take the routing id of one that has left. */
static hx_peer *identify(hx_listener *listener, zmq_msg_t *routing_id, zmq_msg_t *body) {
    hx_server *server = listener->router.server;
    const char *credential = zmq_msg_gets(body, listener->is_tcp ? "User-Id" : "Peer-Address");
    hx_peer sender = {.listener = listener, .routing_id_size = zmq_msg_size(routing_id)};
    if (!credential || sender.routing_id_size > sizeof sender.routing_id)
        return NULL;
    memcpy(sender.routing_id, zmq_msg_data(routing_id), sender.routing_id_size);
    snprintf(sender.credential, sizeof sender.credential, "%s", credential);
    sender.descriptor = zmq_msg_get(body, ZMQ_SRCFD);
    const bool chose_its_id = sender.routing_id[0] != 0; /* so it may be back on the same descriptor */
    while (chose_its_id && hx_listener_read_event(&listener->monitor))
        continue;
    hx_peer **known = tfind(&sender, &server->peer_index, compare_peers);
    if (known && (*known)->descriptor == sender.descriptor && strcmp((*known)->credential, sender.credential) == 0)
        return *known;
    if (known)
        drop_peer(server, *known);
    return add_peer(server, &sender);
}

/* Unread replies are charged to their user, and once the budget is spent only a few more may pile up. */
static int64_t most_unread_bytes(const hx_peer *peer, const hx_limits *limits) {
    return hx_budget_is_overdrawn(&peer->user->budget) ? MIN(limits->unread_bytes, HX_SMALL_BYTES)
                                                       : limits->unread_bytes;
}

/* A peer with far too many unread replies gets no more, not even refusals. */
static bool is_ignored(const hx_peer *peer, const hx_limits *limits) {
    return peer->unread_bytes >= 2 * limits->unread_bytes ||
           (peer->unread_bytes > HX_SMALL_BYTES && hx_user_hoards_replies(peer->user, limits));
}

static hx_status admit(hx_server *server, hx_peer *peer, hx_error *error) {
    const hx_limits *limits = &server->service->config->limits;
    peer->last_heard = hx_now();
    if (has_lost_its_key(server, peer))
        return hx_fail(error, HX_FORBIDDEN, "this connection's key has been withdrawn");
    if (!peer->is_counted && !peer->is_gone) {
        HX_TRY(HX_CHECK_LIMIT(limits, connections, peer->user->used.connections + 1, error));
        peer->is_counted = true;
        peer->user->used.connections++;
    }
    HX_TRY(HX_CHECK_LIMIT(limits, unread_bytes, peer->unread_bytes, error));
    if (peer->unread_bytes > most_unread_bytes(peer, limits))
        return hx_fail(error, HX_LIMIT_EXCEEDED,
                       "this connection's unread replies take you past the server's limit host_bytes = %" PRId64
                       "; read them first",
                       limits->host_bytes);
    return HX_OK;
}

bool hx_listener_read_request(hx_socket *router) {
    zmq_msg_t routing_id;
    zmq_msg_t body;
    zmq_msg_init(&routing_id);
    zmq_msg_init(&body);
    const bool received = receive(&routing_id, router->zmq);
    if (received && zmq_msg_more(&routing_id) && receive(&body, router->zmq)) {
        const bool is_delimited = zmq_msg_size(&body) == 0 && zmq_msg_more(&body) && receive(&body, router->zmq);
        const bool has_more = skip_further_frames(&body, router->zmq);
        hx_peer *peer = identify(HX_CONTAINER(router, hx_listener, router), &routing_id, &body);
        hx_error refusal = {0};
        if (peer && admit(router->server, peer, &refusal) == HX_OK && has_more)
            hx_fail(&refusal, HX_BAD_REQUEST, "a request is one frame");
        if (peer && !is_ignored(peer, &router->server->service->config->limits))
            hx_request_start(router->server, peer, is_delimited, &body, &refusal);
    }
    zmq_msg_close(&routing_id);
    zmq_msg_close(&body);
    return received;
}
