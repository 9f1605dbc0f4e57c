/* A request. If it passes the table of requests, it goes over a socket to a daemon in this process that has just made
 * ladder 1, replicas 2 and 3, upload 4 and job 1 of a spring, and ladder 5 and replica 6 of a solute and a water. That
 * daemon must answer it once, stop cleanly, and leak nothing. */
#include "base/clock.h"
#include "base/log.h"
#include "fuzz.h"
#include "lifecycle.h"
#include "net/handlers.h"
#include "replicas/replica_set.h"

#include <sodium.h>
#include <string.h>
#include <unistd.h>

/* Work that takes longer is stopped, and must still be answered. */
static const double patience_seconds = 0.02;

static const char spring[] =
    "<System type='System' version='1'><PeriodicBoxVectors><A x='2' y='0' z='0'/><B x='0' y='2' z='0'/>"
    "<C x='0' y='0' z='2'/></PeriodicBoxVectors><Particles><Particle mass='1'/><Particle mass='1'/></Particles>"
    "<Constraints/><Forces><Force energy='k*r^2' type='CustomBondForce' usesPeriodic='1' version='3'>"
    "<PerBondParameters/><GlobalParameters><Parameter default='9' name='k'/></GlobalParameters>"
    "<EnergyParameterDerivatives/><Bonds><Bond p1='0' p2='1'/></Bonds></Force></Forces></System>";
static const double positions[2][3] = {{0, 0, 0}, {0.3, 0, 0}};

static const char solution[] =
    "<System type='System' version='1'><PeriodicBoxVectors><A x='2' y='0' z='0'/><B x='0' y='2' z='0'/>"
    "<C x='0' y='0' z='2'/></PeriodicBoxVectors><Particles><Particle mass='40'/><Particle mass='16'/>"
    "<Particle mass='1'/><Particle mass='1'/></Particles><Constraints><Constraint d='.1' p1='1' p2='2'/>"
    "<Constraint d='.1' p1='1' p2='3'/></Constraints><Forces><Force cutoff='.9' energy='q1*q2*r' method='2'"
    " name='pairs' switchingDistance='-1' type='CustomNonbondedForce' useLongRangeCorrection='0'"
    " useSwitchingFunction='0' version='3'><PerParticleParameters><Parameter name='q'/></PerParticleParameters>"
    "<GlobalParameters/><ComputedValues/><EnergyParameterDerivatives/><Particles><Particle param1='1'/>"
    "<Particle param1='-2'/><Particle param1='1'/><Particle param1='1'/></Particles><Exclusions/><Functions/>"
    "<InteractionGroups/></Force></Forces></System>";
static const double solution_positions[4][3] = {{0, 0, 0}, {0.3, 0, 0}, {0.4, 0, 0}, {0.3, 0.1, 0}};

typedef struct {
    const char *xml;
    hx_bytes positions;
} subject;

typedef struct {
    char folder[32];
    hx_config config;
    uv_loop_t loop;
    hx_service service;
    hx_server server;
    void *client;
} rig;

static void on_job_ended(void *context, int64_t job) {
    hx_watches_end(context, job);
}

static void open_rig(rig *r) {
    static const char *const limits[][2] = {
        {"replicas", "64"}, {"states", "64"}, {"upload_bytes", "1M"}, {"request_bytes", "1M"}, {"disk_bytes", "1T"}};
    char address[64];
    hx_error error;
    snprintf(r->folder, sizeof r->folder, "/tmp/hrexd-fuzz-XXXXXX");
    REQUIRE(mkdtemp(r->folder) && sodium_init() >= 0 && uv_loop_init(&r->loop) == 0);
    snprintf(address, sizeof address, "ipc://%s/socket", r->folder);
    hx_config_init(&r->config);
    r->config.is_private = true;
    r->config.threads = 1;
    for (size_t i = 0; i < sizeof limits / sizeof *limits; i++)
        REQUIRE(hx_config_set(&r->config, "limits", limits[i][0], limits[i][1], &error) == HX_OK);
    REQUIRE(hx_config_set(&r->config, "server", "data", r->folder, &error) == HX_OK);
    REQUIRE(hx_config_set(&r->config, "server", "listen", address, &error) == HX_OK);
    REQUIRE(hx_config_set(&r->config, "server", "device", "cpu", &error) == HX_OK);
    hx_config_fit_to_host(&r->config);
    REQUIRE(hx_service_open(&r->service, &r->config, &r->loop, &error) == HX_OK);
    REQUIRE(hx_server_open(&r->server, &r->service, &r->loop, &error) == HX_OK);
    r->service.listener.job_ended = on_job_ended;
    r->service.listener.context = &r->server;
    r->client = zmq_socket(r->server.context, ZMQ_DEALER);
    REQUIRE(r->client && zmq_connect(r->client, address) == 0);
}

static void wind_down(rig *r) {
    hx_service_wind_down(&r->service);
    hx_server_wind_down(&r->server);
}

static void turn(rig *r) {
    if (uv_run(&r->loop, UV_RUN_NOWAIT))
        usleep(20);
}

