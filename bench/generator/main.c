/* generator FRAMING PORT
 *
 * The input is the number of clients, and for each a line of four numbers (answers to its greeting, audience,
 * size of the greeting, size of the request) followed by those bytes. It says "ready" when all are connected.
 * Then each line "SECONDS WINDOW" is one run, which is answered with a line of JSON.
 */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "generator.h"

enum { SILENCE_US = 5 * 1000 * 1000 };

static Client *clients;
static size_t client_count;

void fail(const char *format, ...) {
    va_list values;
    va_start(values, format);
    fputs("generator: ", stderr);
    vfprintf(stderr, format, values);
    fputc('\n', stderr);
    exit(1);
}

void *resized(void *memory, size_t size) {
    if (!(memory = realloc(memory, size ? size : 1))) fail("out of memory");
    return memory;
}

uint64_t now_us(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000 + (uint64_t)time.tv_nsec / 1000;
}

static void read_bytes(Bytes *bytes) {
    bytes->at = resized(NULL, bytes->size);
    if (fread(bytes->at, 1, bytes->size, stdin) != bytes->size) fail("the plan is cut short");
}

static void read_plan(void) {
    if (scanf("%zu", &client_count) != 1) fail("the plan must start with the number of clients");
    clients = resized(NULL, client_count * sizeof *clients);
    for (Client *client = clients; client < clients + client_count; client++) {
        *client = (Client){0};
        int fields = scanf("%d %d %zu %zu", &client->answers_to_greeting, &client->audience, &client->greeting.size,
                           &client->request.size);
        if (fields != 4 || getchar() != '\n') fail("the plan has a bad line for client %td", client - clients);
        read_bytes(&client->greeting);
        read_bytes(&client->request);
        client->stamp = stamp_in(client->request);
        if (client->request.size && !client->stamp) fail("the request of client %td has no stamp", client - clients);
    }
}

static Client *next_sender(void) {
    static size_t turn;
    for (size_t tried = 0; tried < client_count; tried++)
        if (clients[turn = (turn + 1) % client_count].stamp) return &clients[turn];
    fail("no client of the plan sends");
}

/* The senders take turns. A message is in flight until the whole of its audience has it. */
static void run(double seconds, int64_t window) {
    counts = (Counts){0};
    uint64_t began = now_us(), moved = began, end = began + (uint64_t)(seconds * 1e6);
    Client *sender = next_sender();
    while (now_us() < end || (counts.delivered < counts.due && now_us() < moved + SILENCE_US)) {
        while (now_us() < end && (int64_t)(counts.due - counts.delivered) <= (window - 1) * sender->audience) {
            tally_send(sender, (uint32_t)(sender - clients));
            client_write(sender, sender->request);
            sender = next_sender();
        }
        uint64_t before = counts.delivered;
        clients_poll(100);
        if (counts.delivered > before) moved = now_us();
    }
    tally_report((moved > end ? moved - began : end - began) / 1e6);
}

int main(int count, char **arguments) {
    if (count != 3) fail("usage: generator FRAMING PORT");
    setvbuf(stdout, NULL, _IOLBF, 0);
    read_plan();
    tally_prepare(clients, client_count);
    clients_open(clients, client_count, atoi(arguments[2]), framing_named(arguments[1]));
    puts("ready");
    double seconds;
    for (int window; scanf("%lf %d", &seconds, &window) == 2;) run(seconds, window);
}
