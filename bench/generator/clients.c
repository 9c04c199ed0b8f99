/* The sockets: connecting to loopback, writing without blocking, and cutting what arrives into frames. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "generator.h"

enum { UNANSWERED_GREETINGS = 500, PATIENCE_US = 120 * 1000 * 1000, EVENTS_AT_ONCE = 512 };
/* The first wait of longline's own clients. */
enum { LEAST_BACKOFF_US = 125 * 1000, BACKOFF_SPREAD_US = 375 * 1000 };

static Client *clients;
static size_t client_count, greeted, returned;
static Framing *next_frame;
static int poller;
static struct sockaddr_in server = {.sin_family = AF_INET}, own = {.sin_family = AF_INET};
static bool coming_back;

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
    if (taken < 0 && errno != EAGAIN && !coming_back) fail("client %td could not write: %s", client - clients, strerror(errno));
    return taken < 0 ? 0 : (size_t)taken;
}

void client_write(Client *client, Bytes bytes) {
    size_t taken = client->unsent.size || !bytes.size ? 0 : write_some(client, bytes);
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

/* It waits as long as the server has asked, if `farewell` says so. */
static void cut_off(Client *client, Bytes farewell) {
    char *asked = memmem(farewell.at, farewell.size, "\"retry_ms\":", 11);
    close(client->socket);
    greeted -= client->step == client->steps;
    client->step = 0;
    client->unread.size = client->unsent.size = 0;
    client->dial_at = now_us() + (asked ? 1000 * atol(asked + 11) : LEAST_BACKOFF_US + random() % BACKOFF_SPREAD_US);
}

static void take_answer(Client *client) {
    if (client->step == client->steps) return;
    if (++client->step < client->steps) return client_write(client, client->greeting[client->step]);
    greeted++;
    returned += coming_back;
}

static void receive(Client *client) {
    static char buffer[1 << 18];
    static Bytes replies;
    ssize_t size = read(client->socket, buffer, sizeof buffer);
    if (size < 0 && errno == EAGAIN) return;
    if (size <= 0 && coming_back) return cut_off(client, (Bytes){buffer, 0});
    if (size <= 0) fail("client %td lost its connection", client - clients);
    Bytes input = {buffer, (size_t)size};
    bool continues = client->unread.size > 0;
    if (continues) {
        append(&client->unread, input.at, input.size);
        input = client->unread;
    }
    replies.size = 0;
    for (size_t length; input.size; input.at += length, input.size -= length) {
        Frame frame = {0};
        if (!(length = next_frame(input, &frame))) break;
        if (frame.kind == MESSAGE) tally_arrival((uint32_t)(client - clients), (Bytes){input.at, length});
        if (frame.kind == ANSWER) take_answer(client);
        if (frame.kind == FAILURE && coming_back) return cut_off(client, input);
        if (frame.kind == FAILURE) fail_on(client, (Bytes){input.at, length});
        if (frame.reply_size) append(&replies, frame.reply, frame.reply_size);
    }
    client_write(client, replies);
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

void clients_serve_until_input(void) {
    struct pollfd both[] = {{.fd = STDIN_FILENO, .events = POLLIN}, {.fd = poller, .events = POLLIN}};
    while (poll(both, 2, -1) > 0 && !both[0].revents) clients_poll(0);
}

static void dial(Client *client) {
    client->socket = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    client->dial_at = 0;
    setsockopt(client->socket, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &(int){1}, sizeof(int));
    setsockopt(client->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (bind(client->socket, (struct sockaddr *)&own, sizeof own) ||
        (connect(client->socket, (struct sockaddr *)&server, sizeof server) && errno != EINPROGRESS))
        fail("client %td could not connect: %s", client - clients, strerror(errno));
    watch(client, EPOLL_CTL_ADD);
    client_write(client, client->greeting[0]);
}

static void await_greeted(size_t dialled, size_t spare) {
    for (uint64_t deadline = now_us() + PATIENCE_US; greeted + spare < dialled; clients_poll(100))
        if (now_us() > deadline) fail("the server stopped answering greetings");
}

void clients_open(Client *all, size_t count, int port, const char *source, Framing *framing) {
    clients = all;
    client_count = count;
    next_frame = framing;
    poller = epoll_create1(0);
    server.sin_port = htons(port);
    server.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    own.sin_addr.s_addr = inet_addr(source);
    for (size_t at = 0; at < count; at++) {
        dial(&all[at]);
        await_greeted(at + 1, UNANSWERED_GREETINGS);
    }
    await_greeted(count, 0);
}

/* From now on a client that is cut off connects again. */
void clients_come_back(void) { coming_back = true; }

/* Returns how many have had to. */
size_t clients_await_return(void) {
    clients_poll(0);
    for (uint64_t deadline = now_us() + PATIENCE_US; greeted < client_count; clients_poll(10)) {
        uint64_t now = now_us();
        if (now > deadline) fail("%zu clients did not get back in", client_count - greeted);
        for (Client *client = clients; client < clients + client_count; client++)
            if (client->dial_at && client->dial_at <= now) dial(client);
    }
    return returned;
}
