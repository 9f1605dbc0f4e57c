/* A replica's frame as the host sees it: an hx_frame_record, and two arrays of doubles after it. */
#ifndef HX_CORE_FRAME_CUH
#define HX_CORE_FRAME_CUH

#include "core/sums.cuh"

HX_FN double *frame_positions(hx_frame_record *record) {
    return (double *)(record + 1);
}

/* Velocities or forces. */
HX_FN double *frame_vectors(hx_frame_record *record) {
    return frame_positions(record) + 3 * (size_t)ATOMS;
}

/* Threads take consecutive numbers, and not atoms, so that writes over the bus are whole. */
template <typename Value> HX_FN void write_components(double *out, Value value_of) {
    HX_FOR_THREADS(index, 3 * ATOMS)
        out[index] = value_of(index / 3, index % 3);
}

HX_FN void write_box(hx_frame_record *record, const replica *self) {
    if (thread_in_replica() < 9)
        record->box[threadIdx.x / 3][threadIdx.x % 3] = self->box[threadIdx.x / 3][threadIdx.x % 3];
}

HX_FN void write_positions(hx_frame_record *record, const atom_arrays &atoms) {
    write_components(frame_positions(record), [&](int atom, int axis) {
        return (double)component(xyz(atoms.base[atom]), axis) + (double)component(xyz(atoms.drift[atom]), axis);
    });
}

/* Adds them to what `out` holds, if asked. */
HX_FN void write_forces(double *out, const atom_arrays &atoms, bool adds) {
    const bool wide_used = wide_forces_used(atoms.forces);
    write_components(out, [&](int atom, int axis) {
        const double force = component(read_force(atoms.forces, atoms.base[atom].tag, wide_used), axis);
        return adds ? out[3 * atom + axis] + force : force;
    });
}

#endif
