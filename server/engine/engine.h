/* The one interface to a device.
 *
 * A context is a System that is resident on a device at one precision. It holds states and replicas, from any job, and
 * a queue. Calls marked "queued" may return before the device has done the work: they have read their inputs, and they
 * write their outputs at some time before a later mark is reached, so outputs must stay valid until then. Work in one
 * context happens in order; different contexts overlap. One thread at a time uses a context.
 *
 * "Queued" does not promise that a call is quick. The CPU engine does all the work inside the call. The CUDA engine
 * waits for the card when it opens or closes a context and when it searches for neighbours, and any of its calls may
 * block in the driver to allocate memory, build a graph or launch into a full queue.
 *
 * Nothing that happens to a replica depends on the others in a call, on its id, on how its steps are split between
 * calls, or on the queries in between. Arrays of vectors are [atom_count][3], in the System's order. Callers pass valid
 * ids, finite numbers and checked boxes, and name a replica once in a call that changes it. */
#ifndef HX_ENGINE_ENGINE_H
#define HX_ENGINE_ENGINE_H

#include "model/state.h"

#include <stdint.h>

typedef struct hx_device hx_device;
typedef struct hx_context hx_context;
typedef int32_t hx_state_id;
typedef int32_t hx_replica_id;

typedef enum { HX_PRECISION_MIXED, HX_PRECISION_DOUBLE } hx_precision;

/* ---- Devices ---- */

typedef struct {
    const char *cache_directory; /* for compiled kernels; NULL: none */
    int threads;                 /* of the CPU engine; 0: one for each core */
} hx_device_options;

typedef struct {
    char name[16];  /* "cpu" or "cuda:N" */
    char model[96]; /* such as "NVIDIA H100 80GB HBM3" */
    hx_precision default_precision;
    uint64_t memory_bytes;
} hx_device_info;

/* How many GPUs this host offers: 0 without a driver or a card. A driver that is there and fails is an error. */
hx_status hx_gpu_count(int *count, hx_error *error);

/* In hex digits, for an ordinal below the count. Unlike the ordinal, it names the same GPU in every process. */
enum { HX_GPU_UUID_BYTES = 33 };
bool hx_gpu_uuid(int ordinal, char text[HX_GPU_UUID_BYTES]);

/* `name` is "cpu", "cuda", "cuda:N", or "auto" for the first GPU if there is one. */
hx_status hx_device_open(const char *name, const hx_device_options *options, hx_device **device, hx_error *error);
void hx_device_close(hx_device *device);
const hx_device_info *hx_device_describe(const hx_device *device);

/* The memory that this process's contexts can have between them: on a GPU, what other programs leave just now. */
uint64_t hx_device_available_bytes(const hx_device *device);

/* ---- Contexts ---- */

/* The engine chooses; tests and benchmarks may insist. */
typedef enum { HX_STEP_FASTEST, HX_STEP_PLAIN_LAUNCHES, HX_STEP_GRAPHS, HX_STEP_SINGLE_LAUNCH } hx_step_path;

typedef struct {
    hx_precision precision;
    hx_step_path path;
} hx_context_options;

typedef struct {
    uint64_t fixed_bytes;   /* device memory that the context takes when empty */
    uint64_t replica_bytes; /* and for each replica */
    uint64_t state_bytes;   /* and for each state */
    uint64_t bytes_in_use;
    size_t snapshot_bytes;
    char snapshot_tag[160]; /* a snapshot restores only where this is equal: it names the build, card and precision */
    int32_t step_quantum;   /* steps go fastest when calls start and end at multiples of this step count */
} hx_context_info;

/* May take seconds to compile kernels, so any thread may call it while the device works. The System must outlive the
 * context. */
hx_status hx_context_open(hx_device *device, const hx_system *system, const hx_context_options *options,
                          hx_context **context, hx_error *error);
void hx_context_close(hx_context *context);
hx_context_info hx_context_describe(const hx_context *context);

/* The methods whose kernels are compiled only for those who use them. Each has a header of its own beside this one. */
typedef enum {
    HX_METHOD_DERIVATIVES,
    HX_METHOD_LOCAL_MD,
    HX_METHOD_WATER_EXCHANGE,
    HX_METHOD_FLIPS,
    HX_METHOD_NEIGHBOURS,
    HX_METHOD_SWITCHING,
    HX_METHOD_VELOCITY_FORCES, /* ready from the start, in a System that has one */
    HX_METHODS,
} hx_method;

