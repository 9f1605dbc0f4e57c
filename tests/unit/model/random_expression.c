/* Grows an expression together with its value, which owes nothing to the parser or the simplifier. Parts are reused,
 * so that the simplifier meets equal subexpressions. */
#include "samples.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { SUM, PRODUCT, NEGATION, POWER, ATOM };
enum { LEAVES = 11, PARTS = 26, MAX_TEXT = 600 };

typedef struct {
    const char *text;
    double value;
    int precedence;
} part;

static const part rejected = {"", NAN, ATOM};

/* Kinks, steps and poles stay this far from the point. */
static bool is_clear(double distance) {
    return fabs(distance) > 0.1;
}

static int below(unsigned short *random, int count) {
    return (int)(erand48(random) * count);
}

static const char *within(part inner, int precedence) {
    return inner.precedence >= precedence ? inner.text : text_of("(%s)", inner.text);
}

static part infix(part a, char symbol, part b, int precedence, double value) {
    const bool from_right = precedence == POWER;
    return (part){text_of("%s%c%s", within(a, precedence + from_right), symbol, within(b, precedence + !from_right)),
                  value, precedence};
}

static part call(const char *name, part a, double value, bool allowed) {
    return allowed ? (part){text_of("%s(%s)", name, a.text), value, ATOM} : rejected;
}

static part random_function(unsigned short *random, part a) {
    const double v = a.value, to_whole = v - round(v);
    const bool small = fabs(v)<4, inside = fabs(v) < 0.9, positive = v> 0.1;
    const struct {
        const char *name;
        double value;
        bool allowed;
    } functions[] = {
        {"sqrt", sqrt(v), positive},
        {"exp", exp(v), small},
        {"log", log(v), positive},
        {"sin", sin(v), small},
        {"cos", cos(v), small},
        {"tan", tan(v), small && is_clear(cos(v))},
        {"sec", 1 / cos(v), small && is_clear(cos(v))},
        {"csc", 1 / sin(v), small && is_clear(sin(v))},
        {"cot", 1 / tan(v), small && is_clear(sin(2 * v))},
        {"asin", asin(v), inside},
        {"acos", acos(v), inside},
        {"atan", atan(v), true},
        {"sinh", sinh(v), small},
        {"cosh", cosh(v), small},
        {"tanh", tanh(v), true},
        {"erf", erf(v), true},
        {"erfc", erfc(v), true},
        {"step", v >= 0, is_clear(v)},
        {"delta", v == 0, is_clear(v)},
        {"abs", fabs(v), is_clear(v)},
        {"floor", floor(v), is_clear(to_whole)},
        {"ceil", ceil(v), is_clear(to_whole)},
        {"square", v * v, true},
        {"cube", v * v * v, true},
        {"recip", 1 / v, is_clear(v)},
    };
    const int i = below(random, sizeof functions / sizeof *functions);
    return call(functions[i].name, a, functions[i].value, functions[i].allowed);
}

static part random_power(unsigned short *random, part a, part global) {
    const part exponents[] = {
        {"2", 2, ATOM},
        {"3", 3, ATOM},
        {"5", 5, ATOM},
        {"12", 12, ATOM},
        {"-1", -1, ATOM},
        {"-6", -6, ATOM},
        {"0.5", 0.5, ATOM},
        {"-1.5", -1.5, ATOM},
        {"1/6", 1 / 6., PRODUCT},
        {"2/3", 2 / 3., PRODUCT},
        {"0.25", 0.25, ATOM},
        {"1.7", 1.7, ATOM},
        global,
        {"1/g", 1 / global.value, PRODUCT},
    };
    const part n = exponents[below(random, sizeof exponents / sizeof *exponents)];
    return is_clear(a.value) ? infix(a, '^', n, POWER, pow(a.value, n.value)) : rejected;
}

static part random_step(unsigned short *random, part a, part b, part c, part global) {
    const part both = {text_of("%s, %s", a.text, b.text), 0, ATOM};
    switch (below(random, 20)) {
    case 0:
    case 1:
    case 2:
        return infix(a, '+', b, SUM, a.value + b.value);
    case 3:
    case 4:
        return infix(a, '-', b, SUM, a.value - b.value);
    case 5:
    case 6:
    case 7:
        return infix(a, '*', b, PRODUCT, a.value * b.value);
    case 8:
    case 9:
        return is_clear(b.value) ? infix(a, '/', b, PRODUCT, a.value / b.value) : rejected;
    case 10:
        return (part){text_of("-%s", within(a, NEGATION)), -a.value, NEGATION};
    case 11:
    case 12:
        return random_power(random, a, global);
    case 13:
        return a.value > 0.1 && fabs(b.value) < 4 ? infix(a, '^', b, POWER, pow(a.value, b.value)) : rejected;
    case 14:
        return below(random, 2) ? call("min", both, fmin(a.value, b.value), is_clear(a.value - b.value))
                                : call("max", both, fmax(a.value, b.value), is_clear(a.value - b.value));
    case 15:
        return call("atan2", both, atan2(a.value, b.value), is_clear(a.value));
    case 16:
        return call("select", (part){text_of("step(%s), %s", c.text, both.text), 0, ATOM},
                    c.value >= 0 ? a.value : b.value, is_clear(c.value));
    default:
        return random_function(random, a);
    }
}

sample random_expression(unsigned seed) {
    unsigned short random[3] = {0x330E, (unsigned short)seed, (unsigned short)(seed * 40503)};
    double v[6];
    for (int i = 0; i < 6; i++)
        v[i] = (0.3 + 1.5 * erand48(random)) * (below(random, 4) ? 1 : -1);
    const point at = {v[0], v[1], v[2], v[3], v[4], seed % 2 ? 6 : v[5]};
    part parts[PARTS] = {{"g", at.g, ATOM}, {"a", at.a, ATOM}, {"b", at.b, ATOM}, {"1", 1, ATOM},
                         {"2", 2, ATOM},    {".5", 0.5, ATOM}, {"0", 0, ATOM},    {"3e-1", 0.3, ATOM},
                         {"z", at.z, ATOM}, {"y", at.y, ATOM}, {"x", at.x, ATOM}};
    for (int count = LEAVES; count < PARTS;) {
        const part a = parts[count - 1 - below(random, 3)], b = parts[below(random, count)];
        const part c = parts[below(random, count)];
        const part next =
            below(random, 2) ? random_step(random, a, b, c, parts[0]) : random_step(random, b, a, c, parts[0]);
        if (fabs(next.value) < 30 && strlen(next.text) < MAX_TEXT)
            parts[count++] = next;
    }
    const part sum =
        infix(parts[PARTS - 2], '+', parts[PARTS - 1], SUM, parts[PARTS - 2].value + parts[PARTS - 1].value);
    return (sample){sum.text, at, sum.value};
}

sample printed_expression(int index) {
    static const char *const chosen[] = {
        "0",
        "x",
        "select(step(-x), 1/0 + sqrt(-1)*y, y)",
        "select(a - 0.5, log(-x), 1e-3*x)",
        "steps(b) * grid(b, a + 0.3) * x + steps(-50) + steps(1e30*x)",
        "curve(x) + curve(x + 5) + wave(-7*y) + surface(x, y) * z",
        "(x^g + y)^(1/g)",
    };
    if (index >= (int)(sizeof chosen / sizeof *chosen))
        return random_expression((unsigned)index);
    return (sample){chosen[index], {0.7, 1.3, -0.4, 0.5, 2, 6}, NAN};
}
