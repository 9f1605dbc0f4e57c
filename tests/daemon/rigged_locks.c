/* With HREX_TEST_NO_LOCKS set, every file system seems to have no locks. These take the place of libc's functions, for
 * SQLite too. */
#include <errno.h>
#include <linux/fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static int refuse(void) {
    errno = ENOLCK;
    return -1;
}

int flock(int descriptor, int operation) {
    return getenv("HREX_TEST_NO_LOCKS") ? refuse() : (int)syscall(SYS_flock, descriptor, operation);
}

int fcntl(int descriptor, int command, ...) {
    va_list arguments;
    va_start(arguments, command);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if ((command == F_GETLK || command == F_SETLK || command == F_SETLKW) && getenv("HREX_TEST_NO_LOCKS"))
        return refuse();
    return (int)syscall(SYS_fcntl, descriptor, command, argument);
}

int fcntl64(int descriptor, int command, ...) __attribute__((alias("fcntl")));
