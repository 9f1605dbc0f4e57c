#include "keys.h"

#include "commands.h"
#include "files.h"
#include "input.h"
#include "report.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zmq.h>

static char *configuration_path(const char *name) {
    return hx_user_path("XDG_CONFIG_HOME", ".config", name);
}

static void read_key(const char *path, const char *remedy, char key[HREX_KEY_BYTES]) {
    if (access(path, F_OK) != 0)
        hx_die_bad_input("%s: %s; %s", path, strerror(errno), remedy);
    const hx_input file = hx_input_read(path);
    const char *word = file.bytes + strspn(file.bytes, " \t\r\n");
    uint8_t decoded[32];
    snprintf(key, HREX_KEY_BYTES, "%s", word);
    if (strcspn(word, " \t\r\n") != HREX_KEY_BYTES - 1 || !zmq_z85_decode(decoded, key))
        hx_die_bad_input("%s: this is not a key, which is one word of 40 characters", path);
    free(file.bytes);
}

void hx_keys_read(const hx_options *options, char server_key[HREX_KEY_BYTES], char secret_key[HREX_KEY_BYTES]) {
    char *secret_path = configuration_path("hrex/secret.key");
    char *usual_server_path = configuration_path("hrex/server.pub");
    const char *server_path = options->text[HX_FLAG_SERVER_KEY];
    if (!server_path)
        server_path = hx_environment("HREX_SERVER_KEY");
    read_key(secret_path, "a tcp server needs a key: run hrex keygen", secret_key);
    read_key(server_path ? server_path : usual_server_path,
             "a tcp server's public key goes here: ask its admin for server.pub", server_key);
    free(secret_path);
    free(usual_server_path);
}

/* False if there is a key already: it is never replaced. */
static bool make_key(const char *path) {
    char public_key[HREX_KEY_BYTES], secret_key[HREX_KEY_BYTES];
    if (hrex_keygen(public_key, secret_key) != HREX_OK)
        hx_die("internal", "this build of ZeroMQ has no CURVE");
    const int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0 && errno == EEXIST)
        return false;
    if (file < 0 || dprintf(file, "%s\n", secret_key) < 0 || close(file) != 0) {
        const int cause = errno;
        unlink(path);
        hx_die("storage_failed", "cannot write %s: %s", path, strerror(cause));
    }
    return true;
}

void hx_command_keygen(const hx_options *options) {
    char *folder = configuration_path("hrex");
    char *path = configuration_path("hrex/secret.key");
    hx_folder_make(folder);
    hx_say(make_key(path) ? "Your secret key is now in %s." : "You already have a secret key, in %s.", path);
    char public_key[HREX_KEY_BYTES], secret_key[HREX_KEY_BYTES];
    read_key(path, "run hrex keygen again", secret_key);
    zmq_curve_public(public_key, secret_key);
    const struct passwd *account = getpwuid(getuid());
    const char *user = account ? account->pw_name : "NAME";
    if (hx_has(options, HX_FLAG_JSON)) {
        hx_print_json(json_pack("{s:s,s:s}", "public_key", public_key, "user", user));
    } else {
        hx_say("Send this line to the server's admin, for its file of authorised keys:");
        printf("%s %s\n", public_key, user);
    }
    free(folder);
    free(path);
}
