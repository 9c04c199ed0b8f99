/* Where each protocol's frames end, and what kind they are. To add a protocol, write its Framing and list it. */
#include <stdlib.h>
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

static size_t number_at(Bytes input, size_t at, size_t size) {
    size_t number = 0;
    while (size--) number = number << 8 | (unsigned char)input.at[at++];
    return number;
}

static void reply(Frame *frame, const char *bytes, size_t size) {
    memcpy(frame->reply + frame->reply_size, bytes, size);
    frame->reply_size += size;
}

static size_t end_of(Bytes input, const char *mark) {
    char *found = memmem(input.at, input.size, mark, strlen(mark));
    return found ? (size_t)(found - input.at) + strlen(mark) : 0;
}

static size_t longline_tcp(Bytes input, Frame *frame) {
    size_t length = input.size < 4 ? 0 : number_at(input, 0, 4);
    if (input.size < 4 + length) return 0;
    frame->kind = kind_of_json((Bytes){input.at + 4, length});
    return 4 + length;
}

static size_t websocket(Bytes input, Frame *frame, Kind kind_of_text(Bytes)) {
    if (input.at[0] == 'H') {
        frame->kind = starts_with(input, "HTTP/1.1 101") ? ANSWER : FAILURE;
        return end_of(input, "\r\n\r\n");
    }
    if (input.size < 2) return 0;
    size_t start = input.at[1] == 126 ? 4 : input.at[1] == 127 ? 10 : 2;
    if (input.size < start) return 0;
    size_t length = start == 2 ? (size_t)input.at[1] : number_at(input, 2, start - 2);
    if (input.size < start + length) return 0;
    bool is_ping = input.at[0] == '\x89' && !length;
    if (is_ping) reply(frame, "\x8a\x80\0\0\0\0", 6);
    frame->kind = is_ping ? IGNORED : input.at[0] == '\x81' ? kind_of_text((Bytes){input.at + start, length}) : FAILURE;
    return start + length;
}

static size_t longline_ws(Bytes input, Frame *frame) { return websocket(input, frame, kind_of_json); }

/* Engine.IO's open, and Socket.IO's connect, ack and event. */
static Kind kind_of_socketio(Bytes text) {
    if (starts_with(text, "42")) return MESSAGE;
    return starts_with(text, "0") || starts_with(text, "40") || starts_with(text, "43") ? ANSWER : FAILURE;
}

static size_t socketio(Bytes input, Frame *frame) { return websocket(input, frame, kind_of_socketio); }

static size_t mqtt(Bytes input, Frame *frame) {
    size_t start = 1, length = 0;
    do {
        if (input.size <= start) return 0;
        length |= (size_t)(input.at[start] & 127) << 7 * (start - 1);
    } while (input.at[start++] & 128);
    if (input.size < start + length) return 0;
    int type = input.at[0] >> 4 & 15, last = (unsigned char)input.at[start + length - 1];
    bool refused = (type == 2 && last) || (type == 9 && last > 2);
    frame->kind = type == 3 ? MESSAGE : refused ? FAILURE : ANSWER;
    if (type == 3 && input.at[0] & 6) {
        reply(frame, "\x40\x02", 2);
        reply(frame, input.at + start + 2 + number_at(input, start, 2), 2);
    }
    return start + length;
}

static size_t nats(Bytes input, Frame *frame) {
    size_t length = end_of(input, "\r\n");
    if (!length) return 0;
    if (starts_with(input, "MSG")) length += strtoul(memrchr(input.at, ' ', length), NULL, 10) + 2;
    if (starts_with(input, "PING")) reply(frame, "PONG\r\n", 6);
    frame->kind = input.at[0] == 'M' ? MESSAGE : input.at[0] == '-' ? FAILURE : starts_with(input, "PONG") ? ANSWER : IGNORED;
    return input.size < length ? 0 : length;
}

/* Each delivery on channel 1 is acked by itself. */
static size_t amqp(Bytes input, Frame *frame) {
    enum { METHOD = 1, BODY = 3, DELIVER = 0x3c003c, NACK = 0x3c0078, CLOSE = 0xa0032, CLOSE_CHANNEL = 0x140028 };
    size_t length = input.size < 7 ? 7 : 8 + number_at(input, 3, 4);
    if (input.size < length) return 0;
    size_t method = input.at[0] == METHOD ? number_at(input, 7, 4) : 0;
    if (method == DELIVER) {
        reply(frame, "\1\0\1\0\0\0\x0d\0\x3c\0\x50", 11);
        reply(frame, input.at + 12 + (unsigned char)input.at[11], 8);
        reply(frame, "\0\xce", 2);
    }
    bool fails = method == NACK || method == CLOSE || method == CLOSE_CHANNEL;
    frame->kind = input.at[0] == BODY ? MESSAGE : fails ? FAILURE : method && method != DELIVER ? ANSWER : IGNORED;
    return length;
}

static const struct {
    const char *name;
    Framing *framing;
} FRAMINGS[] = {
    {"tcp", longline_tcp}, {"ws", longline_ws}, {"socketio", socketio}, {"mqtt", mqtt}, {"nats", nats}, {"amqp", amqp},
};

Framing *framing_named(const char *name) {
    for (size_t at = 0; at < sizeof FRAMINGS / sizeof *FRAMINGS; at++)
        if (strcmp(FRAMINGS[at].name, name) == 0) return FRAMINGS[at].framing;
    fail("no framing is named %s", name);
}
