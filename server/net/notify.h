/* systemd's notify socket. Without one, these do nothing. */
#ifndef HX_NET_NOTIFY_H
#define HX_NET_NOTIFY_H

/* Sends lines such as "READY=1". */
void hx_notify(const char *state);

/* How long systemd waits for "WATCHDOG=1" from this process; 0 if it does not. */
double hx_watchdog_seconds(void);

#endif
