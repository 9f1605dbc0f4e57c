/* OrientationRestraintForce, RMSDForce and RGForce, a block for each force (structure.cuh). One launch makes the fit
 * and applies it, beside the pairs and the mesh. */
#include "forces/structure.cuh"

HX_KERNEL(STRUCTURE_THREADS, STRUCTURE_BLOCKS) structure_forces(HX_ARGUMENT(hx_launch) launch, int32_t for_energy) {
    __shared__ hx_structure_fit sm_fit;
    const hx_structure_record &record =
        ((const hx_structure_record *)(launch.topology.integers + STRUCTURE_RECORDS_AT))[blockIdx.x];
    const structure_group group = open_structure(launch, record);
    fit_structure(group, &sm_fit);
    if (!for_energy)
        push_structure(group, &sm_fit, 1, forces_of(own_replica(launch), launch));
    else if (threadIdx.x == 0)
        add_to_accumulator(own_accumulators(launch) + record.force, sm_fit.value);
}
