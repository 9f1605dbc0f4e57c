#include "net/replies.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* What ZeroMQ needs to hold a message, beyond its bytes. */
enum { MESSAGE_OVERHEAD_BYTES = 1024 };

bool hx_user_hoards_replies(const hx_user *user, const hx_limits *limits) {
    return hx_budget_is_overdrawn(&user->budget) && user->unread_bytes > limits->unread_bytes;
}

typedef struct {
    hx_peer *peer;
    hx_charge charge;
} unread_reply;

/* On whichever thread lets go of the message last. */
static void on_delivered(void *data, void *hint) {
    unread_reply *sent = hint;
    free(data);
    const int64_t bytes = sent->charge.bytes;
    hx_charge_release(&sent->charge);
    sent->peer->user->unread_bytes -= bytes;
    sent->peer->unread_bytes -= bytes;
    free(sent);
}

static void send_frame(void *socket, zmq_msg_t *frame, int flags) {
    while (zmq_msg_send(frame, socket, ZMQ_DONTWAIT | flags) < 0 && errno == EINTR)
        continue;
    zmq_msg_close(frame);
}

void hx_peer_send(hx_peer *peer, bool is_delimited, void *data, size_t size) {
    hx_socket *router = &peer->listener->router;
    unread_reply *sent = peer->is_gone ? NULL : malloc(sizeof *sent);
    zmq_msg_t body;
    zmq_msg_t frame;
    if (!sent || zmq_msg_init_data(&body, data, size, on_delivered, sent) != 0) {
        free(sent);
        free(data);
        return;
    }
    *sent = (unread_reply){.peer = peer};
    hx_charge_force(&sent->charge, &peer->user->budget, (double)size + MESSAGE_OVERHEAD_BYTES);
    peer->user->unread_bytes += sent->charge.bytes;
    peer->unread_bytes += sent->charge.bytes;
    if (zmq_msg_init_size(&frame, peer->routing_id_size) != 0) {
        zmq_msg_close(&body);
        return;
    }
    memcpy(zmq_msg_data(&frame), peer->routing_id, peer->routing_id_size);
    send_frame(router->zmq, &frame, ZMQ_SNDMORE);
    if (is_delimited) {
        zmq_msg_init(&frame);
        send_frame(router->zmq, &frame, ZMQ_SNDMORE);
    }
    send_frame(router->zmq, &body, 0);
    hx_socket_check(router);
}
