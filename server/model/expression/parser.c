/* Precedence climbing. From loose to tight: + and -, * and /, unary minus, then ^, which groups from the right. A
 * definition sees only those that follow it, so they are read from last to first. */
#include "model/expression/parser.h"

#include "base/text.h"

#include <string.h>

#define SPACES " \t\n\v\f\r"

enum { SUM = 0, PRODUCT = 1, NEGATION = 2, POWER = 3 };

typedef struct {
    hx_scope *scope;
    const char *start; /* of the expression or definition being read, which ends in a NUL */
    const char *at;
    int depth;
} cursor;

static _Noreturn void fail_here(const cursor *text, const char *cause) {
    hx_build *build = text->scope->graph->build;
    if (*text->at)
        hx_build_fail(build, HX_BAD_INPUT, "%s before \"%.30s\" in \"%.120s\"", cause, text->at, text->start);
    hx_build_fail(build, HX_BAD_INPUT, "%s at the end of \"%.120s\"", cause, text->start);
}

/* ---- Names ---- */

static void define(hx_scope *scope, const char *name, size_t size, hx_node_id node) {
    const int32_t entry = hx_keys_add(scope->graph->build, &scope->variables, name, size);
    scope->variables.keys[entry].value = node;
}

void hx_scope_define(hx_scope *scope, const char *name, hx_node_id node) {
    define(scope, name, strlen(name), node);
}

hx_scope hx_scope_copy(const hx_scope *scope) {
    hx_scope copy = *scope;
    copy.variables = (hx_keys){0};
    for (const hx_key *key = scope->variables.keys; copy.variables.count < scope->variables.count; key++)
        define(&copy, key->bytes, key->size, key->value);
    return copy;
}

static hx_node_id look_up(hx_scope *scope, const char *name, size_t size) {
    const int32_t known = scope->variables.count;
    const int32_t entry = hx_keys_add(scope->graph->build, &scope->variables, name, size);
    if (entry == known)
        scope->variables.keys[entry].value = hx_graph_leaf(scope->graph, HX_OP_NAME, entry);
    return scope->variables.keys[entry].value;
}

const char *hx_scope_name_of(const hx_scope *scope, const hx_node *node) {
    return scope->variables.keys[node->index].bytes;
}

static _Noreturn void fail_unknown_name(const hx_scope *scope, const hx_node *unknown) {
    hx_build *build = scope->graph->build;
    hx_nearest_name nearest = {.wanted = hx_scope_name_of(scope, unknown)};
    for (int32_t i = 0; i < scope->variables.count; i++)
        if (hx_graph_node(scope->graph, scope->variables.keys[i].value)->op != HX_OP_NAME)
            hx_nearest_name_offer(&nearest, scope->variables.keys[i].bytes);
    if (nearest.best && strcmp(nearest.best, nearest.wanted) == 0)
        hx_build_fail(build, HX_BAD_INPUT, "the definition of \"%.80s\" must come after its use", nearest.wanted);
    if (nearest.best && nearest.distance <= 2)
        hx_build_fail(build, HX_BAD_INPUT, "unknown variable \"%.80s\"; the nearest is \"%.80s\"", nearest.wanted,
                      nearest.best);
    hx_build_fail(build, HX_BAD_INPUT, "unknown variable \"%.80s\"", nearest.wanted);
}

/* ---- Functions ---- */

void hx_scope_add_function(hx_scope *scope, hx_function function) {
    hx_build *build = scope->graph->build;
    const int32_t entry = hx_keys_add(build, &scope->function_names, function.name, strlen(function.name));
    scope->functions = hx_scratch_grow(build, scope->functions, &scope->function_capacity, entry + 1, sizeof function);
    scope->functions[entry] = function;
}

