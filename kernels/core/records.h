/* What the host and the kernels both read: launch arguments, and the records that cross between them. These have one
 * layout in either precision. The host sees a device pointer as an integer. */
#ifndef HX_CORE_RECORDS_H
#define HX_CORE_RECORDS_H

#include "physics/real.h"

#ifdef __CUDACC__
#define HX_ON_DEVICE(type) type *
struct real4;
struct tagged3;
struct replica;
struct state;
struct accumulator;
#else
#define HX_ON_DEVICE(type) unsigned long long
#endif

enum {
    HX_CLUSTER = 8,         /* atoms that meet their neighbours together */
    HX_SUPERCLUSTER = 32,   /* clusters under one outer bounding box */
    HX_SORT_PERIOD = 25,    /* steps, or evaluations of the minimiser, between sorts */
    HX_MAX_BATCH_SIZE = 64, /* replicas in one launch */
    HX_LAUNCH_STATES = 64,  /* states in one launch */
    HX_MESH_PRODUCTS = 45,  /* integers for each replica's reciprocal energies */
    HX_CLUSTER_BITS = 19,   /* of a pair list entry, which bounds the number of atoms */
    HX_TERM_WINDOW = 64,    /* atoms whose forces a pack of terms sums in shared memory */
    HX_MOLECULE_LANES = 4,  /* that move a small molecule in a volume move */
    HX_MAY_BE_EXCLUDED = 1 << 30,
};

/* Threads in a block, by the kind of kernel. */
enum {
    HX_ATOM_THREADS = HX_CLUSTER * HX_SUPERCLUSTER,
    HX_GROUP_THREADS = 64,
    HX_TERM_THREADS = 128,
    HX_REPLICA_THREADS = 512,
};

/* The tables of one System, shared by all its replicas. */
typedef struct {
    HX_ON_DEVICE(const real) inverse_masses;
    HX_ON_DEVICE(const real4) particles; /* charge, size, strength, and whether any state gives it Lennard-Jones */
    HX_ON_DEVICE(const int32_t) alchemical_atoms; /* those whose NonbondedForce parameters depend on the state */
    HX_ON_DEVICE(const int32_t) alchemical_index; /* each atom's index among them, or -1 */
    HX_ON_DEVICE(const real) charge_basis;        /* [1 + globals that move charges][alchemical atom] */
    HX_ON_DEVICE(const int32_t) integers;         /* generated code knows where each force's share of these starts */
    HX_ON_DEVICE(const real) reals;
} hx_topology;

enum { HX_PHASE_CLOCKS = 16 };

typedef struct {
    uint64_t last;
    uint64_t nanoseconds[HX_PHASE_CLOCKS], stamps[HX_PHASE_CLOCKS];
} hx_phase_clocks;

/* Every kernel's first argument. blockIdx.y is the batch index: it picks the replica, and its share of the workspace.
 */
typedef struct {
    hx_topology topology;
    HX_ON_DEVICE(accumulator) accumulators; /* [replica][ACCUMULATORS]; zero between uses, like the next two */
    HX_ON_DEVICE(int64_t) mesh_energies;    /* [replica][HX_MESH_PRODUCTS] */
    HX_ON_DEVICE(void) mesh_charges;        /* [replica][grid] */
    HX_ON_DEVICE(real) mesh_potentials;
    HX_ON_DEVICE(real) mesh_boxes; /* [replica][HX_MESH_BOX_REALS] */
    HX_ON_DEVICE(hx_phase_clocks) phase_clocks;
    HX_ON_DEVICE(char) records; /* host memory that the kernel reads or writes: record_bytes for each replica */
    uint64_t record_bytes;
    int32_t step_offset; /* steps since the replicas' counts were last advanced */
    int32_t flags;
    HX_ON_DEVICE(replica) replicas[HX_MAX_BATCH_SIZE];
} hx_launch;

enum {
    HX_LAUNCH_WIDE_FORCES = 1 << 0, /* sum all forces in 64 bits: the geometry may be anything */
    HX_LAUNCH_MINIMIZING = 1 << 1,
    HX_LAUNCH_ALL_ON_GRID = 1 << 2, /* atoms without a charge too: it may be hidden for the energy matrix */
    HX_LAUNCH_NONE_ON_GRID = 1 << 3,
    HX_LAUNCH_PROFILED = 1 << 4,
    HX_LAUNCH_LOCAL = 1 << 5,   /* its steps are local MD's */
    HX_LAUNCH_PROLATE = 1 << 6, /* PME takes the prolate split */
    HX_LAUNCH_SHADOWS = 1 << 7, /* its replicas are an ATMForce's displaced frames: see forces/atm.cu */
};

typedef struct {
    int32_t count;
    HX_ON_DEVICE(const state) states[HX_LAUNCH_STATES];
} hx_state_list;

/* The states in which each replica wants its energy. With an empty list, it is the replica's own. */
typedef struct {
    hx_state_list list;
    uint64_t wanted[HX_MAX_BATCH_SIZE]; /* a bit for each of the list */
} hx_state_picks;

/* A state starts with this; its reals follow. */
typedef struct {
    double temperature;
    double pressure;
    double volume_coefficient; /* of 1 / V in the energy */
    double constant_energy;
    double net_charge;
    double padding[3];
} hx_state_header;

typedef struct {
    double timestep;
    double friction;
    double constraint_tolerance;
    uint64_t seed;
    uint32_t stream;
    uint32_t retry;
} hx_dynamics_record;

/* Two arrays of doubles, [atom][3], follow it: positions, and then velocities or forces. */
typedef struct {
    double box[3][3];
    int64_t step;
    double volume_steps[3];
    int32_t attempted[3];
    int32_t accepted[3];
} hx_frame_record;

/* A move of local MD. */
typedef struct {
    HX_ON_DEVICE(const int32_t) references;
    HX_ON_DEVICE(const int32_t) leaders; /* by atom */
    int32_t reference_count;
    double least_radius, most_radius, stiffness;
} hx_local_record;

/* Where a virtual site is, from the weighted sum of its parents. */
enum { HX_SITE_AT_ORIGIN, HX_SITE_OFF_PLANE, HX_SITE_IN_FRAME };

enum { HX_FAULT_NONE, HX_FAULT_BLOWN_UP, HX_FAULT_CONSTRAINTS, HX_FAULT_BOX };

typedef struct {
    int32_t fault;
    int32_t atom;
    int64_t step;
    double kinetic_energy;
    double volume;
    double rms_force;
    int32_t evaluations;
    int32_t minimized;
} hx_report_record;

typedef struct {
    double pairs_evaluated, pairs_inside, list_builds;
    hx_phase_clocks clocks;
} hx_profile_record;

/* Where the kernels have put things, since only they know the layout of a replica. */
typedef struct {
    uint64_t replica_bytes;
    uint64_t snapshot_start;
    uint64_t snapshot_bytes;
    uint64_t accumulator_bytes; /* for one replica */
} hx_size_record;

#endif
