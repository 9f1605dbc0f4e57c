/* NVRTC by way of the host's C++ compiler. A program is preprocessed, gains a list of its kernels, and becomes a shared
 * object that is cached under the hash of that text. */
#include "simt.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xxhash.h>

enum { MAX_ARGUMENTS = 64 };

struct nvrtc_program {
    char folder[PATH_MAX / 2];
    char image[PATH_MAX];
};

static const char *const compile_command[] = {
    SIMT_COMPILER,
    SIMT_FLAGS,
    "-std=c++17",
    "-w",
    "-O1",
    "-g1",
    "-march=native",
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fno-strict-aliasing",
    "-fno-exceptions",
    "-fno-rtti",
    "-fvisibility=hidden",
    "-fPIC",
    "-shared",
    "-nostartfiles",
    "-o",
    "module.so",
    "module.ii",
    SIMT_DRIVER,
    NULL,
};

static FILE *open_in(nvrtcProgram program, const char *name, const char *mode) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", program->folder, name);
    for (char *slash = strchr(path + strlen(program->folder) + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
    FILE *file = fopen(path, mode);
    if (!file)
        simt_fault("simt: cannot open %s", path);
    return file;
}

static void write_text(nvrtcProgram program, const char *name, const char *text) {
    FILE *file = open_in(program, name, "we");
    fputs(text, file);
    fclose(file);
}

static char *read_text(nvrtcProgram program, const char *name) {
    FILE *file = open_in(program, name, "re");
    char *text = NULL;
    size_t capacity = 0;
    if (getdelim(&text, &capacity, '\0', file) < 0) {
        free(text);
        text = simt_allocate(1);
    }
    fclose(file);
    return text;
}

static bool run(nvrtcProgram program, const char *const *command) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addchdir_np(&actions, program->folder);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "log", O_WRONLY | O_APPEND, 0);
    pid_t child;
    int status = -1;
    if (posix_spawn(&child, command[0], &actions, NULL, (char *const *)command, environ) == 0)
        TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    posix_spawn_file_actions_destroy(&actions);
    return status == 0;
}

static bool preprocess(nvrtcProgram program, int option_count, const char *const *options) {
    const char *command[MAX_ARGUMENTS] = {SIMT_COMPILER, "-std=c++17",  "-E", "-nostdinc", "-I.",
                                          "-include",    SIMT_LANGUAGE, "-o", "module.ii", "module.cpp"};
    int count = 0;
    while (command[count])
        count++;
    for (int i = 0; i < option_count && count < MAX_ARGUMENTS - 1; i++)
        if (strncmp(options[i], "-D", 2) == 0)
            command[count++] = options[i];
    return run(program, command);
}

static const char *skip_parentheses(const char *at) {
    int depth = 0;
    do
        depth += (*at == '(') - (*at == ')');
    while (*++at && depth > 0);
    return at;
}

/* `at` is just after a kernel's __global__. Its name is the first word before a parenthesis that is no attribute. */
static void list_kernel(FILE *list, const char *at) {
    static const char bounds_attribute[] = "__attribute__((simt_bounds(";
    const char *bounds = "";
    int bounds_length = 0;
    while (*at) {
        const char *word = at;
        while (isalnum((unsigned char)*at) || *at == '_')
            at++;
        const int length = (int)(at - word);
        if (length == 0 || at[strspn(at, " \n")] != '(') {
            at += length == 0;
        } else if (strncmp(word, "__attribute__", strlen("__attribute__")) == 0) {
            at = skip_parentheses(at);
            if (strncmp(word, bounds_attribute, strlen(bounds_attribute)) == 0) {
                bounds = word + strlen(bounds_attribute);
                bounds_length = (int)(at - bounds - strlen(")))"));
            }
        } else {
            fprintf(list, "simt_entry<%.*s>::describe(\"%.*s\"%s%.*s),\n", length, word, length, word,
                    bounds_length ? ", " : "", bounds_length, bounds);
            return;
        }
    }
}

