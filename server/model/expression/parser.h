/* OpenMM's expression language. */
#ifndef HX_MODEL_EXPRESSION_PARSER_H
#define HX_MODEL_EXPRESSION_PARSER_H

#include "model/expression/graph.h"
#include "model/system.h"

enum { HX_MAX_ARGUMENTS = 12 };

typedef struct hx_scope hx_scope;
typedef struct hx_function hx_function;

/* A function that a force adds to the language. */
struct hx_function {
    const char *name;
    int argument_count;
    hx_node_id (*call)(hx_scope *scope, const hx_function *function, const hx_node_id *arguments);
    const void *data;
};

/* What names mean. Set the first two fields and zero the rest. It lives in scratch memory. */
struct hx_scope {
    hx_graph *graph;
    const hx_model_limits *limits;
    hx_keys variables; /* each value is a node */
    hx_keys function_names;
    hx_function *functions;
    size_t function_capacity;
};

/* A later meaning replaces an earlier one. */
void hx_scope_define(hx_scope *scope, const char *name, hx_node_id node);
void hx_scope_add_function(hx_scope *scope, hx_function function);

/* A scope on the same graph whose variables can change apart from the original's. */
hx_scope hx_scope_copy(const hx_scope *scope);

/* The text of a node whose operation is HX_OP_NAME. */
const char *hx_scope_name_of(const hx_scope *scope, const hx_node *node);

/* Reads an expression and its definitions, which join the scope. Fails on a name that the result needs and that has
 * no meaning. */
hx_node_id hx_scope_parse(hx_scope *scope, const char *text);

#endif
