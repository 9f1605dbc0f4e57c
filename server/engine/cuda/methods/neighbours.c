/* The near pairs of one frame, or their clusters: see kernels/methods/neighbours.cu. The card's memory is taken for the
 * length of a search, and the host looks at the totals before it lets more work or memory be spent. */
#include "engine/cuda/methods/neighbours.h"

#include "engine/cuda/driver/memory.h"
#include "engine/neighbour_search.h"
#include "methods/neighbours_records.h"

/* clang-format off */
#define NEIGHBOUR_KERNELS(X)                                               \
    X(count_buckets) X(scan_buckets) X(fill_buckets) X(scan_atoms)         \
    X(count_partners) X(list_partners) X(sort_partners)                    \
    X(join_partners) X(count_roots) X(label_atoms)
/* clang-format on */

typedef struct {
    CUmodule module;
#define MEMBER(name) hx_kernel name;
    NEIGHBOUR_KERNELS(MEMBER)
} neighbour_kernels;

static void print_source(const hx_layout *layout, const void *argument, FILE *out) {
    (void)layout, (void)argument;
    fputs("#include \"methods/neighbours.cu\"\n", out);
}

const hx_module_recipe hx_neighbours_recipe = {"neighbours", print_source, NULL};

static hx_status open_kernels(const hx_cuda_context *context, void *self, hx_error *error) {
    neighbour_kernels *kernels = self;
    HX_TRY(hx_module_open(context, &hx_neighbours_recipe, &kernels->module, error));
#define FIND(name) HX_TRY(hx_kernel_find(kernels->module, #name, &kernels->name, error));
    NEIGHBOUR_KERNELS(FIND)
    return HX_OK;
}

static void close_kernels(void *self) {
    hx_module_close(((neighbour_kernels *)self)->module);
}

const hx_extension_type hx_neighbours_extension = {sizeof(neighbour_kernels), open_kernels, close_kernels};

/* ---- One search ---- */

typedef struct {
    const hx_neighbour_search *search;
    const neighbour_kernels *kernels;
    hx_batch batch;
    CUstream stream;
    CUdeviceptr memory;
    hx_neighbour_launch launch;
    hx_neighbour_totals totals;
} finder;

#define LAUNCH(f, kernel, ...)                                                                                         \
    HX_TRY(hx_batch_launch(&(f)->batch, &(f)->kernels->kernel, (hx_shape){__VA_ARGS__, .arguments = {&(f)->launch}},   \
                           error))

static hx_status take_memory(finder *f, hx_error *error) {
    const hx_neighbour_search *search = f->search;
    hx_neighbour_launch *launch = &f->launch;
    const size_t integers = (hx_neighbour_buckets(search->atom_count) + 1) * sizeof(int32_t);
    const struct {
        CUdeviceptr *start;
        size_t bytes;
    } parts[] = {{&launch->totals, sizeof f->totals}, {&launch->points, search->chosen_count * sizeof(hx_near_point)},
                 {&launch->counts, integers},         {&launch->bucket_starts, integers},
                 {&launch->atom_starts, integers},    {&launch->tickets, integers},
                 {&launch->parents, integers},        {&launch->chosen, search->atom_count}};
    size_t total = 0;
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        *parts[i].start = total;
        total += (parts[i].bytes + 255) / 256 * 256;
    }
    HX_TRY(hx_memory_allocate(&f->memory, total, error));
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        *parts[i].start += f->memory;
    HX_CUDA(hx_cu.cuMemsetD8Async(f->memory, 0, total, f->stream));
    HX_CUDA(hx_cu.cuMemcpyHtoDAsync(launch->chosen, search->chosen, search->atom_count, f->stream));
    return HX_OK;
}

static hx_status fetch(const finder *f, void *to, CUdeviceptr from, size_t bytes, hx_error *error) {
    HX_CUDA(hx_cu.cuMemcpyDtoHAsync(to, from, bytes, f->stream));
    HX_CUDA(hx_cu.cuStreamSynchronize(f->stream));
    return HX_OK;
}

static hx_status fetch_totals(finder *f, hx_error *error) {
    return fetch(f, &f->totals, f->launch.totals, sizeof f->totals, error);
}

static hx_status find_pairs(finder *f, hx_neighbours *result, hx_error *error) {
    const int32_t atoms = f->search->atom_count, slots = f->search->chosen_count;
    LAUNCH(f, count_partners, .threads = slots);
    HX_TRY(fetch_totals(f, error));
    result->pair_count = f->totals.pairs;
    HX_TRY(hx_neighbours_check_count(f->search, result->pair_count, error));
    HX_TRY(hx_neighbours_allocate(f->search, result, error));
    if (result->pair_count == 0)
        return HX_OK;
    const size_t bytes = result->pair_count * sizeof(int32_t);
    HX_TRY(hx_memory_allocate(&f->launch.partners, bytes, error));
    LAUNCH(f, scan_atoms, .blocks = 1);
    LAUNCH(f, list_partners, .threads = slots);
    LAUNCH(f, sort_partners, .threads = atoms);
    HX_TRY(fetch(f, result->starts, f->launch.atom_starts, (atoms + 1) * sizeof(int32_t), error));
    return fetch(f, result->partners, f->launch.partners, bytes, error);
}

static hx_status find_clusters(finder *f, hx_neighbours *result, hx_error *error) {
    const int32_t atoms = f->search->atom_count;
    LAUNCH(f, join_partners, .threads = f->search->chosen_count);
    LAUNCH(f, count_roots, .threads = atoms);
    LAUNCH(f, scan_atoms, .blocks = 1);
    LAUNCH(f, label_atoms, .threads = atoms);
    HX_TRY(fetch_totals(f, error));
    result->pair_count = f->totals.pairs;
    result->cluster_count = f->totals.clusters;
    HX_TRY(hx_neighbours_check_count(f->search, result->pair_count, error));
    HX_TRY(hx_neighbours_allocate(f->search, result, error));
    return fetch(f, result->labels, f->launch.tickets, atoms * sizeof(int32_t), error);
}

static hx_status find(finder *f, hx_neighbours *result, hx_error *error) {
    const hx_neighbour_search *search = f->search;
    HX_TRY(take_memory(f, error));
    LAUNCH(f, count_buckets, .threads = search->atom_count);
    LAUNCH(f, scan_buckets, .blocks = 1);
    LAUNCH(f, fill_buckets, .threads = search->atom_count);
    HX_TRY(fetch_totals(f, error));
    HX_TRY(hx_neighbours_check_crowd(search, f->totals.crowd, error));
    return search->query->clusters ? find_clusters(f, result, error) : find_pairs(f, result, error);
}

hx_status hx_cuda_neighbours(hx_context *base, const hx_neighbour_search *search, hx_neighbours *result,
                             hx_error *error) {
    hx_cuda_context *context = NULL;
    void *kernels = NULL;
    HX_TRY(hx_cuda_enter(base, &context, error));
    HX_TRY(hx_cuda_extension(context, HX_METHOD_NEIGHBOURS, &kernels, error));
    finder f = {.search = search,
                .kernels = kernels,
                .batch = hx_plain_batch(context, &search->query->replica, 1),
                .stream = context->queue.stream,
                .launch = {.rule = search->rule, .chosen_count = search->chosen_count}};
    const hx_status status = find(&f, result, error);
    hx_memory_free(&f.memory, f.stream);
    hx_memory_free(&f.launch.partners, f.stream);
    return status;
}
