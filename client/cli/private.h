/* The daemon that hrex starts for itself when there is no server. There is at most one. */
#ifndef HX_CLI_PRIVATE_H
#define HX_CLI_PRIVATE_H

#include <stdbool.h>

/* Whether a private run has kept its data under this --out folder, which may be NULL. */
bool hx_private_has_data(const char *out);

/* The address of the daemon of a private run that is in progress under `out`, or NULL. Valid until the next call. */
const char *hx_private_in_progress(const char *out);

/* Whether something listens at an ipc address. A socket that a dead daemon left behind does not count; one that
 * refuses this user does, so that they hear of it. */
bool hx_ipc_is_served(const char *address);

/* Returns at once. With no `out`, the data goes in a temporary folder. With no `device`, the daemon is only for the
 * stored jobs: it takes no card, and no other command can join it, which might resume a job on the CPU. */
void hx_private_start(const char *out, const char *device);

/* Waits until the daemon listens, and returns its address; NULL if it has ended instead. */
const char *hx_private_await(void);

/* After hx_private_await gave NULL: whether that was for want of a device. */
bool hx_private_found_no_device(void);

bool hx_private_is_alive(void);

/* Lets the daemon checkpoint, and removes what was temporary. False if it did not end well. Harmless without one. */
bool hx_private_stop(void);

#endif