static hx_node_id call_operation(hx_scope *scope, const hx_function *function, const hx_node_id *arguments) {
    const hx_op op = (hx_op)((const hx_operation *)function->data - hx_operations);
    if (op == HX_OP_SELECT)
        return hx_graph_select(scope->graph, arguments[0], arguments[1], arguments[2]);
    if (function->argument_count == 2)
        return hx_graph_binary(scope->graph, op, arguments[0], arguments[1]);
    return hx_graph_unary(scope->graph, op, arguments[0]);
}

/* Functions that are a power of their argument, or of another function of it. */
typedef struct {
    const char *name;
    hx_op inner; /* HX_OP_COUNT: none */
    double exponent;
} power_function;

static const power_function power_functions[] = {
    {"sqrt", HX_OP_COUNT, 0.5}, {"square", HX_OP_COUNT, 2}, {"cube", HX_OP_COUNT, 3}, {"recip", HX_OP_COUNT, -1},
    {"sec", HX_OP_COS, -1},     {"csc", HX_OP_SIN, -1},     {"cot", HX_OP_TAN, -1},
};

static hx_node_id call_power(hx_scope *scope, const hx_function *function, const hx_node_id *arguments) {
    const power_function *power = function->data;
    const hx_node_id base =
        power->inner == HX_OP_COUNT ? arguments[0] : hx_graph_unary(scope->graph, power->inner, arguments[0]);
    return hx_graph_raise(scope->graph, base, power->exponent);
}

static hx_function find_function(const hx_scope *scope, const char *name) {
    const int32_t entry = hx_keys_find(&scope->function_names, name, strlen(name));
    if (entry >= 0)
        return scope->functions[entry];
    for (const hx_operation *operation = hx_operations; operation < hx_operations + HX_OP_COUNT; operation++)
        if (operation->name && strcmp(operation->name, name) == 0)
            return (hx_function){name, operation->operand_count, call_operation, operation};
    for (size_t i = 0; i < sizeof power_functions / sizeof *power_functions; i++)
        if (strcmp(power_functions[i].name, name) == 0)
            return (hx_function){name, 1, call_power, &power_functions[i]};
    hx_build_fail(scope->graph->build, HX_BAD_INPUT, "unknown function \"%.80s\"", name);
}

/* ---- Grammar ---- */

static char peek(cursor *text) {
    text->at += strspn(text->at, SPACES);
    return *text->at;
}

static bool take(cursor *text, char wanted) {
    const bool found = peek(text) == wanted;
    text->at += found;
    return found;
}

static void close_bracket(cursor *text) {
    if (!take(text, ')'))
        fail_here(text, "expected \")\"");
}

static hx_node_id parse_operators(cursor *text, int loosest);

static hx_node_id parse_number(cursor *text) {
    static const char digits[] = "0123456789";
    size_t size = strspn(text->at, "0123456789.");
    if (text->at[size] == 'e' || text->at[size] == 'E') {
        size += text->at[size + 1] == '+' || text->at[size + 1] == '-' ? 2 : 1;
        size += strspn(text->at + size, digits);
    }
    double value;
    if (!hx_text_to_number(hx_scratch_format(text->scope->graph->build, "%.*s", (int)size, text->at), &value) ||
        !isfinite(value))
        fail_here(text, "expected a finite number");
    text->at += size;
    return hx_graph_constant(text->scope->graph, value);
}

static hx_node_id parse_call(cursor *text, const char *name) {
    const hx_function function = find_function(text->scope, name);
    hx_node_id arguments[HX_MAX_ARGUMENTS];
    int count = 0;
    do
        arguments[count++ % HX_MAX_ARGUMENTS] = parse_operators(text, SUM);
    while (take(text, ','));
    close_bracket(text);
    if (count != function.argument_count)
        hx_build_fail(text->scope->graph->build, HX_BAD_INPUT, "%.80s takes %d argument%s, not %d", name,
                      function.argument_count, function.argument_count == 1 ? "" : "s", count);
    return function.call(text->scope, &function, arguments);
}

