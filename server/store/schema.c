/* The schema, as the list of migrations that build it. A released migration never changes: add another. */
#include "store/database.h"

enum { APPLICATION_ID = 0x48524558 }; /* "HREX" */

#define OF_A_JOB "job INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE"
#define NEW_COUNT(name) "ALTER TABLE jobs ADD COLUMN " #name " INTEGER NOT NULL DEFAULT 0;\n"
#define NEW_CHECKSUM(table) "ALTER TABLE " #table " ADD COLUMN checksum INTEGER;\n"

/* clang-format off */
#define IS_UNFINISHED(row) "(" #row ".status IN ('queued', 'running', 'paused'))"
#define DISK_BYTES(row) \
    "ifnull(" #row ".fixed_bytes + " #row ".sample_bytes * iif(" IS_UNFINISHED(row) ", " #row ".iterations, " \
    #row ".samples), 0)"
#define ADD_TO_HOLDINGS(sign, row) \
    "  INSERT INTO holdings VALUES (" #row ".owner, " #sign IS_UNFINISHED(row) ", " #sign DISK_BYTES(row) ")\n" \
    "  ON CONFLICT (owner) DO UPDATE SET unfinished_jobs = unfinished_jobs + excluded.unfinished_jobs,\n" \
    "  disk_bytes = disk_bytes + excluded.disk_bytes;\n"

/* Schema 2 had a column of `jobs` for each counter. Users' queries may name those, so a trigger keeps them filled. */
#define COUNTERS_OF_SCHEMA_2(each) \
    each(local_moves) each(local_free_atoms) each(water_chains) each(water_inside) each(water_proposed) \
    each(water_passed) each(water_accepted)
#define COPY_TO_COUNTERS(column) "INSERT INTO counters SELECT id, '" #column "', " #column " FROM jobs WHERE " #column " != 0;\n"
#define COPY_TO_COLUMN(column) "  UPDATE jobs SET " #column " = new.value WHERE id = new.job AND new.name = '" #column "';\n"

