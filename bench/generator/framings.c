/* Where each protocol's frames end, and what kind they are. To add a protocol, write its Framing and list it. */
#include <string.h>

#include "generator.h"

static bool starts_with(Bytes bytes, const char *text) {
    return bytes.size >= strlen(text) && memcmp(bytes.at, text, strlen(text)) == 0;
}

/* Every request of a plan has the ref 1. A gap or a close spoils a measurement as an error does. */
static Kind kind_of_json(Bytes json) {
    if (starts_with(json, "{\"event\":\"message\"")) return MESSAGE;
    if (starts_with(json, "{\"ref\":1,\"result\"")) return ANSWER;
    return json.size ? FAILURE : IGNORED;
}

static size_t longline_tcp(Bytes input, Kind *kind) {
    if (input.size < 4) return 0;
    size_t length = 0;
    for (int at = 0; at < 4; at++) length = length << 8 | (unsigned char)input.at[at];
    if (input.size < 4 + length) return 0;
    *kind = kind_of_json((Bytes){input.at + 4, length});
    return 4 + length;
}

static const struct {
    const char *name;
    Framing *framing;
} FRAMINGS[] = {{"tcp", longline_tcp}};

Framing *framing_named(const char *name) {
    for (size_t at = 0; at < sizeof FRAMINGS / sizeof *FRAMINGS; at++)
        if (strcmp(FRAMINGS[at].name, name) == 0) return FRAMINGS[at].framing;
    fail("no framing is named %s", name);
}
