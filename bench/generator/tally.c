/* Stamps each message with its sender, number and time, and checks and times every arrival. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "generator.h"

/* A stamp is this mark and three hexadecimal numbers. */
static const char MARK[] = "@@";
enum { SENDER_AT = 2, NUMBER_AT = 8, TIME_AT = 16, STAMP_SIZE = 30 };
enum { BUCKET_US = 10, BUCKETS = 1000 * 1000 };

/* One for each recipient and sender, in a table with open addressing. A free one has the pair 0. */
typedef struct {
    uint64_t pair, last_number;
} Stream;

Counts counts;
static Stream *streams;
static size_t capacity, streams_left;
static uint32_t delays[BUCKETS];

static void write_hex(char *from, char *to, uint64_t number) {
    for (; to > from; number >>= 4) *--to = "0123456789abcdef"[number & 15];
}

static uint64_t read_hex(const char *from, const char *to) {
    uint64_t number = 0;
    for (; from < to; from++) number = number << 4 | (uint64_t)(*from <= '9' ? *from - '0' : *from - 'a' + 10);
    return number;
}

void tally_prepare(const Client *all, size_t count) {
    for (size_t at = 0; at < count; at++) streams_left += all[at].audience;
    if (!streams_left) streams_left = count; /* Then the messages come from outside. */
    capacity = 2 * streams_left + 1;
    streams = memset(resized(NULL, capacity * sizeof *streams), 0, capacity * sizeof *streams);
}

/* NULL if there are more than the plan has room for: then some message went to a stranger. */
static Stream *stream_of(uint64_t recipient, uint64_t sender) {
    uint64_t pair = (recipient + 1) << 32 | sender;
    size_t at = (pair * 0x9e3779b97f4a7c15 >> 24) % capacity;
    while (streams[at].pair && streams[at].pair != pair) at = (at + 1) % capacity;
    if (!streams[at].pair) {
        if (!streams_left) return NULL;
        streams_left--;
        streams[at].pair = pair;
    }
    return &streams[at];
}

char *stamp_in(Bytes bytes) {
    char *stamp = bytes.size ? memmem(bytes.at, bytes.size, MARK, strlen(MARK)) : NULL;
    return stamp && stamp + STAMP_SIZE <= bytes.at + bytes.size ? stamp : NULL;
}

void tally_send(Client *sender, uint32_t index) {
    char *stamp = sender->stamp;
    write_hex(stamp + SENDER_AT, stamp + NUMBER_AT, index);
    write_hex(stamp + NUMBER_AT, stamp + TIME_AT, ++sender->sent);
    write_hex(stamp + TIME_AT, stamp + STAMP_SIZE, now_us());
    counts.sent++;
    counts.due += sender->audience;
}

void tally_arrival(uint32_t recipient, Bytes frame) {
    char *stamp = stamp_in(frame);
    if (!stamp) return;
    Stream *stream = stream_of(recipient, read_hex(stamp + SENDER_AT, stamp + NUMBER_AT));
    uint64_t number = read_hex(stamp + NUMBER_AT, stamp + TIME_AT);
    if (!stream || number <= stream->last_number) {
        counts.misplaced++;
        return;
    }
    stream->last_number = number;
    counts.delivered++;
    uint64_t bucket = (now_us() - read_hex(stamp + TIME_AT, stamp + STAMP_SIZE)) / BUCKET_US;
    delays[bucket < BUCKETS ? bucket : BUCKETS - 1]++;
}

static double delay_ms(double share) {
    size_t bucket = 0;
    for (uint64_t seen = 0; bucket < BUCKETS - 1 && (seen += delays[bucket]) < share * counts.delivered;) bucket++;
    return (bucket + 0.5) * BUCKET_US / 1000;
}

void tally_report(double seconds) {
    printf("{\"seconds\": %f, \"sent\": %" PRIu64 ", \"delivered\": %" PRIu64 ", \"lost\": %" PRId64
           ", \"misplaced\": %" PRIu64 ", \"p50_ms\": %f, \"p99_ms\": %f, \"last_ms\": %f}\n",
           seconds, counts.sent, counts.delivered, (int64_t)(counts.due - counts.delivered), counts.misplaced,
           delay_ms(0.5), delay_ms(0.99), delay_ms(1));
    memset(delays, 0, sizeof delays);
}
