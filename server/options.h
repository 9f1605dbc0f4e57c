/* hrexd's command line, and the folders that it names. */
#ifndef HX_OPTIONS_H
#define HX_OPTIONS_H

#include "config/config.h"

typedef struct {
    hx_config config;
    int ready_descriptor; /* or -1 */
    bool is_answered;     /* by --help or --version */
} hx_options;

/* Flags override the configuration file. Close the config whether or not this succeeds. */
hx_status hx_options_read(hx_options *options, int argc, char **argv, hx_error *error);

/* Makes the data folder, and locks it until the process ends or re-executes. Settles on a cache folder, or none. */
hx_status hx_options_claim_folders(hx_options *options, hx_error *error);

#endif
