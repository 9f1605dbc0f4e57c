/* What the parts of libhrex share. Not installed. */
#ifndef HX_CLIENT_CLIENT_H
#define HX_CLIENT_CLIENT_H

#include "hrex.h"
#include "proto/codec.h"

#include <zmq.h>

struct hrex_client {
    hrex_options options; /* with its own copies of the texts */
    void *zmq;
    void *socket; /* NULL while there is no connection */
    void *monitor;
    hrex_value *hello;
    int64_t last_id;
    char error[2048];
    char error_field[64];
};

hrex_status hx_client_fail(hrex_client *client, hrex_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Makes the last error that of a field. */
void hx_client_blame(hrex_client *client, const char *field);

/* Connects again if the connection has broken. */
hrex_status hx_client_ready(hrex_client *client);

/* Sends a finished message over the present connection, taking its data, and waits for the reply with this id. */
hrex_status hx_client_exchange(hrex_client *client, hx_writer *message, int64_t id, hrex_value **reply);

/* Returns a reply that has taken over the frame's content, or NULL if that is no message. */
hrex_value *hx_reply_adopt(zmq_msg_t *frame);

hrex_status hx_status_from_code(const hx_value *code);

/* An hrex_value is an hx_value under a name that hides MessagePack from users. */
static inline const hx_value *hx_unwrap(const hrex_value *value) {
    return (const hx_value *)value;
}

#endif
