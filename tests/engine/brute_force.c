/* Energies from their definitions. This shares no search, transform or formula with the engines; it takes only a
 * System's compiled expressions and a state's constants from the model, whose own tests check them. */
#include "model/forces/gb_formulas.h"
#include "suite.h"

#include <complex.h>

typedef struct {
    const hx_system *system;
    const hx_state *state;
    const hx_box *box;
    const real3 *x;
} scene;

static real3 box_vector(const hx_box *box, int row) {
    return as_vectors(box->vectors[row])[0];
}

static real3 reciprocal_vector(const hx_box *box, int row) {
    const real3 normal = hx_cross(box_vector(box, (row + 1) % 3), box_vector(box, (row + 2) % 3));
    return hx_scale(normal, 1 / hx_dot(normal, box_vector(box, row)));
}

static double length(real3 d) {
    return sqrt(hx_norm2(d));
}

/* The shortest of the 27 images around the one that is nearest in fractional coordinates. */
static real3 nearest_image(const hx_box *box, real3 d) {
    for (int row = 0; row < 3; row++)
        d = hx_add_scaled(d, box_vector(box, row), -rint(hx_dot(d, reciprocal_vector(box, row))));
    real3 nearest = d;
    for (int n = 0; n < 27; n++) {
        real3 image = d;
        for (int row = 0, digits = n; row < 3; row++, digits /= 3)
            image = hx_add_scaled(image, box_vector(box, row), digits % 3 - 1);
        nearest = hx_norm2(image) < hx_norm2(nearest) ? image : nearest;
    }
    return nearest;
}

static double distance(const scene *s, int32_t i, int32_t j, bool periodic) {
    const real3 d = hx_sub(s->x[i], s->x[j]);
    return length(periodic ? nearest_image(s->box, d) : d);
}

static bool contains(const int32_t *items, int32_t count, int32_t item) {
    for (int32_t i = 0; i < count; i++)
        if (items[i] == item)
            return true;
    return false;
}

/* Infinite for a pair that is excluded or past the cutoff. */
static double pair_distance(const scene *s, int32_t i, int32_t j, hx_pair_method method, double cutoff,
                            const hx_lists *excluded) {
    if (excluded && contains(excluded->items + excluded->starts[i], excluded->starts[i + 1] - excluded->starts[i], j))
        return INFINITY;
    const double r = distance(s, i, j, method >= HX_CUTOFF_PERIODIC);
    return method == HX_NO_CUTOFF || r < cutoff ? r : INFINITY;
}

static double switch_factor(double r, double start, double cutoff) {
    const double t = (r - start) / (cutoff - start);
    return start < 0 || r < start ? 1 : 1 - 10 * pow(t, 3) + 15 * pow(t, 4) - 6 * pow(t, 5);
}

static double formula_energy(const scene *s, const hx_formula *formula, const double *measures,
                             const double *parameters, double *work) {
    double derivatives[128];
    return hx_formula_evaluate(formula, &(hx_formula_inputs){measures, parameters, s->state->globals}, derivatives,
                               work);
}

/* Terms take OpenMM's image, which far out in a skewed box is not always the nearest. */
static real3 term_bond(const scene *s, real3 from, real3 to, bool periodic) {
    real3 d = hx_sub(to, from);
    for (int row = 2; periodic && row >= 0; row--) {
        const double components[3] = {d.x, d.y, d.z};
        d = hx_add_scaled(d, box_vector(s->box, row), -rint(components[row] / s->box->vectors[row][row]));
    }
    return d;
}

static double angle_between(real3 u, real3 v) {
    return acos(fmax(-1, fmin(1, hx_dot(u, v) / (length(u) * length(v)))));
}

