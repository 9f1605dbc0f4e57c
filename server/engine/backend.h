/* What an engine implements. Each function has the contract of its namesake in engine.h. */
#ifndef HX_ENGINE_BACKEND_H
#define HX_ENGINE_BACKEND_H

#include "engine/engine.h"
#include "engine/flip.h"
#include "engine/frames.h"
#include "engine/local.h"
#include "engine/matrix.h"
#include "engine/neighbour_search.h"
#include "engine/switching.h"
#include "engine/water.h"

typedef struct {
    void (*close_device)(hx_device *);
    uint64_t (*available_bytes)(const hx_device *); /* or NULL */
    hx_status (*open)(hx_device *, const hx_system *, const hx_context_options *, hx_context **, hx_error *);
    void (*close)(hx_context *);
    hx_context_info (*describe)(const hx_context *);
    hx_status (*prepare)(hx_context *, hx_method, hx_error *); /* or NULL */
    hx_status (*mark)(hx_context *, hx_mark *, hx_error *);
    hx_status (*poll)(hx_context *, hx_mark, bool *, hx_error *);
    hx_status (*wait)(hx_context *, hx_mark, hx_error *);
    hx_status (*add_state)(hx_context *, const hx_state *, hx_state_id *, hx_error *);
    void (*remove_state)(hx_context *, hx_state_id);
    hx_status (*add_replica)(hx_context *, hx_state_id, const hx_dynamics *, hx_replica_id *, hx_error *);
    void (*remove_replica)(hx_context *, hx_replica_id);
    hx_status (*set_dynamics)(hx_context *, hx_replica_id, const hx_dynamics *, hx_error *);
    hx_status (*write)(hx_context *, hx_replica_id, const hx_replica_data *, hx_error *);
    hx_status (*read)(hx_context *, hx_replica_id, hx_replica_data *, hx_error *);
    hx_status (*save)(hx_context *, hx_replica_id, void *, hx_error *);
    hx_status (*restore)(hx_context *, hx_replica_id, const void *, hx_error *);
    hx_status (*assign)(hx_context *, const hx_replica_id *, const hx_state_id *, int32_t, hx_error *);
    hx_status (*constrain)(hx_context *, const hx_replica_id *, int32_t, hx_error *);
    hx_status (*report)(hx_context *, const hx_replica_id *, int32_t, hx_replica_report *, hx_error *);
    hx_status (*step)(hx_context *, const hx_replica_id *, int32_t, int32_t, hx_step_probe *, hx_error *);
    hx_status (*profile)(hx_context *, const hx_replica_id *, int32_t, int32_t, hx_profile *, hx_error *); /* or NULL */
    hx_status (*step_local)(hx_context *, const hx_replica_id *, int32_t, const hx_local_move *, int32_t *, hx_error *);
    hx_status (*exchange_water)(hx_context *, const hx_replica_id *, int32_t, const hx_water_chain *, const int32_t *,
                                hx_water_outcome *, hx_error *);
    hx_status (*flip)(hx_context *, const hx_replica_id *, int32_t, const hx_flip *, int32_t, int32_t *, hx_error *);
    hx_status (*set_schedule)(hx_context *, hx_replica_id, const hx_schedule *, hx_error *);
    hx_status (*read_work)(hx_context *, const hx_replica_id *, int32_t, double *, hx_error *);
    hx_status (*neighbours)(hx_context *, const hx_neighbour_search *, hx_neighbours *, hx_error *);
    hx_status (*minimize_begin)(hx_context *, const hx_replica_id *, int32_t, double, int32_t, hx_error *);
    hx_status (*minimize)(hx_context *, const hx_replica_id *, int32_t, int32_t, hx_minimize_progress *, hx_error *);
    hx_status (*evaluate)(hx_context *, const hx_query *, int32_t, hx_error *);
    hx_status (*evaluate_frames)(hx_context *, const hx_frames_call *, hx_error *);
    int32_t (*frames_at_once)(const hx_context *);
    void (*release_frames)(hx_context *); /* or NULL */
    hx_status (*energy_rows)(hx_context *, const hx_energy_row *, int32_t, hx_error *);
} hx_backend;

/* An engine's own device and context start with these. */
struct hx_device {
    const hx_backend *backend;
    hx_device_info info;
};

struct hx_context {
    const hx_backend *backend;
    const hx_system *system;
};

hx_status hx_cpu_open(const hx_device_options *options, hx_device **device, hx_error *error);
hx_status hx_cuda_open(int ordinal, const hx_device_options *options, hx_device **opened, hx_error *error);

#endif
