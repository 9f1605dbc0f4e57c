#include "sampling/samplers/spacing.h"

#include <math.h>
#include <sys/param.h>

enum { MOST_RESPACINGS = 3 };

/* Of a segment between corners. A force constant that grows a millionfold needs gaps this narrow at its weak end. */
static const double NARROWEST_GAP = 0x1p-20;

/* Over the root of the number of samples, about two standard errors of a measured length. Rungs are set that much
 * nearer than the goal, or half of them would fall short when they are measured. */
static const double MARGIN = 1.5;

/* ---- Lengths ---- */

static double overlap_at(double length) {
    const double step = 0.05;
    double sum = 0;
    for (int i = -160; i <= 160; i++)
        sum += exp(-(i * step) * (i * step) / 2) / cosh(length * i * step / 2);
    return sum * step / sqrt(2 * M_PI) * exp(-length * length / 8);
}

/* Past the longest, the overlap is under 1e-4: too little to measure. */
double hx_overlap_length(double overlap) {
    double shortest = 0;
    double longest = 8;
    for (int i = 0; i < 24; i++) {
        const double middle = (shortest + longest) / 2;
        *(overlap_at(middle) > overlap ? &shortest : &longest) = middle;
    }
    return longest;
}

/* ---- Rungs ---- */

hx_spacing hx_spacing_of_corners(int32_t corner_count) {
    hx_spacing spacing = {.count = corner_count};
    for (int32_t i = 0; i < corner_count; i++)
        spacing.rungs[i] = (hx_rung){i, i + 1 < corner_count ? NAN : 1};
    return spacing;
}

bool hx_spacing_is_valid(const hx_spacing *spacing, int32_t corner_count, const hx_spacing_goal *goal) {
    if (spacing->count < 2 || spacing->count > goal->most || spacing->respacings < 0 ||
        spacing->respacings > MOST_RESPACINGS)
        return false;
    const hx_rung *last = &spacing->rungs[spacing->count - 1];
    bool is_valid = spacing->rungs[0].position == 0 && last->position == corner_count - 1 && last->overlap == 1;
    bool has_unmeasured = false;
    for (const hx_rung *rung = spacing->rungs; rung < last; rung++) {
        is_valid &= rung[1].position > rung->position && rung[1].position <= floor(rung->position) + 1 &&
                    !(rung->overlap < 0 || rung->overlap > 1);
        has_unmeasured |= isnan(rung->overlap);
    }
    return is_valid && has_unmeasured;
}

static bool falls_short(const hx_rung *rung, const hx_spacing_goal *goal) {
    return rung->overlap < goal->overlap;
}

bool hx_spacing_jumps(const hx_spacing *spacing, int32_t rung, const hx_spacing_goal *goal) {
    const hx_rung *pair = &spacing->rungs[rung];
    return falls_short(pair, goal) && pair[1].position - pair[0].position <= NARROWEST_GAP;
}

/* The worst pairs first, while there is room. */
static bool bisect(hx_spacing *spacing, const hx_spacing_goal *goal) {
    const int32_t count_before = spacing->count;
    hx_rung *rungs = spacing->rungs;
    while (spacing->count < goal->most) {
        int32_t worst = -1;
        for (int32_t i = 0; i + 1 < spacing->count; i++)
            if (falls_short(&rungs[i], goal) && !hx_spacing_jumps(spacing, i, goal) &&
                (worst < 0 || rungs[i].overlap < rungs[worst].overlap))
                worst = i;
        if (worst < 0)
            break;
        for (int32_t i = spacing->count++; i > worst + 1; i--)
            rungs[i] = rungs[i - 1];
        rungs[worst].overlap = NAN;
        rungs[worst + 1] = (hx_rung){(rungs[worst].position + rungs[worst + 2].position) / 2, NAN};
    }
    return spacing->count > count_before;
}

/* ---- Respacing ---- */

/* The pairs between two rungs that stay where they are: corners, and the two sides of a jump. */
typedef struct {
    const hx_rung *rungs;
    int32_t pairs;
    int32_t wanted; /* pairs */
    double length;
    bool falls_short;
} segment;

static int32_t find_segments(const hx_spacing *spacing, const hx_spacing_goal *goal, segment *segments) {
    int32_t count = 0;
    bool follows_jump = false;
    for (int32_t i = 0; i + 1 < spacing->count; i++) {
        const hx_rung *rung = &spacing->rungs[i];
        const bool jumps = hx_spacing_jumps(spacing, i, goal);
        if (i == 0 || jumps || follows_jump || rung->position == floor(rung->position))
            segments[count++] = (segment){.rungs = rung};
        segment *part = &segments[count - 1];
        part->pairs++;
        part->length += jumps ? 0 : hx_overlap_length(rung->overlap);
        part->falls_short |= !jumps && falls_short(rung, goal);
        follows_jump = jumps;
    }
    return count;
}

