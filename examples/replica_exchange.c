/* Replica exchange driven by a client: hrexd steps and evaluates, and this program decides the swaps.
 *
 *     replica_exchange ADDRESS SYSTEM.xml STATE.xml LADDER ITERATIONS
 *
 * It prints, for each pair of neighbouring states, the share of swaps that were accepted and their difference in free
 * energy, by exponential averaging from both sides to the midpoint. The files are not compressed. */
#include <hrex.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_STATES = 64, STEPS = 250, SEED = 1 };

typedef struct {
    char *bytes;
    size_t size;
} text;

typedef struct {
    int tried, accepted;
    double forward, backward; /* sums of exp(-work / 2) */
} neighbours;

static hrex_client *client;

static void check(hrex_status status) {
    if (status != HREX_OK) {
        fprintf(stderr, "%s: %s\n", hrex_status_name(status), hrex_error(client));
        exit(1);
    }
}

static text read_text(const char *path) {
    text content = {0};
    size_t capacity = 0;
    FILE *file = fopen(path, "r");
    const ssize_t size = file ? getdelim(&content.bytes, &capacity, '\0', file) : -1;
    if (size < 0) {
        fprintf(stderr, "cannot read %s\n", path);
        exit(2);
    }
    fclose(file);
    content.size = (size_t)size;
    return content;
}

static int64_t define_ladder(const char *system_path, const char *table_path) {
    const text xml = read_text(system_path), table = read_text(table_path);
    char system[HREX_SYSTEM_ID_BYTES];
    check(hrex_load_system(client, xml.bytes, xml.size, system, NULL));
    hrex_request *request = hrex_request_new(client, "define_states");
    hrex_set_text(request, "system", system);
    hrex_set_data(request, "table", table.bytes, table.size);
    hrex_value *reply = NULL;
    check(hrex_call(request, &reply));
    const int64_t ladder = hrex_as_int(hrex_get(reply, "ladder"), -1);
    hrex_reply_free(reply);
    free(xml.bytes);
    free(table.bytes);
    return ladder;
}

/* Replica i starts in state i. Returns their number. */
static size_t create_replicas(int64_t ladder, const char *state_path, int64_t replicas[MOST_STATES]) {
    const text frame = read_text(state_path);
    hrex_request *request = hrex_request_new(client, "create_replicas");
    hrex_set_int(request, "ladder", ladder);
    hrex_set_data(request, "frame", frame.bytes, frame.size);
    hrex_set_int(request, "seed", SEED);
    hrex_value *reply = NULL;
    check(hrex_call(request, &reply));
    const size_t count = hrex_count(hrex_get(reply, "replicas"));
    if (count > MOST_STATES) {
        fprintf(stderr, "this example takes up to %d states\n", MOST_STATES);
        exit(2);
    }
    for (size_t i = 0; i < count; i++)
        replicas[i] = hrex_as_int(hrex_item(hrex_get(reply, "replicas"), i), -1);
    hrex_reply_free(reply);
    free(frame.bytes);

    check(hrex_minimize(client, replicas, count));
    request = hrex_request_new(client, "write_replicas");
    hrex_set_ints(request, "replicas", replicas, count);
    hrex_set_bool(request, "thermalize", true);
    hrex_set_bool(request, "constrain", true);
    check(hrex_call(request, NULL));
    return count;
}

/* replicas[k] is in state k, before and after. Even and odd pairs take turns. */
static void exchange(int64_t *replicas, size_t count, long iteration, neighbours *pairs) {
    static double u[MOST_STATES * MOST_STATES];
    check(hrex_reduced_energies(client, replicas, count, count, u));
    for (size_t k = 0; k + 1 < count; k++) {
        const double *lower = &u[k * count], *upper = &u[(k + 1) * count];
        const double forward = lower[k + 1] - lower[k], backward = upper[k] - upper[k + 1];
        pairs[k].forward += exp(-forward / 2);
        pairs[k].backward += exp(-backward / 2);
        if (k % 2 != (size_t)iteration % 2)
            continue;
        pairs[k].tried++;
        if (drand48() < exp(-forward - backward)) {
            const int64_t moved = replicas[k];
            replicas[k] = replicas[k + 1];
            replicas[k + 1] = moved;
            pairs[k].accepted++;
        }
    }
    int64_t states[MOST_STATES];
    for (size_t k = 0; k < count; k++)
        states[k] = (int64_t)k;
    check(hrex_assign_states(client, replicas, count, states));
}

int main(int argc, char **argv) {
    const long iterations = argc == 6 ? strtol(argv[5], NULL, 10) : 0;
    if (iterations < 2) {
        fputs("usage: replica_exchange ADDRESS SYSTEM.xml STATE.xml LADDER ITERATIONS\n", stderr);
        return 2;
    }
    hrex_options options = HREX_OPTIONS;
    options.address = argv[1];
    check(hrex_connect(&options, &client));
    const int64_t ladder = define_ladder(argv[2], argv[4]);
    int64_t replicas[MOST_STATES];
    const size_t count = create_replicas(ladder, argv[3], replicas);

    neighbours pairs[MOST_STATES] = {0};
    srand48(SEED);
    check(hrex_step(client, replicas, count, STEPS * (iterations / 10 + 1))); /* equilibration */
    for (long iteration = 0; iteration < iterations; iteration++) {
        check(hrex_step(client, replicas, count, STEPS));
        exchange(replicas, count, iteration, pairs);
    }
    puts("state\taccepted\tdelta_f_in_kT");
    for (size_t k = 0; k + 1 < count; k++)
        printf("%zu\t%.3f\t%.4f\n", k, (double)pairs[k].accepted / pairs[k].tried,
               log(pairs[k].backward / pairs[k].forward));

    hrex_request *request = hrex_request_new(client, "free_states"); /* and with them, their replicas */
    hrex_set_int(request, "ladder", ladder);
    check(hrex_call(request, NULL));
    hrex_close(client);
    return 0;
}