static const char *const migrations[] = {
    "CREATE TABLE jobs (\n"
    "  id INTEGER PRIMARY KEY AUTOINCREMENT, owner TEXT NOT NULL, name TEXT, key TEXT, fingerprint TEXT,\n"
    "  status TEXT NOT NULL, error_code TEXT, error_message TEXT, submitted REAL, started REAL, finished REAL,\n"
    "  system TEXT, atoms INTEGER, periodic INTEGER, degrees_of_freedom INTEGER, replicas INTEGER,\n"
    "  state_count INTEGER, wanted_device TEXT, precision TEXT, device TEXT, model TEXT,\n"
    "  timestep REAL, friction REAL, constraint_tolerance REAL, minimize_tolerance REAL, seed INTEGER,\n"
    "  minimize_evaluations INTEGER, steps_per_iteration INTEGER, equilibration_iterations INTEGER,\n"
    "  iterations INTEGER, frame_interval INTEGER, max_retries INTEGER, frame_atoms INTEGER,\n"
    "  until_error REAL, least_iterations INTEGER, stage_iterations INTEGER,\n"
    "  phase TEXT, steps INTEGER, samples INTEGER, frames INTEGER, retries INTEGER, digest TEXT,\n"
    "  preparation_seconds REAL, minimization_seconds REAL, equilibration_seconds REAL, sampling_seconds REAL,\n"
    "  exchange_seconds REAL, storage_seconds REAL, device_seconds REAL, replica_bytes INTEGER, fixed_bytes INTEGER,\n"
    "  sample_bytes INTEGER, suspect_until INTEGER, strikes INTEGER, UNIQUE (owner, key));\n"
    "CREATE TABLE ladders (" OF_A_JOB " PRIMARY KEY, states TEXT NOT NULL);\n"
    "CREATE TABLE blobs (name TEXT NOT NULL, part INTEGER NOT NULL, data BLOB NOT NULL, PRIMARY KEY (name, part));\n"
    "CREATE TABLE inputs (" OF_A_JOB ",\n"
    "  name TEXT NOT NULL, blob TEXT NOT NULL, size INTEGER NOT NULL, PRIMARY KEY (job, name));\n"
    "CREATE INDEX inputs_by_blob ON inputs (blob);\n"
    "CREATE TABLE samples (" OF_A_JOB ",\n"
    "  sample INTEGER NOT NULL, reduced_energies BLOB, states BLOB, potential_energies BLOB, kinetic_energies BLOB,\n"
    "  volumes BLOB, swaps_proposed BLOB, swaps_accepted BLOB, PRIMARY KEY (job, sample));\n"
    "CREATE TABLE frames (" OF_A_JOB ",\n"
    "  track INTEGER NOT NULL, frame INTEGER NOT NULL, sample INTEGER, box BLOB, positions BLOB,\n"
    "  PRIMARY KEY (job, track, frame));\n"
    "CREATE TABLE retries (" OF_A_JOB ",\n"
    "  number INTEGER NOT NULL, replica INTEGER, state INTEGER, code TEXT, step INTEGER, atom INTEGER,\n"
    "  PRIMARY KEY (job, number));\n"
    "CREATE TABLE checkpoints (" OF_A_JOB ",\n"
    "  number INTEGER NOT NULL, steps INTEGER, samples INTEGER, frames INTEGER, retries INTEGER,\n"
    "  portable_size INTEGER, portable_checksum INTEGER, engine_size INTEGER, engine_checksum INTEGER,\n"
    "  PRIMARY KEY (job, number));\n"
    "CREATE TABLE estimates (" OF_A_JOB " PRIMARY KEY, samples INTEGER, estimate TEXT);\n"
    "CREATE TABLE requests (\n"
    "  id INTEGER PRIMARY KEY, owner TEXT, op TEXT, system TEXT, replicas INTEGER, device TEXT, outcome TEXT,\n"
    "  received REAL, seconds REAL, device_seconds REAL);\n"
    "CREATE TABLE usage (\n"
    "  user TEXT NOT NULL, day TEXT NOT NULL, device TEXT NOT NULL, device_seconds REAL, requests INTEGER,\n"
    "  PRIMARY KEY (user, day, device));\n",

    /* Jobs may also have options now, which an older hrexd would run without. */
    NEW_COUNT(profiled_steps) COUNTERS_OF_SCHEMA_2(NEW_COUNT)
    "CREATE TABLE step_timings (" OF_A_JOB ",\n"
    "  phase TEXT NOT NULL, microseconds REAL, PRIMARY KEY (job, phase));\n"
    "UPDATE estimates SET estimate = json_set(estimate, '$.estimator', iif(samples > 0, 'mbar', NULL))\n"
    "  WHERE json_valid(estimate);\n",

    /* Rows that exist get no checksum: adding one would rewrite the whole file, and vouch for what nobody checked. */
    NEW_CHECKSUM(jobs) NEW_CHECKSUM(samples) NEW_CHECKSUM(frames) NEW_CHECKSUM(checkpoints)
    "ALTER TABLE estimates ADD COLUMN overlap BLOB;\n" NEW_CHECKSUM(estimates)
    "CREATE TABLE warnings (" OF_A_JOB ", warning TEXT NOT NULL, PRIMARY KEY (job, warning));\n"
    "ALTER TABLE jobs ADD COLUMN identity TEXT;\n"
    "CREATE TABLE deleted_jobs (job INTEGER NOT NULL);\n"
    "CREATE TABLE series (" OF_A_JOB ",\n"
    "  sample INTEGER NOT NULL, name TEXT NOT NULL, data BLOB, checksum INTEGER, PRIMARY KEY (job, sample, name));\n"
    "CREATE TABLE findings (" OF_A_JOB ", name TEXT NOT NULL, data BLOB, checksum INTEGER, PRIMARY KEY (job, name));\n"
    "CREATE TABLE counters (" OF_A_JOB ", name TEXT NOT NULL, value INTEGER NOT NULL, PRIMARY KEY (job, name));\n"
    COUNTERS_OF_SCHEMA_2(COPY_TO_COUNTERS)
    "CREATE TRIGGER counter_added AFTER INSERT ON counters BEGIN\n" COUNTERS_OF_SCHEMA_2(COPY_TO_COLUMN) "END;\n"
    NEW_COUNT(hidden_replicas) "ALTER TABLE jobs ADD COLUMN scouting_seconds REAL NOT NULL DEFAULT 0;\n"
    "CREATE INDEX jobs_by_owner ON jobs (owner, id);\n"
    "CREATE TABLE holdings (owner TEXT PRIMARY KEY, unfinished_jobs INTEGER NOT NULL, disk_bytes INTEGER NOT NULL);\n"
    "INSERT INTO holdings SELECT owner, sum(" IS_UNFINISHED(jobs) "), total(" DISK_BYTES(jobs) ")\n"
    "  FROM jobs GROUP BY owner;\n"
    "CREATE TRIGGER job_added AFTER INSERT ON jobs BEGIN\n" ADD_TO_HOLDINGS(+, new) "END;\n"
    "CREATE TRIGGER job_deleted AFTER DELETE ON jobs BEGIN\n" ADD_TO_HOLDINGS(-, old) "END;\n"
    "CREATE TRIGGER job_changed AFTER UPDATE ON jobs WHEN old.owner != new.owner OR old.status != new.status\n"
    "  OR " DISK_BYTES(old) " != " DISK_BYTES(new) " BEGIN\n"
    ADD_TO_HOLDINGS(-, old) ADD_TO_HOLDINGS(+, new) "END;\n",
};
/* clang-format on */

void hx_schema_update(hx_store *store) {
    const int newest = sizeof migrations / sizeof *migrations;
    const int version = (int)hx_sql_number(store, "PRAGMA user_version");
    const bool is_empty = hx_sql_number(store, "SELECT count(*) FROM sqlite_master") == 0;
    if (version < 0 || (!is_empty && hx_sql_number(store, "PRAGMA application_id") != APPLICATION_ID))
        hx_sql_fail(store, HX_STORAGE_FAILED, "this is another program's database");
    if (version > newest)
        hx_sql_fail(store, HX_STORAGE_FAILED,
                    "its schema has version %d, and this hrexd knows only %d: use a newer one", version, newest);
    if (!hx_sql_ok(store) || version == newest)
        return;
    for (int next = version; next < newest; next++)
        hx_sql_script(store, migrations[next]);
    char stamp[96];
    snprintf(stamp, sizeof stamp, "PRAGMA application_id = %d; PRAGMA user_version = %d", APPLICATION_ID, newest);
    hx_sql_script(store, stamp);
}
