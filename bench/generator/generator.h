/* A load generator that costs little, so that it leaves the processors to the server. __init__.py drives it.
 *
 * It composes no request. The plan gives it each client's bytes, and it only writes a stamp into them.
 * All that it knows of a protocol is where a frame ends and what kind it is: see framings.c.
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

/* Returns the size of the first frame and sets its kind, or returns 0 if the frame is not whole yet. */
typedef size_t Framing(Bytes input, Kind *kind);

typedef struct {
    int socket;
    Bytes greeting, request; /* A client that only listens has an empty request. */
    int answers_to_greeting, audience;
    char *stamp; /* within the request */
    uint32_t sent;
    Bytes unread, unsent;
} Client;

typedef struct {
    uint64_t sent, due, delivered, answered, misplaced;
} Counts;

extern Counts counts;

/* main.c */
_Noreturn void fail(const char *format, ...);
void *resized(void *memory, size_t size);
uint64_t now_us(void);

/* framings.c */
Framing *framing_named(const char *name);

/* clients.c */
void clients_open(Client *all, size_t count, int port, Framing *framing);
void client_write(Client *client, Bytes bytes);
void clients_poll(int timeout_ms);

/* tally.c */
void tally_prepare(const Client *all, size_t count);
char *stamp_in(Bytes bytes);
void tally_send(Client *sender, uint32_t index);
void tally_arrival(uint32_t recipient, Bytes frame);
void tally_report(double seconds);
