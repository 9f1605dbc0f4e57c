#include "store/database.h"

#include <math.h>
#include <setjmp.h>
#include <sodium.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

static char path[] = "/tmp/hrexd-store-XXXXXX";
static hx_store *store;
static hx_error error;

#define ASSERT_OK(call) assert_int_equal(call, HX_OK)

static int open_store(void **state) {
    (void)state;
    memset(path + strlen(path) - 6, 'X', 6);
    close(mkstemp(path));
    return hx_store_open(path, false, &store, &error);
}

static int remove_store(void **state) {
    (void)state;
    hx_store_close(store);
    char reserve[sizeof path + 8];
    snprintf(reserve, sizeof reserve, "%s-reserve", path);
    return unlink(path) | unlink(reserve);
}

static hx_status reopen(void) {
    hx_store_close(store);
    store = NULL;
    return hx_store_open(path, false, &store, &error);
}

static void execute(const char *sql) {
    assert_int_equal(sqlite3_exec(store->connection, sql, NULL, NULL, NULL), SQLITE_OK);
}

static int64_t count_rows(const char *sql) {
    sqlite3_stmt *row = NULL;
    sqlite3_prepare_v2(store->connection, sql, -1, &row, NULL);
    assert_int_equal(sqlite3_step(row), SQLITE_ROW);
    const int64_t count = sqlite3_column_int64(row, 0);
    sqlite3_finalize(row);
    return count;
}

static hx_job_record add_job(const hx_stored_input *input) {
    hx_job_record record = {.owner = "ada'; --", .device = "cpu", .replicas = 1, .state_count = 1, .seed = INT64_MAX};
    record.timestep = 0.1;
    ASSERT_OK(hx_store_add_job(store, &record, "[]", input, input != NULL, &error));
    return record;
}

/* One sample, and a checkpoint of `size` bytes that are all the sample's number. */
static hx_status commit_next(hx_job_record *record, size_t size) {
    double energy = record->samples == 0 ? INFINITY : (double)record->samples;
    int32_t state = 0;
    hx_run_output output = {.samples = hx_samples_empty(1, 1, 1)};
    output.samples.first = record->samples;
    output.samples.count = 1;
    output.samples.reduced_energies = output.samples.potential_energies = &energy;
    output.samples.kinetic_energies = output.samples.volumes = &energy;
    output.samples.states = &state;
    output.checkpoint =
        (hx_checkpoint){.portable = memset(malloc(size), (int)record->samples, size), .portable_size = size};
    const hx_status status = hx_store_commit_output(store, record, &output, &error);
    free(output.checkpoint.portable);
    return status;
}

static void a_record_survives_reopening(void **state) {
    (void)state;
    hx_job_record record = add_job(NULL);
    hx_job_record found = {0};
    snprintf(record.key, sizeof record.key, "λ");
    record.status = HX_JOB_PAUSED;
    ASSERT_OK(hx_store_update_job(store, &record, &error));
    ASSERT_OK(reopen());
    ASSERT_OK(hx_store_find_job(store, record.owner, "λ", &found, &error));
    assert_string_equal(found.owner, record.owner);
    assert_true(found.id == record.id && found.status == HX_JOB_PAUSED && found.seed == INT64_MAX &&
                found.timestep == 0.1);
    assert_int_equal(hx_store_find_job(store, "ben", "λ", &found, &error), HX_NOT_FOUND);
    ASSERT_OK(hx_store_delete_job(store, record.id, &error));
    assert_true(add_job(NULL).id > record.id);
}