static double measure_of(const scene *s, const hx_measure *measure, const int32_t *atoms, bool periodic) {
    const int *slots = measure->slots;
    if (measure->kind == HX_MEASURE_BOX)
        return s->box->vectors[slots[0]][slots[1]];
    const real3 p0 = s->x[atoms[slots[0]]];
    if (measure->kind >= HX_MEASURE_X)
        return (double[]){p0.x, p0.y, p0.z}[measure->kind - HX_MEASURE_X];
    const real3 u = term_bond(s, p0, s->x[atoms[slots[1]]], periodic);
    if (measure->kind == HX_MEASURE_DISTANCE)
        return length(u);
    const real3 v = term_bond(s, s->x[atoms[slots[1]]], s->x[atoms[slots[2]]], periodic);
    if (measure->kind == HX_MEASURE_ANGLE)
        return angle_between(hx_negate(u), v);
    const real3 normal = hx_cross(v, term_bond(s, s->x[atoms[slots[2]]], s->x[atoms[slots[3]]], periodic));
    return copysign(angle_between(hx_cross(u, v), normal), hx_dot(u, normal));
}

static double terms_energy(const scene *s, const hx_term_force *force) {
    double *work = scratch(hx_formula_scratch_size(force->formula), sizeof(double)), measures[128], energy = 0;
    for (size_t t = 0; t < (size_t)force->count; t++) {
        for (int m = 0; m < force->measure_count; m++)
            measures[m] = measure_of(s, &force->measures[m], force->atoms + t * force->arity, force->periodic);
        energy += formula_energy(s, force->formula, measures, hx_state_row(s->state, &force->table, (int32_t)t), work);
    }
    return energy;
}

static double centroids_energy(scene s, const hx_centroid_force *force) {
    real3 *centres = scratch(force->groups.count, sizeof(real3));
    for (int32_t g = 0; g < force->groups.count; g++)
        for (int32_t k = force->groups.starts[g]; k < force->groups.starts[g + 1]; k++)
            centres[g] = hx_add_scaled(centres[g], s.x[force->groups.items[k]], force->weights[k]);
    s.x = centres;
    return terms_energy(&s, &force->terms);
}

static int times_counted(const hx_pair_force *force, int32_t i, int32_t j) {
    int count = force->group_count == 0;
    for (const hx_interaction_group *g = force->groups; g < force->groups + force->group_count; g++)
        count += (contains(g->sets[0], g->sizes[0], i) && contains(g->sets[1], g->sizes[1], j)) ||
                 (contains(g->sets[0], g->sizes[0], j) && contains(g->sets[1], g->sizes[1], i));
    return count;
}

static double pairs_energy(const scene *s, const hx_pair_force *force) {
    const int width = force->parameter_count;
    double *work = scratch(hx_formula_scratch_size(force->formula), sizeof(double));
    double *parameters = scratch(2 * (size_t)width, sizeof(double)), energy = 0;
    for (int32_t i = 0; i < s->system->atom_count; i++) {
        for (int32_t j = i + 1; j < s->system->atom_count; j++) {
            const int count = times_counted(force, i, j);
            const double r =
                count ? pair_distance(s, i, j, force->method, force->cutoff, &force->exclusions) : INFINITY;
            if (isinf(r))
                continue;
            for (int p = 0; p < 2 * width; p++)
                parameters[p] = hx_state_row(s->state, &force->table, p < width ? i : j)[p % width];
            energy += count * switch_factor(r, force->switch_distance, force->cutoff) *
                      formula_energy(s, force->formula, &r, parameters, work);
        }
    }
    return energy;
}

static double b_spline(int order, double x) {
    if (order == 1)
        return x > 0 && x <= 1;
    return (x * b_spline(order - 1, x) + (order - x) * b_spline(order - 1, x - 1)) / (order - 1);
}

/* For each wave along one axis: what the mesh makes of exp(2 pi i m u / size), for a charge at u. */
static double complex *interpolated_waves(double u, int size) {
    double complex *waves = scratch(size, sizeof(double complex));
    for (int k = 0; k < 5; k++) {
        const double weight = b_spline(5, u - floor(u) + k), point = floor(u) - k;
        for (int m = 0; m < size; m++)
            waves[m] += weight * cexp(2 * HX_PI * I * m * point / size);
    }
    return waves;
}

