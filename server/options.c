#include "options.h"

#include "proto/requests.h"

#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] = "Usage: hrexd [OPTION]...\n"
                            "Keeps molecular systems on a GPU, and runs replica exchange for its clients.\n\n"
                            "  --listen ADDRESS  ipc://PATH or tcp://INTERFACE:PORT; may be repeated\n"
                            "                    (default: " HX_STANDARD_ADDRESS ")\n"
                            "  --data DIR        where the database is kept (default: /var/lib/hrexd)\n"
                            "  --device NAME     auto, cpu, cuda or cuda:N; each gets a worker (default: auto,\n"
                            "                    which is every GPU, or the CPU if there is none)\n"
                            "  --cache DIR       for compiled kernels (default: $XDG_CACHE_HOME/hrexd)\n"
                            "  --config FILE     settings and limits; flags override it\n"
                            "  --private         serve only this user, quietly, and end with the parent process\n"
                            "  --ready-fd N      write a line to this descriptor, and close it, once listening\n"
                            "  --version, --help\n";

/* Those marked 's' are keys of [server]. */
static const struct option flags[] = {
    {"listen", required_argument, NULL, 's'},   {"data", required_argument, NULL, 's'},
    {"device", required_argument, NULL, 's'},   {"cache", required_argument, NULL, 's'},
    {"config", required_argument, NULL, 'c'},   {"private", no_argument, NULL, 'p'},
    {"ready-fd", required_argument, NULL, 'r'}, {"version", no_argument, NULL, 'v'},
    {"help", no_argument, NULL, 'h'},           {0},
};

static hx_status read_descriptor(const char *text, int *descriptor, hx_error *error) {
    char *end = NULL;
    const long number = strtol(text, &end, 10);
    if (end == text || *end || number < 0 || number > INT_MAX)
        return hx_fail(error, HX_BAD_INPUT, "--ready-fd takes the number of a file descriptor");
    *descriptor = (int)number;
    return HX_OK;
}

/* All but the settings, which must follow the file. */
static hx_status read_first_pass(hx_options *options, int argc, char **argv, hx_error *error) {
    opterr = 0;
    for (int flag = 0; (flag = getopt_long(argc, argv, ":", flags, NULL)) != -1;) {
        if (flag == '?' || flag == ':')
            return hx_fail(error, HX_BAD_INPUT, "%s %s; see hrexd --help", argv[optind - 1],
                           flag == ':' ? "needs a value" : "is not an option");
        if (flag == 'c')
            HX_TRY(hx_config_read(&options->config, optarg, error));
        if (flag == 'r')
            HX_TRY(read_descriptor(optarg, &options->ready_descriptor, error));
        options->config.is_private |= flag == 'p';
        if (flag == 'v' || flag == 'h') {
            fputs(flag == 'v' ? "hrexd " HREX_VERSION "\n" : usage, stdout);
            options->is_answered = true;
            return HX_OK;
        }
    }
    return optind < argc ? hx_fail(error, HX_BAD_INPUT, "%s is not an option; see hrexd --help", argv[optind]) : HX_OK;
}

static hx_status read_settings(hx_config *config, int argc, char **argv, hx_error *error) {
    hx_words *replaced[2] = {&config->listen, &config->devices};
    optind = 0;
    for (int flag = 0, index = 0; (flag = getopt_long(argc, argv, ":", flags, &index)) != -1;) {
        if (flag != 's')
            continue;
        const bool is_device = strcmp(flags[index].name, "device") == 0;
        if (!is_device && strcmp(flags[index].name, "listen") != 0) {
            HX_TRY(hx_config_set(config, "server", flags[index].name, optarg, error));
            continue;
        }
        if (replaced[is_device])
            hx_words_clear(replaced[is_device]);
        replaced[is_device] = NULL;
        HX_TRY(hx_words_add(is_device ? &config->devices : &config->listen, optarg, error));
    }
    return HX_OK;
}

hx_status hx_options_read(hx_options *options, int argc, char **argv, hx_error *error) {
    hx_config *config = &options->config;
    *options = (hx_options){.ready_descriptor = -1};
    hx_config_init(config);
    HX_TRY(read_first_pass(options, argc, argv, error));
    HX_TRY(read_settings(config, argc, argv, error));
    hx_config_fit_to_host(config);
    if (config->listen.count == 0)
        HX_TRY(hx_config_set(config, "server", "listen", HX_STANDARD_ADDRESS, error));
    if (config->devices.count == 0)
        HX_TRY(hx_config_set(config, "server", "device", "auto", error));
    return config->data ? HX_OK : hx_config_set(config, "server", "data", "/var/lib/hrexd", error);
}