/* Makes a method ready, which its first call would otherwise do. That may take seconds, so any thread may call this
 * while the context works. */
hx_status hx_context_prepare(hx_context *context, hx_method method, hx_error *error);

/* A mark is reached when all that was queued before it is done and its outputs are written. */
typedef uint64_t hx_mark;
hx_status hx_context_mark(hx_context *context, hx_mark *mark, hx_error *error);
hx_status hx_context_poll(hx_context *context, hx_mark mark, bool *reached, hx_error *error);
hx_status hx_context_wait(hx_context *context, hx_mark mark, hx_error *error);

/* Marks and waits. */
hx_status hx_context_finish(hx_context *context, hx_error *error);

/* ---- States ---- */

/* The state must outlive its id and the outputs of queued calls that name it, and the id every replica that is in it.
 * Removing a state or a replica does not wait for queued work, which still runs and writes its outputs. */
hx_status hx_context_add_state(hx_context *context, const hx_state *state, hx_state_id *id, hx_error *error);
void hx_context_remove_state(hx_context *context, hx_state_id id);

/* ---- Replicas ---- */

typedef struct {
    double timestep; /* ps */
    double friction; /* 1/ps; 0 conserves energy */
    double constraint_tolerance;
    /* Noise is a function of these three, the step count and the atom. */
    uint64_t seed;
    uint32_t stream; /* the replica's number within its job */
    uint32_t retry;  /* below 2^16 */
} hx_dynamics;

/* The adaptive size of volume moves, for each axis; an isotropic barostat uses the first. All zero: start afresh. */
typedef struct {
    double volume_steps[3]; /* nm^3 */
    int32_t attempted[3];   /* since the size last changed */
    int32_t accepted[3];
} hx_barostat_tuning;

/* The portable part of a replica. */
typedef struct {
    double *positions;  /* never wrapped into the box */
    double *velocities; /* half a step behind the positions, as in OpenMM's LangevinMiddleIntegrator */
    hx_box box;
    int64_t step;
    hx_barostat_tuning barostat;
} hx_replica_data;

/* A replica that faults stops for good, until it is written or restored; the others go on. */
typedef struct {
    hx_status fault; /* HX_OK, HX_BLOWN_UP, HX_BOX_TOO_SMALL or HX_CONSTRAINTS_FAILED */
    int32_t atom;    /* the most energetic that flies over 0.5 nm a step; else the lowest at fault then, or -1 */
    int64_t step;    /* the step count, which stays where the fault came */
    double kinetic_energy;
    double volume; /* 0 if the System is not periodic */
} hx_replica_report;

/* A new replica must be written or restored before any other use. */
hx_status hx_context_add_replica(hx_context *context, hx_state_id state, const hx_dynamics *dynamics, hx_replica_id *id,
                                 hx_error *error);
void hx_context_remove_replica(hx_context *context, hx_replica_id id);

/* Queued. */
hx_status hx_context_set_dynamics(hx_context *context, hx_replica_id id, const hx_dynamics *dynamics, hx_error *error);

/* Queued. NULL velocities are written as zeros; NULL arrays are not read. */
hx_status hx_context_write(hx_context *context, hx_replica_id id, const hx_replica_data *data, hx_error *error);
hx_status hx_context_read(hx_context *context, hx_replica_id id, hx_replica_data *data, hx_error *error);

/* Queued. A snapshot (snapshot_bytes long) is all that `read` gives, a minimisation in progress, and whatever else it
 * takes to go on with the same bits in any context with the same System and tag. It leaves out state and dynamics. */
hx_status hx_context_save(hx_context *context, hx_replica_id id, void *snapshot, hx_error *error);
hx_status hx_context_restore(hx_context *context, hx_replica_id id, const void *snapshot, hx_error *error);

/* Queued. Moves each replica to a state, scaling its velocities by sqrt(new temperature / old). */
hx_status hx_context_assign(hx_context *context, const hx_replica_id *replicas, const hx_state_id *states,
                            int32_t count, hx_error *error);