/* Smooth PME (Essmann and others, 1995), as a plain sum over waves. */
static double mesh_energy(const scene *s, const hx_nonbonded_force *force, const hx_charge_lj *particles) {
    const int *n = force->grid, total = n[0] * n[1] * n[2];
    double complex *structure = scratch(total, sizeof(double complex)), *waves[3];
    for (int32_t atom = 0; atom < s->system->atom_count; atom++) {
        for (int axis = 0; axis < 3; axis++)
            waves[axis] = interpolated_waves(n[axis] * hx_dot(s->x[atom], reciprocal_vector(s->box, axis)), n[axis]);
        for (int row = 0; row < n[0] * n[1]; row++) {
            const double complex across = particles[atom].charge * waves[0][row / n[1]] * waves[1][row % n[1]];
            for (int z = 0; z < n[2]; z++)
                structure[row * n[2] + z] += across * waves[2][z];
        }
    }
    for (int axis = 0; axis < 3; axis++)
        waves[axis] = interpolated_waves(0, n[axis]);
    double energy = 0;
    for (int index = 1; index < total; index++) {
        const int m[3] = {index / (n[1] * n[2]), index / n[2] % n[1], index % n[2]};
        real3 wave = {0, 0, 0};
        double damping = 1;
        for (int axis = 0; axis < 3; axis++) {
            const bool highest = 2 * m[axis] == n[axis];
            /* The highest frequency has no sign of its own; as in OpenMM, it counts as negative. */
            const bool negative = 2 * m[axis] >= n[axis];
            wave = hx_add_scaled(wave, reciprocal_vector(s->box, axis), m[axis] - negative * n[axis]);
            damping *= cabs(waves[axis][m[axis] - highest]);
        }
        energy += exp(-pow(HX_PI / force->ewald_alpha, 2) * hx_norm2(wave)) / hx_norm2(wave) *
                  pow(cabs(structure[index]) / damping, 2);
    }
    const double(*v)[3] = s->box->vectors;
    return HX_COULOMB * energy / (2 * HX_PI * v[0][0] * v[1][1] * v[2][2]);
}

static double lennard_jones(double sigma, double epsilon, double r) {
    return epsilon == 0 ? 0 : 4 * epsilon * (pow(sigma / r, 12) - pow(sigma / r, 6));
}

static double coulomb_kernel(const hx_nonbonded_force *force, double r) {
    const double dielectric = force->reaction_field_dielectric, cutoff = force->cutoff;
    if (force->method == HX_PME)
        return erfc(force->ewald_alpha * r) / r;
    if (force->method == HX_NO_CUTOFF)
        return 1 / r;
    return 1 / r + ((dielectric - 1) * r * r / pow(cutoff, 3) - 3 * dielectric / cutoff) / (2 * dielectric + 1);
}

static double nonbonded_energy(const scene *s, const hx_nonbonded_force *force) {
    hx_charge_lj *p = scratch(s->system->atom_count, sizeof *p),
                 *exceptions = scratch(force->exception_count, sizeof *p);
    hx_state_particles(s->state, p);
    hx_state_exceptions(s->state, exceptions);
    double energy = force->method == HX_PME ? mesh_energy(s, force, p) : 0;
    for (int32_t i = 0; i < s->system->atom_count; i++) {
        for (int32_t j = i + 1; j < s->system->atom_count; j++) {
            const double r = pair_distance(s, i, j, force->method, force->cutoff, &force->exclusions);
            if (isinf(r))
                continue;
            energy +=
                p[i].charge * p[j].charge == 0 ? 0 : HX_COULOMB * p[i].charge * p[j].charge * coulomb_kernel(force, r);
            energy += switch_factor(r, force->switch_distance, force->cutoff) *
                      lennard_jones((p[i].sigma + p[j].sigma) / 2, sqrt(p[i].epsilon * p[j].epsilon), r);
        }
    }
    for (int32_t e = 0; e < force->exception_count; e++) {
        const int32_t i = force->exception_atoms[e].atoms[0], j = force->exception_atoms[e].atoms[1];
        const double r = fmax(length(term_bond(s, s->x[i], s->x[j], force->exceptions_periodic)), 1e-20);
        energy += HX_COULOMB * exceptions[e].charge / r + lennard_jones(exceptions[e].sigma, exceptions[e].epsilon, r);
        if (force->method == HX_PME)
            energy -= HX_COULOMB * p[i].charge * p[j].charge * erf(force->ewald_alpha * r) / r;
    }
    return energy;
}

