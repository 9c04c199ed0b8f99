/* The sockets: connecting to loopback, writing without blocking, and cutting what arrives into frames. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "generator.h"

enum { UNANSWERED_GREETINGS = 500, GREETING_PATIENCE_US = 30 * 1000 * 1000, EVENTS_AT_ONCE = 512 };

static Client *clients;
static Framing *next_frame;
static int poller;

static void append(Bytes *held, const char *more, size_t size) {
    held->at = resized(held->at, held->size + size);
    memcpy(held->at + held->size, more, size);
    held->size += size;
}

static void watch(Client *client, int operation) {
    struct epoll_event event = {.events = EPOLLIN | (client->unsent.size ? EPOLLOUT : 0), .data.ptr = client};
    if (epoll_ctl(poller, operation, client->socket, &event)) fail("epoll_ctl: %s", strerror(errno));
}

static size_t write_some(Client *client, Bytes bytes) {
    ssize_t taken = send(client->socket, bytes.at, bytes.size, MSG_NOSIGNAL);
    if (taken < 0 && errno != EAGAIN) fail("client %td could not write: %s", client - clients, strerror(errno));
    return taken < 0 ? 0 : (size_t)taken;
}

void client_write(Client *client, Bytes bytes) {
    size_t taken = client->unsent.size ? 0 : write_some(client, bytes);
    if (taken == bytes.size) return;
    append(&client->unsent, bytes.at + taken, bytes.size - taken);
    watch(client, EPOLL_CTL_MOD);
}

static void flush(Client *client) {
    size_t taken = write_some(client, client->unsent);
    client->unsent.size -= taken;
    memmove(client->unsent.at, client->unsent.at + taken, client->unsent.size);
    if (!client->unsent.size) watch(client, EPOLL_CTL_MOD);
}

_Noreturn static void fail_on(Client *client, Bytes frame) {
    for (size_t at = 0; at < frame.size; at++)
        if (frame.at[at] < ' ' || frame.at[at] > '~') frame.at[at] = '.';
    fail("client %td got %.*s", client - clients, (int)frame.size, frame.at);
}

static void receive(Client *client) {
    static char buffer[1 << 18];
    ssize_t size = read(client->socket, buffer, sizeof buffer);
    if (size < 0 && errno == EAGAIN) return;
    if (size <= 0) fail("client %td lost its connection", client - clients);
    Bytes input = {buffer, (size_t)size};
    bool continues = client->unread.size > 0;
    if (continues) {
        append(&client->unread, input.at, input.size);
        input = client->unread;
    }
    Kind kind;
    for (size_t length; (length = next_frame(input, &kind)); input.at += length, input.size -= length) {
        if (kind == MESSAGE) tally_arrival((uint32_t)(client - clients), (Bytes){input.at, length});
        if (kind == ANSWER) counts.answered++;
        if (kind == FAILURE) fail_on(client, (Bytes){input.at, length});
    }
    if (continues) {
        memmove(client->unread.at, input.at, input.size);
        client->unread.size = input.size;
    } else if (input.size) {
        append(&client->unread, input.at, input.size);
    }
}

void clients_poll(int timeout_ms) {
    struct epoll_event events[EVENTS_AT_ONCE];
    int count = epoll_wait(poller, events, EVENTS_AT_ONCE, timeout_ms);
    for (int at = 0; at < count; at++) {
        if (events[at].events & EPOLLOUT) flush(events[at].data.ptr);
        if (events[at].events & ~EPOLLOUT) receive(events[at].data.ptr);
    }
}

static void dial(Client *client, int port) {
    struct sockaddr_in server = {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    client->socket = socket(AF_INET, SOCK_STREAM, 0);
    if (client->socket < 0 || connect(client->socket, (struct sockaddr *)&server, sizeof server))
        fail("client %td could not connect: %s", client - clients, strerror(errno));
    setsockopt(client->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    fcntl(client->socket, F_SETFL, O_NONBLOCK);
    watch(client, EPOLL_CTL_ADD);
}

static void await_answers(uint64_t asked, uint64_t spare) {
    for (uint64_t deadline = now_us() + GREETING_PATIENCE_US; counts.answered + spare < asked; clients_poll(100))
        if (now_us() > deadline) fail("the server stopped answering greetings");
}

void clients_open(Client *all, size_t count, int port, Framing *framing) {
    clients = all;
    next_frame = framing;
    poller = epoll_create1(0);
    uint64_t asked = 0;
    for (Client *client = all; client < all + count; client++) {
        dial(client, port);
        client_write(client, client->greeting);
        asked += client->answers_to_greeting;
        await_answers(asked, UNANSWERED_GREETINGS);
    }
    await_answers(asked, 0);
}
