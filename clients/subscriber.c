/* Print the driver's state whenever it changes. For a monitor on the same machine.
 *
 *   cc subscriber.c -o subscriber $(pkg-config --cflags --libs libzmq libcjson)
 *   ./subscriber ipc:///run/carmood/bus
 */
#define _GNU_SOURCE
#include <cjson/cJSON.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <zmq.h>

static const char TOPIC[] = "emotion.state";
static const double STALE_AFTER_S = 2.0;

static double boottime(void) {
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

/* NaN where the field is missing, which fails every comparison. */
static double number(const cJSON *object, const char *name) {
    return cJSON_GetNumberValue(cJSON_GetObjectItemCaseSensitive(object, name));
}

static const char *text(const cJSON *object, const char *name, const char *otherwise) {
    const char *value = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(object, name));
    return value ? value : otherwise;
}

/* Only a fresh, valid state of a known version says anything about the driver. */
static void describe(const cJSON *state, char *line, size_t size) {
    const cJSON *alert;
    if (state && number(state, "v") != 1) {
        snprintf(line, size, "unknown (unsupported version)");
    } else if (!(boottime() - number(state, "sent") <= STALE_AFTER_S)) {
        snprintf(line, size, "unknown (stale)");
    } else {
        if (cJSON_IsTrue(cJSON_GetObjectItemCaseSensitive(state, "valid")))
            snprintf(line, size, "%s", text(state, "emotion", "unsure"));
        else
            snprintf(line, size, "unknown (%s)", text(state, "status", "?"));
        cJSON_ArrayForEach(alert, cJSON_GetObjectItemCaseSensitive(state, "alerts")) {
            size_t used = strlen(line);
            snprintf(line + used, size - used, " ALERT %s %s", text(alert, "kind", "?"), text(alert, "level", "?"));
        }
    }
}

int main(int argc, char **argv) {
    const char *endpoint = argc > 1 ? argv[1] : "ipc:///run/carmood/bus";
    const int timeout_ms = 250;
    void *socket = zmq_socket(zmq_ctx_new(), ZMQ_SUB);
    if (zmq_setsockopt(socket, ZMQ_SUBSCRIBE, TOPIC, strlen(TOPIC)) ||
        zmq_setsockopt(socket, ZMQ_RCVTIMEO, &timeout_ms, sizeof timeout_ms) || zmq_connect(socket, endpoint)) {
        fprintf(stderr, "cannot connect to %s: %s\n", endpoint, zmq_strerror(zmq_errno()));
        return 1;
    }
    cJSON *state = NULL;
    char line[256], shown[256] = "";
    zmq_msg_t frame;
    zmq_msg_init(&frame);
    for (;;) {
        /* A message is two frames: the topic, then the JSON. */
        if (zmq_msg_recv(&frame, socket, 0) >= 0) {
            if (zmq_msg_more(&frame)) continue;
            cJSON_Delete(state);
            state = cJSON_ParseWithLength(zmq_msg_data(&frame), zmq_msg_size(&frame));
        }
        describe(state, line, sizeof line);
        if (strcmp(line, shown)) {
            puts(strcpy(shown, line));
            fflush(stdout);
        }
    }
}
