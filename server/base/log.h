/* The daemon's log, which is standard error. Any thread may call these. */
#ifndef HX_BASE_LOG_H
#define HX_BASE_LOG_H

/* Drops hx_log's lines from now on. Call it before any thread starts. */
void hx_log_quietly(void);

/* Each writes one line that is safe to show, whatever the arguments hold. */
void hx_log(const char *format, ...) __attribute__((format(printf, 1, 2)));
void hx_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
