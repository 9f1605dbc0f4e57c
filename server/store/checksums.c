/* A row's checksum is the XXH3 of each value in turn, seeded with that of the values before it. This is a part of the
 * stored format. */
#include "store/database.h"

#include <string.h>
#include <xxhash.h>

static uint64_t add_value(uint64_t checksum, const hx_sql_value *value) {
    switch (value->type) {
    case SQLITE_INTEGER:
        return XXH3_64bits_withSeed(&value->integer, sizeof value->integer, checksum);
    case SQLITE_FLOAT:
        return XXH3_64bits_withSeed(&value->real, sizeof value->real, checksum);
    case SQLITE_TEXT:
        return XXH3_64bits_withSeed(value->data, strlen(value->data), checksum);
    default:
        return XXH3_64bits_withSeed(value->data, value->size, checksum);
    }
}

void hx_sql_insert_checked(hx_store *store, const char *sql, const hx_sql_value *values) {
    uint64_t checksum = 0;
    int count = 0;
    for (; values[count].type; count++)
        checksum = add_value(checksum, &values[count]);
    sqlite3_stmt *statement = hx_sql_select(store, sql, values);
    if (statement)
        hx_sql_check(store, sqlite3_bind_int64(statement, count + 1, (int64_t)checksum));
    hx_sql_next(store, statement);
}

static hx_sql_value column_value(sqlite3_stmt *row, int column) {
    switch (sqlite3_column_type(row, column)) {
    case SQLITE_INTEGER:
        return hx_sql_int(sqlite3_column_int64(row, column));
    case SQLITE_FLOAT:
        return hx_sql_real(sqlite3_column_double(row, column));
    default: {
        const void *data = sqlite3_column_blob(row, column);
        return hx_sql_blob(data, data ? (size_t)sqlite3_column_bytes(row, column) : 0);
    }
    }
}

int64_t hx_checksum_of_row(sqlite3_stmt *row) {
    uint64_t checksum = 0;
    for (int column = 0; column < sqlite3_column_count(row) - 1; column++) {
        const hx_sql_value value = column_value(row, column);
        checksum = add_value(checksum, &value);
    }
    return (int64_t)checksum;
}

bool hx_row_is_sound(sqlite3_stmt *row) {
    const int last = sqlite3_column_count(row) - 1;
    return sqlite3_column_type(row, last) == SQLITE_NULL || sqlite3_column_int64(row, last) == hx_checksum_of_row(row);
}
