/* A file that only takes up room on the database's disk, to be given up when the disk is full. */
#ifndef HX_STORE_RESERVE_H
#define HX_STORE_RESERVE_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int descriptor; /* -1 if the file could not be made */
    int64_t size;   /* when it is whole */
    int64_t held;
} hx_reserve;

/* Takes over what the file holds already, and adds nothing. On a small disk the size is less than `most_bytes`. */
void hx_reserve_open(hx_reserve *reserve, const char *path, int64_t most_bytes);

/* The file stays, for the next start. */
void hx_reserve_close(hx_reserve *reserve);

/* Takes as much of what it lacks as the disk has. False if the disk had too little. */
bool hx_reserve_fill(hx_reserve *reserve);

/* Gives the disk up to so many bytes. False if it had none left to give. */
bool hx_reserve_release(hx_reserve *reserve, int64_t bytes);

#endif
