/* The server's clocks. Any thread may call these. */
#ifndef HX_BASE_CLOCK_H
#define HX_BASE_CLOCK_H

/* In seconds: the first never jumps, and the second counts from 1970. */
double hx_now(void);
double hx_clock_time(void);

#endif