/* The margin grows with each try. After the first, a segment that will do is left alone. */
static int32_t pairs_wanted(const segment *part, const hx_spacing_goal *goal, int32_t respacings) {
    const double margin = MARGIN * (1 + respacings / 2.0) / sqrt((double)goal->samples);
    const double needed = ceil(part->length * (1 + margin) / hx_overlap_length(goal->overlap));
    const int32_t pairs = (int32_t)fmax(1, fmin(needed, goal->most));
    if (part->falls_short)
        return respacings > 0 ? MAX(pairs, part->pairs) : pairs;
    return respacings > 0 ? part->pairs : MIN(pairs, part->pairs);
}

/* Takes pairs from the segments that miss them least. */
static void ration(segment *segments, int32_t count, int32_t most_pairs) {
    int32_t excess = -most_pairs;
    for (int32_t i = 0; i < count; i++)
        excess += segments[i].wanted;
    for (; excess > 0; excess--) {
        segment *richest = segments;
        for (segment *part = segments; part < segments + count; part++)
            if (part->wanted > 1 &&
                (richest->wanted == 1 || part->length / (part->wanted - 1) < richest->length / (richest->wanted - 1)))
                richest = part;
        richest->wanted--;
    }
}

/* To the fewest decimals that move a rung by at most a fiftieth of the gaps beside it. */
static void tidy(hx_rung *rung, double next_position) {
    const double gap = fmin(rung->position - rung[-1].position, next_position - rung->position);
    const double scale = pow(10, ceil(log10(25 / gap)));
    rung->position = round(rung->position * scale) / scale;
}

/* Of the position by the length. */
static double slope_of(const hx_rung *pair) {
    return (pair[1].position - pair->position) / hx_overlap_length(pair->overlap);
}

/* The position at a share of a pair's length. It follows a monotone cubic that bends as the pairs beside it suggest,
 * since a path is often far steeper at one end of a pair than at the other. */
static double position_within(const segment *part, const hx_rung *pair, double share) {
    const bool has_before = pair > part->rungs;
    const bool has_after = pair + 1 < part->rungs + part->pairs;
    /* The slopes at its ends, over its own. */
    double start = has_before ? 2 / (1 + slope_of(pair) / slope_of(pair - 1)) : 1;
    double end = has_after ? 2 / (1 + slope_of(pair) / slope_of(pair + 1)) : 1;
    start = has_before ? start : fmin(1 / end, 3);
    end = has_after ? end : fmin(1 / start, 3);
    const double rest = 1 - share;
    const double part_of_gap = share + share * rest * ((start - 1) * rest - (end - 1) * share);
    return pair->position + part_of_gap * (pair[1].position - pair->position);
}

/* Writes part->wanted rungs, the segment's first among them. */
static void spread(const segment *part, hx_rung *rungs) {
    const hx_rung *old = part->rungs;
    const hx_rung *end = part->rungs + part->pairs;
    double passed = 0; /* the length up to `old` */
    double length = hx_overlap_length(old->overlap);
    rungs[0] = (hx_rung){old->position, NAN};
    for (int32_t i = 1; i < part->wanted; i++) {
        const double aim = part->length * i / part->wanted;
        while (old + 1 < end && passed + length < aim) {
            passed += length;
            length = hx_overlap_length((++old)->overlap);
        }
        rungs[i] = (hx_rung){position_within(part, old, (aim - passed) / length), NAN};
    }
    for (int32_t i = 1; i < part->wanted; i++)
        tidy(&rungs[i], i + 1 < part->wanted ? rungs[i + 1].position : end->position);
}

static bool respace(hx_spacing *spacing, const hx_spacing_goal *goal) {
    const hx_spacing old = *spacing;
    segment segments[HX_MOST_RUNGS];
    const int32_t count = find_segments(&old, goal, segments);
    for (int32_t i = 0; i < count; i++)
        segments[i].wanted = pairs_wanted(&segments[i], goal, old.respacings);
    ration(segments, count, goal->most - 1);
    bool has_changed = false;
    spacing->count = 0;
    for (const segment *part = segments; part < segments + count; part++) {
        const bool stays = part->wanted == part->pairs && (part->pairs == 1 || !part->falls_short);
        for (int32_t i = 0; stays && i < part->pairs; i++)
            spacing->rungs[spacing->count + i] = part->rungs[i];
        if (!stays)
            spread(part, spacing->rungs + spacing->count);
        spacing->count += part->wanted;
        has_changed |= !stays;
    }
    spacing->rungs[spacing->count++] = old.rungs[old.count - 1];
    spacing->respacings++;
    return has_changed;
}

void hx_spacing_even_out(hx_spacing *spacing) {
    const hx_spacing old = *spacing;
    segment segments[HX_MOST_RUNGS];
    const int32_t count = find_segments(&old, &(hx_spacing_goal){0}, segments);
    for (int32_t i = 0; i < count; i++)
        segments[i].wanted = old.count;
    ration(segments, count, old.count - 1);
    for (int32_t i = 0, first = 0; i < count; first += segments[i++].wanted)
        spread(&segments[i], spacing->rungs + first);
}

bool hx_spacing_refine(hx_spacing *spacing, const hx_spacing_goal *goal) {
    if (spacing->respacings == 0 && bisect(spacing, goal))
        return true;
    if (spacing->respacings < MOST_RESPACINGS && respace(spacing, goal))
        return true;
    return bisect(spacing, goal);
}
