/* A load generator that costs little, so that it leaves the processors to the server. __init__.py drives it.
 *
 * It composes no request. The plan gives it each client's bytes, and it only writes a stamp into them.
 * All that it knows of a protocol is where a frame ends, what kind it is, and what it must be answered with.
 */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    char *at;
    size_t size;
} Bytes;

typedef enum { ANSWER, MESSAGE, FAILURE, IGNORED } Kind;

typedef struct {
    Kind kind;
    char reply[24];
    size_t reply_size;
} Frame;

/* Returns the size of the first frame and describes it, or returns 0 if it is not whole yet. */
typedef size_t Framing(Bytes input, Frame *frame);

typedef struct {
    int socket;
    Bytes *greeting; /* Each of its steps waits for an answer to the one before. */
    int steps, step;
    Bytes request; /* Empty for a client that only listens. */
    int audience;
    char *stamp; /* within the request */
    uint32_t sent;
    uint64_t dial_at; /* If it has been cut off. */
    Bytes unread, unsent;
} Client;

typedef struct {
    uint64_t sent, due, delivered, misplaced;
} Counts;

extern Counts counts;

/* main.c */
_Noreturn void fail(const char *format, ...);
void *resized(void *memory, size_t size);
uint64_t now_us(void);

/* framings.c */
Framing *framing_named(const char *name);

/* clients.c */
void clients_open(Client *all, size_t count, int port, const char *source, Framing *framing);
void clients_come_back(void);
size_t clients_await_return(void);
void client_write(Client *client, Bytes bytes);
void clients_poll(int timeout_ms);
void clients_serve_until_input(void);

/* tally.c */
void tally_prepare(const Client *all, size_t count);
char *stamp_in(Bytes bytes);
void tally_send(Client *sender, uint32_t index);
void tally_arrival(uint32_t recipient, Bytes frame);
void tally_report(double seconds);