/* Unrolling makes the compiler several times slower, for little. */
static void blank_unroll_pragmas(char *text) {
    for (char *at = text; (at = strstr(at, "#pragma GCC unroll"));)
        memset(at, ' ', strcspn(at, "\n"));
}

static void write_with_kernel_list(nvrtcProgram program, char *text) {
    static const char marker[] = "__attribute__((simt_entry))";
    blank_unroll_pragmas(text);
    FILE *file = open_in(program, "module.ii", "we");
    fprintf(file, "%s\nstatic constexpr simt_kernel simt_kernels[] = {\n", text);
    for (const char *at = text; (at = strstr(at, marker));) {
        at += strlen(marker);
        list_kernel(file, at);
    }
    fputs("{}};\nextern \"C\" __attribute__((visibility(\"default\")))\n"
          "const simt_module_contents simt_module = {simt_kernels, __bss_start, _end};\n",
          file);
    fclose(file);
}

static XXH64_hash_t hash_command(void) {
    XXH64_hash_t hash = 0;
    for (const char *const *word = compile_command; *word; word++)
        hash = XXH3_64bits_withSeed(*word, strlen(*word), hash);
    return hash;
}

static bool build(nvrtcProgram program) {
    char *text = read_text(program, "module.ii");
    snprintf(program->image, sizeof program->image, SIMT_IMAGE_TAG "%s/%016llx.so", SIMT_CACHE,
             (unsigned long long)XXH3_64bits_withSeed(text, strlen(text), hash_command()));
    const char *cached = program->image + strlen(SIMT_IMAGE_TAG);
    bool built = access(cached, R_OK) == 0;
    if (!built) {
        char fresh[PATH_MAX];
        snprintf(fresh, sizeof fresh, "%s/module.so", program->folder);
        write_with_kernel_list(program, text);
        built = run(program, compile_command) && rename(fresh, cached) == 0;
    }
    free(text);
    return built;
}

/* No real release has this number, so the engine's own cache never confuses the two. */
nvrtcResult nvrtcVersion(int *major, int *minor) {
    *major = 0;
    *minor = (int)(XXH3_64bits_withSeed(SIMT_LANGUAGE_HASH, strlen(SIMT_LANGUAGE_HASH), hash_command()) >> 33);
    return NVRTC_SUCCESS;
}

static const int known_architectures[] = {75, 80, 86, 89, 90, 100, 120};

nvrtcResult nvrtcGetNumSupportedArchs(int *count) {
    *count = sizeof known_architectures / sizeof *known_architectures;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int *architectures) {
    memcpy(architectures, known_architectures, sizeof known_architectures);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *program, const char *source, const char *name, int header_count,
                               const char *const *headers, const char *const *header_names) {
    (void)name;
    *program = simt_allocate(sizeof **program);
    snprintf((*program)->folder, sizeof(*program)->folder, "%s/program-XXXXXX", SIMT_CACHE);
    mkdir(SIMT_CACHE, 0777);
    if (!mkdtemp((*program)->folder))
        simt_fault("simt: cannot make a folder in %s", SIMT_CACHE);
    write_text(*program, "log", "");
    write_text(*program, "module.cpp", source);
    for (int i = 0; i < header_count; i++)
        write_text(*program, header_names[i], headers[i]);
    return NVRTC_SUCCESS;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    (void)status, (void)type, (void)place;
    return remove(path);
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *program) {
    nftw((*program)->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(*program);
    *program = NULL;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int option_count, const char *const *options) {
    return preprocess(program, option_count, options) && build(program) ? NVRTC_SUCCESS : NVRTC_ERROR_COMPILATION;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t *bytes) {
    char *log = read_text(program, "log");
    *bytes = strlen(log) + 1;
    free(log);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char *text) {
    char *log = read_text(program, "log");
    memcpy(text, log, strlen(log) + 1);
    free(log);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t *bytes) {
    *bytes = strlen(program->image) + 1;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char *cubin) {
    memcpy(cubin, program->image, strlen(program->image) + 1);
    return NVRTC_SUCCESS;
}
