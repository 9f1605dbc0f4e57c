#include "engine/cuda/integrators/verlet.h"

#include "base/text.h"
#include "engine/cuda/forces/evaluation.h"
#include "engine/cuda/tuning/tunable.h"
#include "model/forces/velocity_force.h"
#include "physics/cell_list.h"

#define VERLET_KERNELS(X) X(lay_out_cells) X(anchor_atoms) X(scan_cells) X(fill_cells) X(open_step) X(close_step)

typedef struct {
    CUmodule module;
#define MEMBER(name) hx_kernel name;
    VERLET_KERNELS(MEMBER)
} verlet_kernels;

/* In nm: farther than any two atoms get, and its square is still a float. */
static const double longest_cutoff = 1e15;

/* Room in an atom's list: twice what the default box would give it, which a dense patch may still pass. */
static int32_t listed_partners(const hx_system *system) {
    enum { LEAST = 32, WITHOUT_BOX = 64, MOST = 512 };
    const hx_velocity_force *force = system->velocity_force;
    if (!force->pair.formula)
        return 0;
    const double(*box)[3] = system->sizing_box.vectors;
    const double share = 4 * HX_PI / 3 * pow(force->cutoff, 3) / (box[0][0] * box[1][1] * box[2][2]);
    const double usual = force->periodic ? fmin(LEAST + 2 * share * system->atom_count, MOST) : WITHOUT_BOX;
    return hx_most(0, hx_least(hx_tunable("LISTED_PARTNERS", (int32_t)usual), system->atom_count));
}

/* An upper bound, which the kernels check as they are compiled. */
size_t hx_verlet_scratch_bytes(const hx_layout *layout) {
    enum { VECTORS = 5, INTEGERS = 6, FIXED_BYTES = 4096 };
    const size_t vector = 4 * (layout->precision == HX_PRECISION_MIXED ? sizeof(float) : sizeof(double));
    const size_t for_each_atom =
        VECTORS * vector + (INTEGERS + hx_most(listed_partners(layout->system), 1)) * sizeof(int32_t);
    return FIXED_BYTES + for_each_atom * hx_most(layout->system->atom_count, HX_LEAST_BUCKETS);
}

static void print_term(const char *name, const hx_formula *formula, FILE *out) {
    fprintf(out, "HX_FN real3 %s(const real *measure, const real *parameter, const real *global) {\n", name);
    fputs("real energy = 0, derivative[2] = {0, 0};\n", out);
    if (formula)
        hx_formula_print(formula, out);
    fputs("return hx_real3(energy, derivative[0], derivative[1]);\n}\n", out);
}

static void print_source(const hx_layout *layout, const void *argument, FILE *out) {
    (void)argument;
    const hx_velocity_force *force = layout->system->velocity_force;
    fputs("#include \"physics/velocity_force.h\"\n", out);
    fprintf(out, "constexpr bool VELOCITY_PAIRS = %d, VELOCITY_PERIODIC = %d;\n", force->pair.formula != NULL,
            force->periodic);
    fprintf(out, "constexpr double VELOCITY_CUTOFF = %s;\n",
            hx_number_to_text(fmin(force->cutoff, longest_cutoff)).text);
    fprintf(out, "constexpr int VELOCITY_PARTS = %d, VELOCITY_PARAMETERS = %d, VELOCITY_LISTED_PARTNERS = %d;\n",
            force->part_count, force->parameter_count, listed_partners(layout->system));
    fprintf(out, "constexpr uint32_t VELOCITY_PAIR_DRAWS = %u, VELOCITY_BODY_DRAWS = %u;\n", force->pair.draws,
            force->body.draws);
    fprintf(out, "constexpr uint64_t VELOCITY_PARAMETERS_AT = %zu, VELOCITY_SCRATCH_BYTES = %zu;\n",
            layout->velocity_parameters_at, hx_verlet_scratch_bytes(layout));
    print_term("pair_force", force->pair.formula, out);
    print_term("body_force", force->body.formula, out);
    fputs("#include \"integrate/verlet.cu\"\n", out);
}

const hx_module_recipe hx_verlet_recipe = {"verlet", print_source, NULL};

static hx_status open_kernels(const hx_cuda_context *context, void *self, hx_error *error) {
    verlet_kernels *kernels = self;
    if (!context->layout.system->velocity_force)
        return HX_OK;
    HX_TRY(hx_module_open(context, &hx_verlet_recipe, &kernels->module, error));
#define FIND(name) HX_TRY(hx_kernel_find(kernels->module, #name, &kernels->name, error));
    VERLET_KERNELS(FIND)
    return HX_OK;
}

static void close_kernels(void *self) {
    hx_module_close(((verlet_kernels *)self)->module);
}

const hx_extension_type hx_verlet_extension = {sizeof(verlet_kernels), open_kernels, close_kernels};

/* ---- Steps ---- */

#define LAUNCH(batch, kernel, ...) HX_TRY(hx_batch_launch(batch, &kernels->kernel, (hx_shape){__VA_ARGS__}, error))

/* All that follows a change of the positions. */
static hx_status close_step(const hx_batch *batch, const verlet_kernels *kernels, int32_t kicks, hx_error *error) {
    const hx_system *system = batch->context->layout.system;
    LAUNCH(batch, scan_cells, .blocks = system->velocity_force->pair.formula != NULL);
    LAUNCH(batch, fill_cells, .threads = system->atom_count);
    HX_STAMP(batch, HX_PHASE_SORT);
    HX_TRY(hx_batch_forces(batch, 0, error));
    LAUNCH(batch, close_step, .threads = system->atom_count, .arguments = {&kicks});
    HX_STAMP(batch, HX_PHASE_PAIRS);
    return HX_OK;
}

hx_status hx_verlet_queue(hx_batch batch, int32_t steps, hx_error *error) {
    void *extension = NULL;
    HX_TRY(hx_cuda_extension(batch.context, HX_METHOD_VELOCITY_FORCES, &extension, error));
    const verlet_kernels *kernels = extension;
    const int32_t atoms = batch.context->layout.system->atom_count;
    LAUNCH(&batch, lay_out_cells, .threads = atoms);
    LAUNCH(&batch, anchor_atoms, .threads = atoms);
    HX_TRY(close_step(&batch, kernels, false, error));
    for (int32_t step = 0; step < steps; step++) {
        int32_t probed = batch.launch.records && step == steps - 1;
        batch.launch.step_offset = step;
        LAUNCH(&batch, open_step, .threads = atoms, .arguments = {&probed});
        HX_STAMP(&batch, HX_PHASE_INTEGRATE);
        HX_TRY(close_step(&batch, kernels, true, error));
        HX_STAMP(&batch, HX_PHASES);
    }
    HX_LAUNCH(&batch, count_steps, .blocks = 1, .arguments = {&steps});
    return HX_OK;
}