/* The integral over shells around an atom, from its own radius out, of their share inside a sphere, over s^2. */
static double screening(double r, double own, double sphere) {
    const double inner = fmax(own, fabs(r - sphere)), outer = r + sphere;
    if (outer <= own)
        return 0;
    const double whole_shells = sphere - r > own ? 1 / own - 1 / inner : 0;
    return whole_shells + (1 / inner - 1 / outer) / 2 - log(outer / inner) / (4 * r) -
           (r * r - sphere * sphere) / (8 * r) * (1 / (inner * inner) - 1 / (outer * outer));
}

static double gbsa_energy(const scene *s, const hx_gbsa_force *force) {
    const int32_t count = s->system->atom_count;
    const hx_gbsa_particle *p = force->particles;
    const double prefactor = HX_COULOMB * (1 / force->solvent_dielectric - 1 / force->solute_dielectric);
    double *born = scratch(count, sizeof(double)), energy = 0;
    for (int32_t i = 0; i < count; i++) {
        const double own = p[i].radius - 0.009;
        double psi = 0;
        for (int32_t j = 0; j < count; j++) {
            const double r = pair_distance(s, i, j, force->method, force->cutoff, NULL);
            psi += j == i || isinf(r) ? 0 : own * screening(r, own, (p[j].radius - 0.009) * p[j].scale);
        }
        born[i] = 1 / (1 / own - tanh(psi - 0.8 * psi * psi + 4.85 * pow(psi, 3)) / p[i].radius);
        energy += 4 * HX_PI * force->surface_energy * pow(p[i].radius + 0.14, 2) * pow(p[i].radius / born[i], 6);
        for (int32_t j = 0; j <= i; j++) {
            const double r = pair_distance(s, i, j, force->method, force->cutoff, NULL), product = born[i] * born[j];
            const double kernel = 1 / sqrt(r * r + product * exp(-r * r / (4 * product)));
            const double shift = force->method == HX_NO_CUTOFF ? 0 : 1 / force->cutoff;
            energy += isinf(r) ? 0 : prefactor * p[i].charge * p[j].charge * (j == i ? kernel / 2 : kernel - shift);
        }
    }
    return energy;
}

/* The first two passes, with the formula for any distance. Returns the energy. */
static double custom_gb_pass(const scene *s, const hx_custom_gb_force *force, hx_gb_pass_id id, double *sums) {
    const int32_t count = s->system->atom_count;
    const hx_gb_pass *pass = &force->formulas->passes[id];
    double *work =
        scratch(hx_formula_scratch_size(pass->of_atom) + hx_formula_scratch_size(pass->of_pair), sizeof *work);
    double(*outputs)[HX_GB_FIRST_TERM + HX_GB_MOST_TERMS] = scratch(count, sizeof *outputs), energy = 0;
    for (int32_t i = 0; i < count; i++) {
        const double measures[] = {sums[i], s->x[i].x, s->x[i].y, s->x[i].z};
        const hx_formula_inputs inputs = {measures, force->parameters + (size_t)i * force->parameter_count,
                                          s->state->globals};
        energy += hx_formula_evaluate(pass->of_atom, &inputs, outputs[i], work);
    }
    for (int32_t i = 0; i < count; i++) {
        for (int32_t j = id == HX_GB_ENERGY ? i + 1 : 0; j < count; j++) {
            const double r = pair_distance(s, i, j, force->method, force->cutoff, NULL);
            if (j == i || isinf(r))
                continue;
            const double measures[] = {
                r * r, r, 1 / r, !isinf(pair_distance(s, i, j, force->method, force->cutoff, &force->exclusions))};
            double terms[2 * HX_GB_MOST_TERMS], derivatives[1 + 2 * HX_GB_MOST_CARRIED_VALUES];
            for (int k = 0; k < 2 * pass->term_count; k++)
                terms[k] = outputs[k % 2 ? j : i][HX_GB_FIRST_TERM + k / 2];
            *(id == HX_GB_ENERGY ? &energy : &sums[i]) +=
                hx_formula_evaluate(pass->of_pair, &(hx_formula_inputs){measures, terms, NULL}, derivatives, work);
        }
    }
    return energy;
}