static hx_node_id parse_value(cursor *text) {
    if (take(text, '-'))
        return hx_graph_scale(text->scope->graph, parse_operators(text, NEGATION), -1);
    if (take(text, '(')) {
        const hx_node_id inner = parse_operators(text, SUM);
        close_bracket(text);
        return inner;
    }
    const char *name = text->at;
    if (*name == '.' || (*name >= '0' && *name <= '9'))
        return parse_number(text);
    const size_t size = strcspn(name, "+-*/^()," SPACES);
    if (size == 0)
        fail_here(text, "expected a value");
    text->at += size;
    if (take(text, '('))
        return parse_call(text, hx_scratch_format(text->scope->graph->build, "%.*s", (int)size, name));
    return look_up(text->scope, name, size);
}

static int precedence_of(char symbol) {
    return symbol == '+' || symbol == '-' ? SUM : symbol == '*' || symbol == '/' ? PRODUCT : symbol == '^' ? POWER : -1;
}

static hx_node_id combine(hx_graph *graph, char symbol, hx_node_id left, hx_node_id right) {
    switch (symbol) {
    case '+':
        return hx_graph_add(graph, left, right);
    case '-':
        return hx_graph_subtract(graph, left, right);
    case '*':
        return hx_graph_multiply(graph, left, right);
    case '/':
        return hx_graph_divide(graph, left, right);
    default:
        return hx_graph_binary(graph, HX_OP_POWER, left, right);
    }
}

static hx_node_id parse_operators(cursor *text, int loosest) {
    if (++text->depth > text->scope->limits->expression_depth)
        hx_build_fail(text->scope->graph->build, HX_LIMIT_EXCEEDED,
                      "the expression is nested past the limit of %d levels", text->scope->limits->expression_depth);
    hx_node_id result = parse_value(text);
    for (int precedence; (precedence = precedence_of(peek(text))) >= loosest;) {
        const char symbol = *text->at++;
        const hx_node_id right = parse_operators(text, precedence == POWER ? POWER : precedence + 1);
        result = combine(text->scope->graph, symbol, result, right);
    }
    text->depth--;
    return result;
}

static hx_node_id parse_to_end(cursor *text) {
    const hx_node_id result = parse_operators(text, SUM);
    if (peek(text))
        fail_here(text, "expected an operator");
    return result;
}

static void parse_definition(hx_scope *scope, const char *definition) {
    cursor text = {.scope = scope, .at = definition};
    if (!peek(&text))
        return;
    text.start = text.at;
    const size_t size = strcspn(text.at, "=" SPACES);
    text.at += size;
    if (size == 0 || !take(&text, '='))
        hx_build_fail(scope->graph->build, HX_BAD_INPUT, "\"%.120s\" follows a \";\", so it must read name = value",
                      text.start);
    define(scope, text.start, size, parse_to_end(&text));
}

hx_node_id hx_scope_parse(hx_scope *scope, const char *text) {
    hx_graph *graph = scope->graph;
    if (strlen(text) > scope->limits->expression_bytes)
        hx_build_fail(graph->build, HX_LIMIT_EXCEEDED, "the expression has %zu bytes, past the limit of %zu",
                      strlen(text), scope->limits->expression_bytes);
    char *copy = hx_scratch_format(graph->build, "%s", text);
    for (size_t i = strlen(copy); i-- > 0;) {
        if (copy[i] == ';') {
            parse_definition(scope, copy + i + 1);
            copy[i] = '\0';
        }
    }
    const hx_node_id result = parse_to_end(&(cursor){.scope = scope, .start = copy, .at = copy});
    const int32_t *uses = hx_graph_count_uses(graph, &result, 1);
    for (hx_node_id id = 0; id <= result; id++)
        if (uses[id] && hx_graph_node(graph, id)->op == HX_OP_NAME)
            fail_unknown_name(scope, hx_graph_node(graph, id));
    return result;
}
