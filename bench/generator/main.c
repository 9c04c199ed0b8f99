/* generator FRAMING PORT SOURCE_ADDRESS
 *
 * The input is the number of clients, and for each its audience and the number of steps in its greeting, and then
 * those steps and its request, each after its size. It says "ready" when all are connected. Then each line is a
 * command, and gets one line in answer:
 *
 *   run SECONDS WINDOW RATE    sends, at most RATE a second unless that is 0, and reports as JSON
 *   expect                     reports once every client has had one message from outside
 *   persist                    has clients that are cut off connect again
 *   return                     says how many have done so, once all are back
 */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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
    if (scanf("%zu", &bytes->size) != 1 || getchar() != '\n') fail("the plan lacks a size");
    bytes->at = resized(NULL, bytes->size);
    if (fread(bytes->at, 1, bytes->size, stdin) != bytes->size) fail("the plan is cut short");
}

static void read_plan(void) {
    if (scanf("%zu", &client_count) != 1) fail("the plan must start with the number of clients");
    clients = resized(NULL, client_count * sizeof *clients);
    for (Client *client = clients; client < clients + client_count; client++) {
        *client = (Client){0};
        if (scanf("%d %d", &client->audience, &client->steps) != 2) fail("the plan lacks client %td", client - clients);
        client->greeting = resized(NULL, client->steps * sizeof(Bytes));
        for (int step = 0; step < client->steps; step++) read_bytes(&client->greeting[step]);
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
static void run(double seconds, int64_t window, double rate) {
    uint64_t began = now_us(), moved = began, end = began + (uint64_t)(seconds * 1e6);
    Client *sender = seconds ? next_sender() : NULL;
    while (now_us() < end || (counts.delivered < counts.due && now_us() < moved + SILENCE_US)) {
        while (now_us() < end && (int64_t)(counts.due - counts.delivered) <= (window - 1) * sender->audience &&
               (!rate || counts.sent < (now_us() - began) * rate / 1e6)) {
            tally_send(sender, (uint32_t)(sender - clients));
            client_write(sender, sender->request);
            sender = next_sender();
        }
        uint64_t before = counts.delivered;
        clients_poll(rate ? 1 : 100);
        if (counts.delivered > before) moved = now_us();
    }
    tally_report((moved > end ? moved - began : end - began) / 1e6);
    counts = (Counts){0};
}

static void obey(const char *line) {
    double seconds, rate;
    int window;
    if (sscanf(line, "run %lf %d %lf", &seconds, &window, &rate) == 3) {
        run(seconds, window, rate);
    } else if (!strcmp(line, "expect\n")) {
        counts.due = client_count;
        run(0, 0, 0);
    } else if (!strcmp(line, "persist\n")) {
        clients_come_back();
        puts("ok");
    } else if (!strcmp(line, "return\n")) {
        printf("%zu\n", clients_await_return());
    } else {
        fail("no command is %s", line);
    }
}

int main(int count, char **arguments) {
    if (count != 4) fail("usage: generator FRAMING PORT SOURCE_ADDRESS");
    setvbuf(stdout, NULL, _IOLBF, 0);
    read_plan();
    tally_prepare(clients, client_count);
    clients_open(clients, client_count, atoi(arguments[2]), arguments[3], framing_named(arguments[1]));
    puts("ready");
    for (char line[100]; clients_serve_until_input(), fgets(line, sizeof line, stdin);) obey(line);
}
