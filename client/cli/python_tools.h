/* The commands that the Python package carries out. */
#ifndef HX_CLI_PYTHON_TOOLS_H
#define HX_CLI_PYTHON_TOOLS_H

#include <stdio.h>

/* Their part of the overview. */
void hx_python_tools_print_help(FILE *stream);

/* Becomes Python if the command line asks for one of them, or for help with one. Otherwise it returns. */
void hx_python_tools_forward(int argc, char **argv);

#endif
