/* The kernel compiler and its cache, with NVIDIA's NVRTC or the stand-in's. Neither needs a card. */
#include "card.h"

#include "engine/cuda/driver/compiler_files.h"

#include <ftw.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <utime.h>

static const char source[] = "#include \"core/warp.cuh\"\n"
                             "extern \"C\" __global__ void sum(real *x) { *x = hx_warp_sum(*x); }\n";

static char folder[] = "/tmp/hrex-compiler-XXXXXX";

/* Valid until the next call. */
static const char *in_folder(const char *name) {
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return path;
}

static bool comes_from_cache(hx_compilation compilation) {
    hx_cubin cubin;
    assert_ok(hx_kernels_compile(&compilation, &cubin, &card_error));
    assert_true(cubin.size > 0);
    free(cubin.bytes);
    return cubin.from_cache;
}

static hx_compilation cached_in(const char *cache) {
    return (hx_compilation){.name = "sum", .source = source, .sm = 90, .cache_directory = cache};
}

static void the_cache_is_keyed_by_all_that_matters(void **state) {
    (void)state;
    const hx_compilation first = cached_in(in_folder("made/on/demand"));
    hx_compilation variants[] = {first, first, first, first, first};
    variants[1].sm = 75;
    variants[2].sm = 120;
    variants[3].options = (const char *const[]){"-DHX_SINGLE", NULL};
    variants[4].source = "extern \"C\" __global__ void sum() {}";
    for (int pass = 0; pass < 2; pass++)
        for (size_t i = 0; i < sizeof variants / sizeof *variants; i++)
            assert_int_equal(comes_from_cache(variants[i]), pass);
}

static void a_damaged_entry_is_compiled_again(void **state) {
    (void)state;
    assert_false(comes_from_cache(cached_in(in_folder("damaged"))));
    glob_t entries;
    assert_int_equal(glob(in_folder("damaged/*"), 0, NULL, &entries), 0);
    assert_int_equal(entries.gl_pathc, 1);
    for (off_t length = 0; length < 40; length += 20) {
        assert_int_equal(truncate(entries.gl_pathv[0], length), 0);
        assert_false(comes_from_cache(cached_in(in_folder("damaged"))));
        assert_true(comes_from_cache(cached_in(in_folder("damaged"))));
    }
    globfree(&entries);
}

static void only_unused_entries_expire(void **state) {
    (void)state;
    char cache[PATH_MAX];
    snprintf(cache, sizeof cache, "%s", in_folder("aging"));
    const hx_cubin entry = {.bytes = "cubin", .size = 5};
    const char *const names[] = {"0123456789abcdef0123456789abcdef", "ffffffffffffffffffffffffffffffff", "notes"};
    for (int i = 0; i < 3; i++)
        hx_cubin_store(cache, names[i], &entry);
    glob_t files;
    assert_int_equal(glob(in_folder("aging/*"), 0, NULL, &files), 0);
    const time_t long_ago = time(NULL) - (HX_CUBIN_KEPT_DAYS + 1) * 24 * 60 * 60;
    for (int i = 0; i < 3; i++)
        assert_int_equal(utime(files.gl_pathv[i], &(struct utimbuf){long_ago, long_ago}), 0);
    hx_cubin used;
    assert_true(hx_cubin_fetch(cache, names[1], &used));
    free(used.bytes);
    hx_cubin_store(cache, "new", &entry);
    for (int i = 0; i < 3; i++)
        assert_int_equal(access(files.gl_pathv[i], F_OK) == 0, i > 0);
    globfree(&files);
}

static void every_shared_formula_compiles(void **state) {
    (void)state;
    char includes[4096] = "";
    for (int i = 0; i < hx_embedded_kernels.count; i++)
        if (strncmp(hx_embedded_kernels.names[i], "physics/", strlen("physics/")) == 0)
            snprintf(includes + strlen(includes), sizeof includes - strlen(includes), "#include \"%s\"\n",
                     hx_embedded_kernels.names[i]);
    assert_non_null(strstr(includes, "physics/real.h"));
    assert_false(comes_from_cache((hx_compilation){.name = "physics", .source = includes, .sm = 75}));
}

static void a_cache_that_cannot_be_made_is_no_error(void **state) {
    (void)state;
    hx_kernel_dump(folder, "plain", "0", "file", "", 0);
    assert_false(comes_from_cache(cached_in(in_folder("plain-0.file/cache"))));
}

static void an_error_quotes_the_compiler(void **state) {
    (void)state;
    hx_cubin cubin;
    const hx_compilation broken = {.name = "broken", .source = "__device__ int f() { return missing; }", .sm = 90};
    assert_int_equal(hx_kernels_compile(&broken, &cubin, &card_error), HX_INTERNAL);
    assert_non_null(strstr(card_error.message, "broken"));
    assert_non_null(strstr(card_error.message, "missing"));
}

static void kernels_can_be_read_from_a_folder(void **state) {
    (void)state;
    char embedded[HX_KERNELS_HASH_BYTES], read[HX_KERNELS_HASH_BYTES];
    assert_ok(hx_kernels_hash(embedded, &card_error));
    setenv("HREX_KERNEL_DIR", HREX_CASES "/../../kernels", 1);
    assert_ok(hx_kernels_hash(read, &card_error));
    assert_string_equal(read, embedded);
    setenv("HREX_KERNEL_DIR", folder, 1);
    assert_int_equal(hx_kernels_hash(read, &card_error), HX_INTERNAL);
    assert_non_null(strstr(card_error.message, hx_embedded_kernels.names[0]));
    unsetenv("HREX_KERNEL_DIR");
}

static void source_and_cubin_can_be_dumped(void **state) {
    (void)state;
    setenv("HREX_KERNEL_DUMP", in_folder("dump"), 1);
    assert_false(comes_from_cache(cached_in(NULL)));
    unsetenv("HREX_KERNEL_DUMP");
    glob_t files;
    assert_int_equal(glob(in_folder("dump/sum-*.{cu,cubin}"), GLOB_BRACE, NULL, &files), 0);
    assert_int_equal(files.gl_pathc, 2);
    globfree(&files);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    (void)status, (void)type, (void)place;
    return remove(path);
}

int main(void) {
    if (hx_nvrtc_load(&card_error) != HX_OK) {
        printf("skipped: %s\n", card_error.message);
        return EXIT_SKIPPED;
    }
    assert_non_null(mkdtemp(folder));
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cache_is_keyed_by_all_that_matters),
        cmocka_unit_test(a_damaged_entry_is_compiled_again),
        cmocka_unit_test(only_unused_entries_expire),
        cmocka_unit_test(every_shared_formula_compiles),
        cmocka_unit_test(a_cache_that_cannot_be_made_is_no_error),
        cmocka_unit_test(an_error_quotes_the_compiler),
        cmocka_unit_test(kernels_can_be_read_from_a_folder),
        cmocka_unit_test(source_and_cubin_can_be_dumped),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    return failures;
}