/* Queued. Brings positions onto the constraints, and takes from the velocities what the constraints forbid. */
hx_status hx_context_constrain(hx_context *context, const hx_replica_id *replicas, int32_t count, hx_error *error);

/* Queued. */
hx_status hx_context_report(hx_context *context, const hx_replica_id *replicas, int32_t count,
                            hx_replica_report *reports, hx_error *error);

/* ---- Dynamics ---- */

/* What the integrator used in a replica's last step: the frame (after any volume move) and its forces. */
typedef struct {
    double *positions;
    double *forces;
    hx_box box;
} hx_step_probe;

/* Queued. Advances each replica by LangevinMiddle steps. The step that starts at count s first tries a volume move, if
 * s is a positive multiple of the barostat's frequency, and removes the total momentum, if s is a multiple of that
 * frequency. `probes` is NULL, or has one entry for each replica. A System with a velocity force takes the steps of
 * model/forces/velocity_force.h instead. */
hx_status hx_context_step(hx_context *context, const hx_replica_id *replicas, int32_t count, int32_t steps,
                          hx_step_probe *probes, hx_error *error);

typedef enum {
    HX_PHASE_SORT,
    HX_PHASE_PLACE,
    HX_PHASE_PAIRS,
    HX_PHASE_SPREAD,
    HX_PHASE_MESH,
    HX_PHASE_GATHER,
    HX_PHASE_TERMS,
    HX_PHASE_ROWS,
    HX_PHASE_INTEGRATE,
    HX_PHASE_BAROSTAT,
    HX_PHASE_SINGLE_LAUNCH,
    HX_PHASES,
} hx_phase;

/* Clients see these names, so one never changes. */
const char *hx_phase_name(hx_phase phase);

/* All for one step of one replica. */
typedef struct {
    double microseconds[HX_PHASES]; /* with the phases run one after another; ordinarily they overlap */
    double pairs_evaluated;         /* by the pair kernel, in the last frame */
    double pairs_inside;            /* those of them that interact */
    double list_builds;             /* of each cluster's outer list */
} hx_profile;

/* Queued. Does what hx_context_step does, to the same bits but more slowly, and says where the time went. `count` and
 * `steps` are positive. The CPU engine answers HX_UNSUPPORTED. */
hx_status hx_context_profile(hx_context *context, const hx_replica_id *replicas, int32_t count, int32_t steps,
                             hx_profile *profile, hx_error *error);

typedef struct {
    int32_t evaluations;
    bool done;        /* converged, out of evaluations, or faulted */
    double rms_force; /* over the components of moving atoms, without what the constraints bear; kJ/mol/nm */
} hx_minimize_progress;

/* Queued. Starts a minimisation (FIRE, at a fixed box, on the constraints), which ends at this rms force or after this
 * many evaluations. It uses the velocities as its own, and leaves them zero. */
hx_status hx_context_minimize_begin(hx_context *context, const hx_replica_id *replicas, int32_t count, double tolerance,
                                    int32_t max_evaluations, hx_error *error);

/* Queued. Goes on for up to `evaluations` more; a replica that is done stays as it is. */
hx_status hx_context_minimize(hx_context *context, const hx_replica_id *replicas, int32_t count, int32_t evaluations,
                              hx_minimize_progress *progress, hx_error *error);

/* ---- Queries. Energies are potential energies in kJ/mol; one that overflows or is not a number is +infinity. ---- */

typedef struct {
    hx_replica_id replica; /* whose frame */
    hx_state_id state;     /* any state, not just its own */
    double *energy;
    double *energy_by_force; /* [hx_system_outer_force_count], or NULL */
    double *forces;          /* or NULL; a component that overflows is NaN */
} hx_query;

/* Queued. */
hx_status hx_context_evaluate(hx_context *context, const hx_query *queries, int32_t count, hx_error *error);

/* Queued. Fills energies[replica_count][state_count], at the cost of one evaluation for each replica plus the part
 * that depends on the state. An entry's bits depend on its replica and its state alone. */
hx_status hx_context_energy_matrix(hx_context *context, const hx_replica_id *replicas, int32_t replica_count,
                                   const hx_state_id *states, int32_t state_count, double *energies, hx_error *error);

#endif
