#include "store/reserve.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { BLOCK_BYTES = 4096, LEAST_BYTES = 512 << 10, DISK_BYTES_PER_BYTE = 32 };

void hx_reserve_open(hx_reserve *reserve, const char *path, int64_t most_bytes) {
    *reserve = (hx_reserve){.descriptor = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600)};
    struct stat file;
    struct statvfs disk;
    if (reserve->descriptor < 0 || fstat(reserve->descriptor, &file) != 0)
        return;
    reserve->size = most_bytes;
    if (fstatvfs(reserve->descriptor, &disk) == 0 && disk.f_blocks > 0)
        reserve->size =
            MIN(most_bytes, MAX(LEAST_BYTES, (int64_t)(disk.f_blocks * disk.f_frsize / DISK_BYTES_PER_BYTE)));
    /* A copy of the folder may have turned the file into a hole. */
    reserve->held = MIN(file.st_size, file.st_blocks * S_BLKSIZE);
}

void hx_reserve_close(hx_reserve *reserve) {
    if (reserve->descriptor >= 0)
        close(reserve->descriptor);
}

bool hx_reserve_fill(hx_reserve *reserve) {
    for (int64_t step = reserve->size; reserve->held < reserve->size;) {
        step = MIN(step, reserve->size - reserve->held);
        const int failure = posix_fallocate(reserve->descriptor, reserve->held, step);
        if (failure == 0)
            reserve->held += step;
        else if (failure != ENOSPC && failure != EDQUOT)
            return true; /* a limit on the size of files, say: no reason to stop the database */
        else if ((step /= 2) < BLOCK_BYTES)
            return false;
    }
    return true;
}

bool hx_reserve_release(hx_reserve *reserve, int64_t bytes) {
    const int64_t kept = MAX(0, reserve->held - bytes);
    if (reserve->held == 0 || ftruncate(reserve->descriptor, kept) != 0)
        return false;
    reserve->held = kept;
    return true;
}
