/* The CURVE keys that a tcp server needs, kept in files. */
#ifndef HX_CLI_KEYS_H
#define HX_CLI_KEYS_H

#include "options.h"

void hx_keys_read(const hx_options *options, char server_key[HREX_KEY_BYTES], char secret_key[HREX_KEY_BYTES]);

#endif
