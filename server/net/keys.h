/* CURVE: the server's key pair, and the public keys of those who may connect over TCP. Keys are Z85 text. */
#ifndef HX_NET_KEYS_H
#define HX_NET_KEYS_H

#include "store/store.h"

#include <limits.h>

enum { HX_KEY_BYTES = 41 };

typedef struct {
    char key[HX_KEY_BYTES];
    char name[HX_LABEL_BYTES];
    int line;
} hx_authorized_key;

typedef struct {
    char secret[HX_KEY_BYTES];
    char path[PATH_MAX]; /* of the authorised keys; "" until they are opened */
    size_t count;
    hx_authorized_key *authorized; /* sorted by key */
} hx_keys;

/* Reads the server's key from the data folder, or makes one. `authorized_path` may be NULL, for the one there. */
hx_status hx_keys_open(hx_keys *keys, const char *data, const char *authorized_path, hx_error *error);
void hx_keys_close(hx_keys *keys);

/* Reads the authorised keys again. A bad line is logged and skipped. If the file cannot be read there are none, since
 * the last ones may include one that was meant to go. */
void hx_keys_reload(hx_keys *keys);

/* The user whose key it is, or NULL. */
const char *hx_keys_holder(const hx_keys *keys, const char *key);

/* Answers one request on a ZAP socket, with the client's key as its user id. False if there was none. */
bool hx_keys_answer_zap(const hx_keys *keys, void *socket);

#endif