static double custom_gb_energy(const scene *s, const hx_custom_gb_force *force) {
    double *sums = scratch(s->system->atom_count, sizeof *sums);
    custom_gb_pass(s, force, HX_GB_SCREENING, sums);
    return custom_gb_pass(s, force, HX_GB_ENERGY, sums);
}

static real3 site_position(const hx_virtual_site *site, const real3 *x) {
    real3 origin = {0, 0, 0}, ex = {0, 0, 0}, ey = {0, 0, 0};
    for (int k = 0; k < site->parent_count; k++) {
        origin = hx_add_scaled(origin, x[site->parents[k]], site->weights[k]);
        ex = hx_add_scaled(ex, x[site->parents[k]], site->x_weights[k]);
        ey = hx_add_scaled(ey, x[site->parents[k]], site->y_weights[k]);
    }
    if (site->kind == HX_SITE_AVERAGE)
        return origin;
    const bool local = site->kind == HX_SITE_LOCAL_COORDINATES;
    if (!local) {
        origin = x[site->parents[0]];
        ex = hx_sub(x[site->parents[1]], origin);
        ey = hx_sub(x[site->parents[2]], origin);
    }
    const real3 ez = hx_cross(ex, ey), axes[3] = {ex, local ? hx_cross(ez, ex) : ey, ez};
    for (int k = 0; k < 3; k++)
        origin = hx_add_scaled(origin, axes[k], local ? site->position[k] / length(axes[k]) : site->weights[k]);
    return origin;
}

evaluation brute_force(const fixture *f, const hx_replica_data *frame, int32_t row) {
    const hx_system *system = f->system;
    real3 *x = as_vectors(copy_frame(f, frame).positions);
    for (int32_t k = 0; k < system->site_count; k++)
        x[system->sites[k].atom] = site_position(&system->sites[k], x);
    const scene s = {system, f->states[row], &frame->box, x};
    const double(*v)[3] = frame->box.vectors;
    evaluation result = {.by_force = scratch(system->force_count, sizeof(double))};
    for (int k = 0; k < system->force_count; k++) {
        const hx_force *force = &system->forces[k];
        result.by_force[k] = force->kind == HX_FORCE_TERMS       ? terms_energy(&s, &force->terms)
                             : force->kind == HX_FORCE_NONBONDED ? nonbonded_energy(&s, &force->nonbonded)
                             : force->kind == HX_FORCE_PAIRS     ? pairs_energy(&s, &force->pairs)
                             : force->kind == HX_FORCE_CENTROIDS ? centroids_energy(s, &force->centroids)
                             : force->kind == HX_FORCE_GBSA      ? gbsa_energy(&s, &force->gbsa)
                             : force->kind == HX_FORCE_CUSTOM_GB ? custom_gb_energy(&s, &force->custom_gb)
                                                                 : 0;
        result.by_force[k] += s.state->constant_energies[k];
        result.by_force[k] += system->periodic ? s.state->volume_coefficients[k] / (v[0][0] * v[1][1] * v[2][2]) : 0;
        result.energy += result.by_force[k];
    }
    return result;
}
