/* hrex private-daemon: how the Python package gets a private daemon, so that there is one launcher. It prints a line of
 * JSON with the `address`. If `is_guest`, that is the daemon of a run in progress in --out, and the command ends.
 * Otherwise it keeps its own daemon until it gets SIGTERM, or its parent or the daemon ends. */
#include "commands.h"
#include "private.h"
#include "report.h"
#include "session.h"

#include <signal.h>
#include <unistd.h>

static const double SECONDS_BETWEEN_LOOKS = 0.05;

/* The parent stops this process with SIGTERM, which it may have ignored or blocked for itself. */
static void admit_sigterm(void) {
    sigset_t none;
    sigemptyset(&none);
    signal(SIGTERM, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

void hx_command_private_daemon(const hx_options *options) {
    const pid_t parent = getppid();
    admit_sigterm();
    hx_session_begin(options);
    json_t *news = json_pack("{s:s,s:b}", "address", hx_session_await_address(), "is_guest", !hx_session_is_private());
    json_dumpf(hx_must_allocate(news), stdout, JSON_ENSURE_ASCII);
    json_decref(news);
    putchar('\n');
    fflush(stdout);
    while (getppid() == parent && hx_private_is_alive())
        hx_pause_for(SECONDS_BETWEEN_LOOKS);
}
