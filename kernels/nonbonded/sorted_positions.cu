/* Writes every atom's sorted position (sorted_positions.cuh), with a thread for each slot. */
#include "nonbonded/sorted_positions.cuh"

HX_KERNEL(HX_ATOM_THREADS) write_sorted_positions(HX_ARGUMENT(hx_launch) launch) {
    write_sorted_slot(launch, thread_in_replica());
}
