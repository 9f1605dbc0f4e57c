/* A client's socket. A connection that breaks is thrown away with whatever was queued on it, so that ZeroMQ never
 * sends a request to a restarted server behind the caller's back. */
#include "client.h"
#include "proto/requests.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    POLL_MS = 100,
    NEVER_MS = 1 << 30,
    KEEPALIVE_SECONDS = 10,
    REFUSED = ZMQ_EVENT_CONNECT_RETRIED,
    MISUNDERSTOOD = ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL | ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL,
    BAD_NEWS = REFUSED | MISUNDERSTOOD | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH | ZMQ_EVENT_DISCONNECTED,
};

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void hang_up(hrex_client *client) {
    if (client->socket) {
        zmq_socket_monitor(client->socket, NULL, 0);
        zmq_close(client->socket);
    }
    if (client->monitor)
        zmq_close(client->monitor);
    client->socket = client->monitor = NULL;
}

/* The next event of the connection, or 0. */
static int take_event(hrex_client *client) {
    uint16_t event = 0;
    if (zmq_recv(client->monitor, &event, sizeof event, ZMQ_DONTWAIT) >= 0)
        zmq_recv(client->monitor, NULL, 0, 0);
    return event;
}

static hrex_status explain_event(hrex_client *client, int event) {
    const char *address = client->options.address;
    if (event == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH)
        return hx_client_fail(client, HREX_FORBIDDEN,
                              "%s does not know your key: ask its admin to authorise your public key", address);
    if (event == REFUSED)
        return hx_client_fail(client, HREX_UNREACHABLE, "no hrexd accepts connections at %s", address);
    if (!client->hello && client->options.server_key)
        return hx_client_fail(client, HREX_UNREACHABLE, "%s broke off the handshake: is the server key right?",
                              address);
    return hx_client_fail(client, HREX_UNREACHABLE, "the connection to %s broke", address);
}

static hrex_status read_outcome(hrex_client *client, hrex_value *received, hrex_value **reply) {
    if (hrex_as_bool(hrex_get(received, "ok"), false)) {
        *reply = received;
        return HREX_OK;
    }
    const hrex_value *error = hrex_get(received, "error");
    hrex_as_text(hrex_get(error, "message"), client->error, sizeof client->error);
    hrex_as_text(hrex_get(error, "field"), client->error_field, sizeof client->error_field);
    const hrex_status status = hx_status_from_code(hx_unwrap(hrex_get(error, "code")));
    hrex_reply_free(received);
    return status;
}

static hrex_status await_reply(hrex_client *client, int64_t id, double deadline, hrex_value **reply) {
    for (;;) {
        zmq_pollitem_t items[] = {{client->socket, 0, ZMQ_POLLIN, 0}, {client->monitor, 0, ZMQ_POLLIN, 0}};
        zmq_poll(items, 2, POLL_MS);
        if (items[0].revents) {
            zmq_msg_t frame;
            zmq_msg_init(&frame);
            const bool arrived = zmq_msg_recv(&frame, client->socket, ZMQ_DONTWAIT) >= 0;
            hrex_value *received = arrived ? hx_reply_adopt(&frame) : NULL;
            zmq_msg_close(&frame);
            if (arrived && !received)
                return hx_client_fail(client, HREX_INTERNAL, "cannot read the reply of %s", client->options.address);
            /* A reply without an id says that the request could not be read. */
            if (received && hrex_as_int(hrex_get(received, "id"), id) == id)
                return read_outcome(client, received, reply);
            hrex_reply_free(received); /* it answers a call that was interrupted */
            continue;
        }
        const int event = items[1].revents ? take_event(client) : 0;
        if (event) {
            hang_up(client);
            return explain_event(client, event);
        }
        if (client->options.interrupted && client->options.interrupted(client->options.context))
            return hx_client_fail(client, HREX_INTERRUPTED, "interrupted");
        if (now() > deadline)
            return hx_client_fail(client, HREX_UNREACHABLE, "%s did not answer within %g s", client->options.address,
                                  client->options.connect_timeout);
    }
}

static void free_frame(void *data, void *hint) {
    (void)hint;
    free(data);
}

static hrex_status send_message(hrex_client *client, hx_writer *message) {
    zmq_msg_t frame;
    if (!hx_writer_finish(message) || zmq_msg_init_data(&frame, message->data, message->size, free_frame, NULL) != 0)
        return hx_client_fail(client, HREX_OUT_OF_MEMORY, "out of memory");
    message->data = NULL;
    int sent = 0;
    do
        sent = zmq_msg_send(&frame, client->socket, ZMQ_DONTWAIT);
    while (sent < 0 && errno == EINTR);
    if (sent >= 0)
        return HREX_OK;
    zmq_msg_close(&frame);
    const int event = take_event(client);
    hang_up(client);
    return explain_event(client, event);
}

hrex_status hx_client_exchange(hrex_client *client, hx_writer *message, int64_t id, hrex_value **reply) {
    const hrex_status status = client->socket ? send_message(client, message) : explain_event(client, 0);
    return status == HREX_OK ? await_reply(client, id, INFINITY, reply) : status;
}

static void set_option(void *socket, int option, int value) {
    zmq_setsockopt(socket, option, &value, sizeof value);
}

static bool is_key(const char *text) {
    uint8_t bytes[32];
    return text && strlen(text) == HREX_KEY_BYTES - 1 && zmq_z85_decode(bytes, text);
}

