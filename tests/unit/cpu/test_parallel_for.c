#include "base/parallel_for.h"

#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stddef.h>

#include <cmocka.h>

enum { THREADS = 4, MOST_ITEMS = 12, CALLS = 200 };

typedef struct {
    hx_parallel_pool *pool;
    int thread_count;
    int runs[MOST_ITEMS];
    atomic_int sitting[THREADS];
    atomic_int mistakes;
} caller;

static void run_item(void *argument, int32_t item, int thread) {
    caller *c = argument;
    c->mistakes += thread >= c->thread_count || c->sitting[thread]++ != 0;
    c->runs[item]++;
    sched_yield();
    c->sitting[thread]--;
}

static void *make_calls(void *argument) {
    caller *c = argument;
    for (int call = 0; call < CALLS; call++) {
        const int32_t item_count = call % (MOST_ITEMS + 1);
        c->thread_count = 1 + call % THREADS;
        hx_parallel_for(c->pool, run_item, c, item_count, c->thread_count);
        for (int32_t item = 0; item < MOST_ITEMS; item++) {
            c->mistakes += c->runs[item] != (item < item_count);
            c->runs[item] = 0;
        }
    }
    return NULL;
}

static void each_item_runs_once_in_a_seat_of_its_own(void **state) {
    (void)state;
    hx_parallel_pool *pool;
    hx_error error;
    assert_int_equal(hx_parallel_pool_open(THREADS, &pool, &error), HX_OK);
    caller first = {.pool = pool}, second = {.pool = pool};
    pthread_t other;
    assert_int_equal(pthread_create(&other, NULL, make_calls, &second), 0);
    make_calls(&first);
    pthread_join(other, NULL);
    hx_parallel_pool_close(pool);
    assert_int_equal(first.mistakes + second.mistakes, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_item_runs_once_in_a_seat_of_its_own)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