static void inputs_span_parts_and_are_shared(void **state) {
    (void)state;
    enum { SIZE = (8 << 20) + 5, START = (4 << 20) - 3 };
    char *data = malloc(SIZE);
    for (int i = 0; i < SIZE; i++)
        data[i] = (char)(i % 251);
    char hash[HX_HASH_BYTES];
    unsigned char bytes[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(bytes, (unsigned char *)data, SIZE);
    const hx_stored_input input = {"system", sodium_bin2hex(hash, sizeof hash, bytes, sizeof bytes), data, SIZE};
    const int64_t first = add_job(&input).id;
    const int64_t second = add_job(&input).id;
    ASSERT_OK(hx_store_delete_job(store, first, &error));
    assert_int_equal(count_rows("SELECT count(*) FROM blobs"), 3);
    hx_piece piece;
    ASSERT_OK(hx_store_read_input(store, second, "system", START, SIZE_MAX, &piece, &error));
    assert_true(piece.size == SIZE - START && piece.total == SIZE);
    assert_int_equal(memcmp(piece.data, data + START, piece.size), 0);
    free(piece.data);
    execute("DELETE FROM blobs WHERE part = 1");
    assert_int_equal(hx_store_read_input(store, second, "system", 0, SIZE, &piece, &error), HX_DAMAGED);
    assert_true(hx_store_input_is_damaged(store, hash));
    ASSERT_OK(hx_store_mend_input(store, hash, data, SIZE, &error));
    assert_false(hx_store_input_is_damaged(store, hash));
    free(data);
    ASSERT_OK(hx_store_delete_job(store, second, &error));
    assert_int_equal(count_rows("SELECT count(*) FROM blobs"), 0);
}

static void expect_recovery(hx_job_record *record, int damaged, int64_t samples) {
    hx_checkpoint checkpoint;
    int found_damaged = 0;
    ASSERT_OK(hx_store_recover(store, record, &checkpoint, &found_damaged, &error));
    assert_int_equal(found_damaged, damaged);
    assert_int_equal(record->samples, samples);
    assert_int_equal(count_rows("SELECT count(*) FROM samples"), samples);
    assert_int_equal(checkpoint.portable ? *(char *)checkpoint.portable : -1, samples - 1);
    hx_checkpoint_close(&checkpoint);
}

static void damage_winds_a_job_back(void **state) {
    (void)state;
    hx_job_record record = add_job(NULL);
    expect_recovery(&record, 0, 0);
    for (int i = 0; i < 4; i++)
        ASSERT_OK(commit_next(&record, 2));
    assert_int_equal(count_rows("SELECT count(*) FROM blobs"), 2);
    expect_recovery(&record, 0, 4);
    execute("UPDATE blobs SET data = x'0302' WHERE data = x'0303'");
    expect_recovery(&record, 1, 3);
    ASSERT_OK(commit_next(&record, 2));
    expect_recovery(&record, 0, 4);
    execute("UPDATE checkpoints SET portable_size = -1");
    expect_recovery(&record, 2, 0);
}

static void a_full_disk_stores_none_of_an_output(void **state) {
    (void)state;
    hx_job_record record = add_job(NULL);
    ASSERT_OK(commit_next(&record, 2));
    execute("PRAGMA max_page_count = 1");
    assert_int_equal(commit_next(&record, 1 << 20), HX_STORAGE_FAILED);
    assert_string_equal(error.message, "the server's disk is full");
    expect_recovery(&record, 0, 1);
    execute("PRAGMA max_page_count = 10000");
    ASSERT_OK(commit_next(&record, 1 << 20));
    hx_samples samples;
    ASSERT_OK(hx_store_read_samples(store, &record, 0, 2, &samples, &error));
    assert_true(samples.reduced_energies[0] == INFINITY && samples.reduced_energies[1] == 1);
    hx_samples_close(&samples);
}

static void the_log_is_trimmed_but_usage_is_kept(void **state) {
    (void)state;
    const hx_request_record step = {.owner = "ada", .op = "step", .device = "cpu", .device_seconds = 0.5};
    for (int i = 0; i < 5; i++)
        ASSERT_OK(hx_store_log_requests(store, &step, 1, 2, &error));
    assert_int_equal(count_rows("SELECT count(*) FROM requests"), 2);
    char *usage = NULL;
    ASSERT_OK(hx_store_read_usage(store, "ada", 0, &usage, &error));
    assert_string_equal(usage, "[{\"user\":\"ada\",\"device\":\"cpu\",\"device_seconds\":2.5,\"requests\":5}]");
    free(usage);
}

static void a_reader_sees_one_moment_and_holds_up_no_commit(void **state) {
    (void)state;
    hx_job_record record = add_job(NULL);
    hx_job_record seen;
    hx_store *reader = NULL;
    for (int64_t samples = 0; samples < 2; samples++) {
        ASSERT_OK(hx_store_borrow_reader(store, &reader, &error));
        ASSERT_OK(hx_store_read_job(reader, record.id, &seen, &error));
        ASSERT_OK(commit_next(&record, 2));
        ASSERT_OK(hx_store_read_job(reader, record.id, &seen, &error));
        assert_int_equal(seen.samples, samples);
        hx_store_return_reader(store, reader);
    }
}

static void each_warning_is_kept_once_and_in_order(void **state) {
    (void)state;
    hx_job_record record = add_job(NULL);
    char *sentences[] = {"b", "a", "b"};
    const hx_run_output output = {.warnings = {3, sentences}};
    hx_warnings found = {0};
    ASSERT_OK(hx_store_commit_output(store, &record, &output, &error));
    ASSERT_OK(hx_store_commit_output(store, &record, &output, &error));
    ASSERT_OK(hx_store_read_warnings(store, record.id, &found, &error));
    assert_int_equal(found.count, 2);
    assert_string_equal(found.sentences[0], "b");
    assert_string_equal(found.sentences[1], "a");
    hx_warnings_close(&found);
}

static int count_instruction(void *count) {
    ++*(int64_t *)count;
    return 0;
}

/* The instructions of SQLite's machine for what a submit asks of the store. */
static int64_t cost_of_submitting(void) {
    int64_t instructions = 0;
    hx_job_record record;
    hx_holdings holdings;
    sqlite3_progress_handler(store->connection, 1, count_instruction, &instructions);
    assert_int_equal(hx_store_find_job(store, "ada'; --", "new", &record, &error), HX_NOT_FOUND);
    ASSERT_OK(hx_store_holdings(store, "ada'; --", &holdings, &error));
    add_job(&(hx_stored_input){"system", "hash", "xml", 3});
    sqlite3_progress_handler(store->connection, 0, NULL, NULL);
    return instructions;
}

static void submitting_costs_no_more_among_many_jobs(void **state) {
    (void)state;
    execute("PRAGMA synchronous = OFF");
    cost_of_submitting();
    const int64_t among_few = cost_of_submitting();
    for (int i = 0; i < 500; i++)
        cost_of_submitting();
    assert_in_range(cost_of_submitting(), 1, among_few + 100);
}

static void expect_holdings(const char *owner, int64_t jobs, int64_t bytes) {
    hx_holdings holdings;
    ASSERT_OK(hx_store_holdings(store, owner, &holdings, &error));
    assert_int_equal(holdings.jobs, jobs);
    assert_int_equal((int64_t)holdings.disk_bytes, bytes);
}

static void holdings_follow_a_jobs_life(void **state) {
    (void)state;
    hx_job_record record = add_job(NULL);
    record.fixed_bytes = 1000;
    record.sample_bytes = 10;
    record.iterations = 7;
    ASSERT_OK(commit_next(&record, 2));
    expect_holdings(record.owner, 1, 1070);
    expect_holdings("ben", 0, 0);
    record.status = HX_JOB_CANCELLED;
    ASSERT_OK(hx_store_update_job(store, &record, &error));
    expect_holdings(record.owner, 0, 1010);
    ASSERT_OK(hx_store_delete_job(store, record.id, &error));
    expect_holdings(record.owner, 0, 0);
}

static void a_long_runs_rows_go_after_a_restart_too(void **state) {
    (void)state;
    const hx_job_record record = add_job(NULL);
    execute("WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 40000)"
            " INSERT INTO samples (job, sample) SELECT 1, i FROM n");
    ASSERT_OK(hx_store_delete_job(store, record.id, &error));
    assert_true(count_rows("SELECT count(*) FROM samples") > 0);
    ASSERT_OK(reopen());
    hx_store_tidy(store);
    assert_int_equal(count_rows("SELECT (SELECT count(*) FROM samples) + count(*) FROM deleted_jobs"), 0);
}

static void a_newer_database_is_refused(void **state) {
    (void)state;
    execute("PRAGMA user_version = 1000");
    assert_int_equal(reopen(), HX_STORAGE_FAILED);
    assert_non_null(strstr(error.message, "version 1000"));
}

static void another_programs_database_is_refused(void **state) {
    (void)state;
    execute("PRAGMA application_id = 0");
    assert_int_equal(reopen(), HX_STORAGE_FAILED);
    assert_non_null(strstr(error.message, "another program"));
}

#define STORE_TEST(test) cmocka_unit_test_setup_teardown(test, open_store, remove_store)

int main(void) {
    const struct CMUnitTest tests[] = {
        STORE_TEST(a_record_survives_reopening),
        STORE_TEST(inputs_span_parts_and_are_shared),
        STORE_TEST(damage_winds_a_job_back),
        STORE_TEST(a_full_disk_stores_none_of_an_output),
        STORE_TEST(the_log_is_trimmed_but_usage_is_kept),
        STORE_TEST(a_reader_sees_one_moment_and_holds_up_no_commit),
        STORE_TEST(each_warning_is_kept_once_and_in_order),
        STORE_TEST(submitting_costs_no_more_among_many_jobs),
        STORE_TEST(holdings_follow_a_jobs_life),
        STORE_TEST(a_long_runs_rows_go_after_a_restart_too),
        STORE_TEST(a_newer_database_is_refused),
        STORE_TEST(another_programs_database_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