static hrex_status use_keys(hrex_client *client) {
    const hrex_options *options = &client->options;
    char public_key[HREX_KEY_BYTES];
    if (!is_key(options->server_key))
        return hx_client_fail(client, HREX_BAD_INPUT, "tcp needs the server's public key, of 40 characters");
    if (!is_key(options->secret_key) || zmq_curve_public(public_key, options->secret_key) != 0)
        return hx_client_fail(client, HREX_BAD_INPUT, "tcp needs your secret key, of 40 characters");
    zmq_setsockopt(client->socket, ZMQ_CURVE_SERVERKEY, options->server_key, HREX_KEY_BYTES);
    zmq_setsockopt(client->socket, ZMQ_CURVE_PUBLICKEY, public_key, HREX_KEY_BYTES);
    zmq_setsockopt(client->socket, ZMQ_CURVE_SECRETKEY, options->secret_key, HREX_KEY_BYTES);
    /* Heartbeats notice a host that lost power, which closes no connection. */
    set_option(client->socket, ZMQ_TCP_KEEPALIVE, 1);
    set_option(client->socket, ZMQ_TCP_KEEPALIVE_IDLE, KEEPALIVE_SECONDS);
    set_option(client->socket, ZMQ_TCP_KEEPALIVE_INTVL, KEEPALIVE_SECONDS);
    set_option(client->socket, ZMQ_TCP_MAXRT, 6000 * KEEPALIVE_SECONDS);
    set_option(client->socket, ZMQ_IPV6, strchr(options->address, '[') != NULL);
    return HREX_OK;
}

static hrex_status open_socket(hrex_client *client) {
    const char *address = client->options.address;
    const bool tcp = strncmp(address, "tcp://", strlen("tcp://")) == 0;
    if (!tcp && strncmp(address, "ipc://", strlen("ipc://")) != 0)
        return hx_client_fail(client, HREX_BAD_INPUT, "'%s' is not an address: write ipc://PATH or tcp://HOST:PORT",
                              address);
    char events[48]; /* a name that was used before may still be bound */
    snprintf(events, sizeof events, "inproc://events-%lld", (long long)++client->last_id);
    client->socket = zmq_socket(client->zmq, ZMQ_DEALER);
    client->monitor = zmq_socket(client->zmq, ZMQ_PAIR);
    if (!client->socket || !client->monitor || zmq_socket_monitor(client->socket, events, BAD_NEWS) != 0 ||
        zmq_connect(client->monitor, events) != 0)
        return hx_client_fail(client, HREX_INTERNAL, "cannot open a socket: %s", zmq_strerror(errno));
    set_option(client->socket, ZMQ_LINGER, 0);
    set_option(client->socket, ZMQ_RECONNECT_IVL, NEVER_MS);
    const hrex_status status = tcp ? use_keys(client) : HREX_OK;
    if (status == HREX_OK && zmq_connect(client->socket, address) != 0)
        return hx_client_fail(client, HREX_BAD_INPUT, "'%s' is not an address: %s", address, zmq_strerror(errno));
    return status;
}

static hrex_status say_hello(hrex_client *client) {
    hx_writer message;
    hx_request_begin(&message, HX_OP_HELLO, ++client->last_id);
    const hrex_status status = send_message(client, &message);
    hx_writer_close(&message);
    if (status != HREX_OK)
        return status;
    return await_reply(client, client->last_id, now() + client->options.connect_timeout, &client->hello);
}

hrex_status hx_client_ready(hrex_client *client) {
    if (client->socket && !take_event(client))
        return HREX_OK;
    hang_up(client);
    hrex_reply_free(client->hello);
    client->hello = NULL;
    hrex_status status = open_socket(client);
    if (status == HREX_OK)
        status = say_hello(client);
    if (status != HREX_OK)
        hang_up(client);
    return status;
}

/* Replaces the text by a copy. False if memory ran out. */
static bool own(const char **text) {
    return !*text || (*text = strdup(*text));
}

hrex_status hrex_connect(const hrex_options *options, hrex_client **client) {
    hrex_client *made = *client = calloc(1, sizeof *made);
    if (!made)
        return HREX_OUT_OF_MEMORY;
    hrex_options *kept = &made->options;
    if (options)
        memcpy(kept, options, options->size < sizeof *kept ? options->size : sizeof *kept);
    if (!kept->address)
        kept->address = HX_STANDARD_ADDRESS;
    if (!(kept->connect_timeout > 0))
        kept->connect_timeout = 10;
    const int copies = own(&kept->address) + own(&kept->server_key) + own(&kept->secret_key);
    made->zmq = zmq_ctx_new();
    if (copies < 3 || !made->zmq) {
        hrex_close(made);
        *client = NULL;
        return HREX_OUT_OF_MEMORY;
    }
    if (options && options->size == 0)
        return hx_client_fail(made, HREX_BAD_INPUT, "the options have no size: start them from HREX_OPTIONS");
    return hx_client_ready(made);
}

void hrex_close(hrex_client *client) {
    if (!client)
        return;
    hang_up(client);
    while (client->zmq && zmq_ctx_term(client->zmq) != 0 && errno == EINTR)
        continue;
    hrex_reply_free(client->hello);
    free((char *)client->options.address);
    free((char *)client->options.server_key);
    free((char *)client->options.secret_key);
    free(client);
}

const hrex_value *hrex_server(const hrex_client *client) {
    return client ? client->hello : NULL;
}

hrex_status hrex_keygen(char public_key[HREX_KEY_BYTES], char secret_key[HREX_KEY_BYTES]) {
    return zmq_curve_keypair(public_key, secret_key) == 0 ? HREX_OK : HREX_UNSUPPORTED;
}