static void close_rig(rig *r) {
    char path[64];
    char spare = 0;
    wind_down(r);
    while (r->server.requests > 0 || !hx_service_drain(&r->service))
        turn(r);
    REQUIRE(zmq_recv(r->client, &spare, 1, ZMQ_DONTWAIT) < 0);
    const hx_limits nothing = {0};
    hx_user *user = LIST_FIRST(&r->service.users);
    hx_transfers_sweep(&r->server, true);
    user->used.connections = 0;
    REQUIRE(memcmp(&user->used, &nothing, sizeof nothing) == 0);
    zmq_close(r->client);
    hx_server_close(&r->server);
    hx_service_close(&r->service);
    uv_run(&r->loop, UV_RUN_NOWAIT);
    REQUIRE(uv_loop_close(&r->loop) == 0);
    hx_config_close(&r->config);
    snprintf(path, sizeof path, "%s/hrexd.db", r->folder);
    REQUIRE(unlink(path) == 0);
    snprintf(path, sizeof path, "%s/hrexd.db-reserve", r->folder);
    REQUIRE(unlink(path) == 0 && rmdir(r->folder) == 0);
}

/* Says whether the reply is a success. */
static bool ask(rig *r, const void *request, size_t size, bool is_patient) {
    REQUIRE(zmq_send(r->client, request, size, 0) >= 0);
    const double start = hx_now();
    zmq_msg_t frame;
    zmq_msg_init(&frame);
    while (zmq_msg_recv(&frame, r->client, ZMQ_DONTWAIT) < 0) {
        if (!is_patient && r->server.requests > 0 && hx_now() > start + patience_seconds)
            wind_down(r);
        turn(r);
    }
    hx_message reply;
    REQUIRE(!hx_message_decode(&reply, zmq_msg_data(&frame), zmq_msg_size(&frame), SIZE_MAX));
    const hx_value *code = hx_find(hx_find(&reply.root, "error"), "code");
    REQUIRE(hx_as_bool(hx_find(&reply.root, "ok"), !code) == !code && !hx_text_equals(code, "internal"));
    const bool succeeded = !code;
    hx_message_close(&reply);
    zmq_msg_close(&frame);
    return succeeded;
}

/* `fields` is JSON. */
static void set_up(rig *r, subject of, hx_op op, const char *fields) {
    char hash[HX_HASH_BYTES];
    hx_writer request;
    json_t *json = json_loads(fields, 0, NULL);
    hx_hash(of.xml, strlen(of.xml), hash);
    hx_request_begin(&request, op, 1);
    hx_put_json_members(&request, json);
    if (op == HX_OP_LOAD_SYSTEM || op == HX_OP_UPLOAD)
        hx_put_text(&request, op == HX_OP_UPLOAD ? "data" : "xml", of.xml);
    if (op == HX_OP_DEFINE_STATES || op == HX_OP_SUBMIT)
        hx_put_text(&request, "system", hash);
    if (op == HX_OP_CREATE_REPLICAS || op == HX_OP_SUBMIT)
        hx_put_bin(&request, "positions", of.positions.data, of.positions.size);
    REQUIRE(hx_writer_finish(&request) && ask(r, request.data, request.size, true));
    hx_writer_close(&request);
    json_decref(json);
}

/* The corpus names things by fixed ids. The next request takes one id as its own serial, before those that it gives. */
static void give_ids_from(rig *r, int64_t id) {
    r->service.next_id = id - 1;
}

static bool fits_the_table(const uint8_t *data, size_t size) {
    hx_request_fault fault;
    hx_message message;
    hx_op op = HX_OP_COUNT;
    const bool fits =
        !hx_message_decode(&message, data, size, HX_REQUEST_VALUES) && hx_request_check(&message.root, &op, &fault);
    hx_message_close(&message);
    return fits;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static rig r;
    const subject dry = {spring, {(const char *)positions, sizeof positions}};
    const subject wet = {solution, {(const char *)solution_positions, sizeof solution_positions}};
    if (!fits_the_table(data, size))
        return 0;
    hx_log_quietly();
    open_rig(&r);
    set_up(&r, dry, HX_OP_LOAD_SYSTEM, "{}");
    give_ids_from(&r, 1);
    set_up(&r, dry, HX_OP_DEFINE_STATES, "{\"table\": \"k\\n1\\n2\"}");
    give_ids_from(&r, 2);
    set_up(&r, dry, HX_OP_CREATE_REPLICAS, "{\"ladder\": 1, \"seed\": 1}");
    give_ids_from(&r, 4);
    set_up(&r, dry, HX_OP_UPLOAD, "{}");
    set_up(&r, dry, HX_OP_SUBMIT,
           "{\"table\": \"k\\n1\\n2\", \"time\": 0.006, \"exchange_every\": 0.002, \"seed\": 1, \"minimize\": false}");
    set_up(&r, dry, HX_OP_WATCH, "{\"job\": 1, \"timeout\": 60}");
    set_up(&r, wet, HX_OP_LOAD_SYSTEM, "{}");
    give_ids_from(&r, 5);
    set_up(&r, wet, HX_OP_DEFINE_STATES, "{}");
    give_ids_from(&r, 6);
    set_up(&r, wet, HX_OP_CREATE_REPLICAS, "{\"ladder\": 5, \"seed\": 1}");
    ask(&r, data, size, false);
    close_rig(&r);
    return 0;
}
