/* The file formats of --out. Errors are left in the stream. Boxes are three row vectors, in nm. */
#ifndef HX_CLI_FORMATS_H
#define HX_CLI_FORMATS_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define HX_SAMPLES_HEADER "time\treplica\tstate\tpotential_energy\tkinetic_energy\tvolume"

typedef struct {
    int32_t atom_count;
    int32_t frame_count;
    int64_t first_step;
    int64_t steps_between;
    double timestep; /* ps */
    bool periodic;
} hx_dcd;

/* CHARMM's flavour of DCD. */
void hx_dcd_write_header(FILE *stream, const hx_dcd *dcd);
void hx_dcd_write_frame(FILE *stream, const hx_dcd *dcd, const float *positions, const double *box);

typedef struct {
    size_t atom_count;
    const double *positions;
    const double *velocities;
    const double *box;
    int64_t step;
    double time;
    double temperature;
    double pressure;    /* NaN without a barostat */
    json_t *parameters; /* name: number */
} hx_saved_state;

/* What OpenMM's XmlSerializer reads as a State. */
void hx_state_xml_write(FILE *stream, const hx_saved_state *state);

/* Starts a NumPy file of doubles with this shape; they follow in C order. */
void hx_npy_write_header(FILE *stream, const size_t shape[3]);

/* Each is an hx_recogniser: whether a file starts as this release or an earlier one writes it. */
bool hx_dcd_is_ours(const char *start, size_t size);
bool hx_state_xml_is_ours(const char *start, size_t size);
bool hx_npy_is_ours(const char *start, size_t size);

#endif
