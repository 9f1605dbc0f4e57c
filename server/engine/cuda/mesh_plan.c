#include "engine/cuda/mesh_plan.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum {
    WARP = 32,
    MAX_RADIX = 32,    /* a thread's registers hold no longer butterfly */
    BANK_PADDING = 15, /* at most, on each row of an exchange in mesh_columns.cuh */
    BOX_BYTES = 64,    /* of static shared memory, beside a tile's exchanges */
    ALIGNMENT = 256,
};

/* The larger of the two factors that are closest. */
static int larger_factor(int size) {
    int factor = 1;
    while (factor * factor < size || size % factor != 0)
        factor++;
    return factor;
}

static int y_lines(const hx_mesh_plan *plan) {
    return (plan->size[2] + 1) / 2;
}

static int z_lines(const hx_mesh_plan *plan) {
    return plan->size[1] / 2 + 1;
}

static size_t exchange_size(const hx_mesh_plan *plan, int axis, int lines) {
    return (size_t)plan->size[axis] * lines + BANK_PADDING * plan->first_radix[axis];
}

hx_mesh_shape hx_mesh_plan_shape(const hx_mesh_plan *plan) {
    const int32_t *size = plan->size;
    const size_t real_bytes = plan->single ? sizeof(float) : sizeof(double), complex_bytes = 2 * real_bytes;
    hx_mesh_shape shape = {.grid_bytes = real_bytes * size[0] * size[1] * size[2]};
    if (plan->fused) {
        const size_t exchange = MAX(exchange_size(plan, 1, y_lines(plan)), exchange_size(plan, 2, z_lines(plan)));
        shape.columns = size[2] * z_lines(plan);
        shape.pitch = roundup(shape.columns, 16);
        shape.tile_threads = roundup(plan->first_radix[0] * plan->tile_columns, WARP);
        shape.plane_shared_bytes = (exchange + 2 * z_lines(plan) * (y_lines(plan) | 1)) * complex_bytes;
        shape.tile_shared_bytes = 2 * exchange_size(plan, 0, plan->tile_columns) * complex_bytes;
    } else {
        shape.columns = shape.pitch = size[1] * (size[2] / 2 + 1);
    }
    shape.reals_at = roundup(complex_bytes * size[0] * shape.pitch, ALIGNMENT);
    shape.work_at = shape.reals_at + (plan->fused ? 0 : roundup(shape.grid_bytes, ALIGNMENT));
    return shape;
}

/* On an H100, half as many threads for a plane cost 9% to 25% more time; the width of a tile, from 8 to 32, and the
 * order of the radices made little difference. */
hx_mesh_plan hx_mesh_plan_choose(const hx_mesh_options *options, size_t shared_bytes_limit) {
    hx_mesh_plan plan = {.prolate = options->prolate,
                         .single = options->precision == HX_PRECISION_MIXED,
                         .fused = true,
                         .tile_columns = 16};
    for (int axis = 0; axis < 3; axis++) {
        plan.size[axis] = options->size[axis];
        plan.wave_limits[axis] = options->wave_limits[axis] ? options->wave_limits[axis] : options->size[axis];
        plan.first_radix[axis] = larger_factor(options->size[axis]);
        plan.fused &= plan.first_radix[axis] <= MAX_RADIX;
    }
    const int butterflies = MAX(plan.first_radix[1] * y_lines(&plan), plan.first_radix[2] * z_lines(&plan));
    const bool many_registers = !plan.single || MAX(plan.first_radix[1], plan.first_radix[2]) > 16;
    plan.plane_threads = MIN(roundup(butterflies, WARP), many_registers ? 256 : 512);
    const hx_mesh_shape shape = hx_mesh_plan_shape(&plan);
    plan.fused &= MAX(shape.plane_shared_bytes, shape.tile_shared_bytes + BOX_BYTES) <= shared_bytes_limit;
    return plan;
}

hx_compilation hx_mesh_plan_compilation(const hx_mesh_plan *plan, int sm, char source[HX_MESH_SOURCE_BYTES]) {
    /* The influence function's tail may as well be zero, and its exponential is then one instruction. */
    static const char *const options[] = {"-ftz=true", NULL};
    const hx_mesh_shape shape = hx_mesh_plan_shape(plan);
    const int32_t *size = plan->size, *limits = plan->wave_limits;
    const int *first = plan->first_radix;
    source[0] = 0;
    FILE *out = fmemopen(source, HX_MESH_SOURCE_BYTES, "w");
    if (out && plan->prolate)
        hx_prolate_print_for_mesh(plan->prolate, out);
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
             plan->single ? "#define HX_SINGLE\n" : "", size[0], size[1], size[2], limits[0], limits[1], limits[2],
             plan->fused, shape.pitch, shape.reals_at, first[0], first[1], first[2], plan->plane_threads,
             shape.plane_shared_bytes, shape.tile_threads, plan->tile_columns, shape.tile_shared_bytes,
             plan->fused ? "mesh_fused.cu" : "mesh_library.cu");
    return (hx_compilation){.name = "mesh", .source = source, .sm = sm, .options = options};
}
