#include "engine/cuda/forces/pme/mesh_layout.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum {
    WARP = 32,
    MAX_LONG_RADIX = 169, /* past this, the table in mesh_long_columns.cuh is slow to compile */
    BANK_PADDING = 15,    /* at most, on each row of an exchange in mesh_columns.cuh */
    BOX_BYTES = 64,       /* of static shared memory, beside a tile's exchanges */
    ALIGNMENT = 256,
};

/* The larger of the two factors that are closest. */
static int larger_factor(int size) {
    int factor = 1;
    while (factor * factor < size || size % factor != 0)
        factor++;
    return factor;
}

static bool has_butterflies(int radix) {
    return radix <= HX_MESH_MAX_RADIX || (radix <= MAX_LONG_RADIX && radix % 2 == 1);
}

/* That can share the transform of one line. */
static int threads_for_a_line(const hx_mesh_layout *layout, int axis) {
    const int radix = layout->first_radix[axis];
    return radix <= HX_MESH_MAX_RADIX ? radix
                                      : howmany(radix + 1, 2 * HX_MESH_LONG_COUPLES) * (layout->size[axis] / radix);
}

static int y_lines(const hx_mesh_layout *layout) {
    return (layout->size[2] + 1) / 2;
}

static int z_lines(const hx_mesh_layout *layout) {
    return layout->size[1] / 2 + 1;
}

static size_t exchange_size(const hx_mesh_layout *layout, int axis, int lines) {
    const int radix = layout->first_radix[axis];
    return (size_t)layout->size[axis] * lines + (radix <= HX_MESH_MAX_RADIX ? BANK_PADDING * radix : 0);
}

hx_mesh_shape hx_mesh_layout_shape(const hx_mesh_layout *layout) {
    const int32_t *size = layout->size;
    const size_t real_bytes = layout->single ? sizeof(float) : sizeof(double), complex_bytes = 2 * real_bytes;
    hx_mesh_shape shape = {.grid_bytes = real_bytes * size[0] * size[1] * size[2]};
    if (layout->fused) {
        const size_t exchange =
            MAX(exchange_size(layout, 1, y_lines(layout)), exchange_size(layout, 2, z_lines(layout)));
        shape.columns = size[2] * z_lines(layout);
        shape.pitch = roundup(shape.columns, 16);
        shape.tile_threads =
            roundup(MIN(threads_for_a_line(layout, 0), HX_MESH_MAX_RADIX) * layout->tile_columns, WARP);
        shape.plane_shared_bytes = (exchange + 2 * z_lines(layout) * (y_lines(layout) | 1)) * complex_bytes;
        shape.tile_shared_bytes = 2 * exchange_size(layout, 0, layout->tile_columns) * complex_bytes;
    } else {
        shape.columns = shape.pitch = size[1] * (size[2] / 2 + 1);
    }
    shape.reals_at = roundup(complex_bytes * size[0] * shape.pitch, ALIGNMENT);
    shape.work_at = shape.reals_at + (layout->fused ? 0 : roundup(shape.grid_bytes, ALIGNMENT));
    return shape;
}

/* On an H100, half as many threads for a plane cost 9% to 25% more time; the width of a tile, from 8 to 32, and the
 * order of the radices made little difference. */
hx_mesh_layout hx_mesh_layout_choose(const hx_mesh_options *options, size_t shared_bytes_limit) {
    hx_mesh_layout layout = {.prolate = options->prolate,
                             .is_dispersion = options->is_dispersion,
                             .single = options->precision == HX_PRECISION_MIXED,
                             .fused = true,
                             .tile_columns = 16};
    for (int axis = 0; axis < 3; axis++) {
        layout.size[axis] = options->size[axis];
        layout.wave_limits[axis] = options->wave_limits[axis] ? options->wave_limits[axis] : options->size[axis];
        layout.first_radix[axis] = larger_factor(options->size[axis]);
        layout.fused &= has_butterflies(layout.first_radix[axis]);
    }
    const int butterflies =
        MAX(threads_for_a_line(&layout, 1) * y_lines(&layout), threads_for_a_line(&layout, 2) * z_lines(&layout));
    const bool many_registers = !layout.single || MAX(layout.first_radix[1], layout.first_radix[2]) > 16;
    layout.plane_threads = MIN(roundup(butterflies, WARP), many_registers ? 256 : 512);
    const hx_mesh_shape shape = hx_mesh_layout_shape(&layout);
    layout.fused &= MAX(shape.plane_shared_bytes, shape.tile_shared_bytes + BOX_BYTES) <= shared_bytes_limit;
    return layout;
}

hx_compilation hx_mesh_layout_compilation(const hx_mesh_layout *layout, int sm, char source[HX_MESH_SOURCE_BYTES]) {
    /* The influence function's tail may as well be zero, and its exponential is then one instruction. */
    static const char *const options[] = {"-ftz=true", NULL};
    const hx_mesh_shape shape = hx_mesh_layout_shape(layout);
    const int32_t *size = layout->size, *limits = layout->wave_limits;
    const int *first = layout->first_radix;
    source[0] = 0;
    FILE *out = fmemopen(source, HX_MESH_SOURCE_BYTES, "w");
    if (out && layout->prolate)
        hx_prolate_print_for_mesh(layout->prolate, out);
    if (out && layout->is_dispersion)
        fputs("#define HX_DISPERSION\n", out);
    if (out)
        fclose(out);
    snprintf(source + strlen(source), HX_MESH_SOURCE_BYTES - strlen(source),
             "%sconstexpr int NX = %d, NY = %d, NZ = %d;\n"
             "constexpr int X_WAVES = %d, Y_WAVES = %d, Z_WAVES = %d;\n"
             "constexpr int MESH_FUSED = %d, MESH_PITCH = %d;\n"
             "constexpr unsigned long MESH_REALS_AT = %zu;\n"
             "constexpr int X_FIRST = %d, Y_FIRST = %d, Z_FIRST = %d;\n"
             "constexpr int X_SECOND = NX / X_FIRST, Y_SECOND = NY / Y_FIRST, Z_SECOND = NZ / Z_FIRST;\n"
             "constexpr int PLANE_THREADS = %d, PLANE_SHARED_BYTES = %zu;\n"
             "constexpr int TILE_THREADS = %d, TILE_COLUMNS = %d, TILE_SHARED_BYTES = %zu;\n"
             "#include \"%s\"\n",
             layout->single ? "#define HX_SINGLE\n" : "", size[0], size[1], size[2], limits[0], limits[1], limits[2],
             layout->fused, shape.pitch, shape.reals_at, first[0], first[1], first[2], layout->plane_threads,
             shape.plane_shared_bytes, shape.tile_threads, layout->tile_columns, shape.tile_shared_bytes,
             layout->fused ? "pme/mesh_fused.cu" : "pme/mesh_cufft.cu");
    return (hx_compilation){.name = "mesh", .source = source, .sm = sm, .options = options};
}
