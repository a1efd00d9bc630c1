/* A streaming completions server whose timing is set, and logged as it really was. Linux, loopback only.
 *
 *   paced_server [--tls PEM] TTFT_MS GAP_MS LOG [SLOTS [STALL_AFTER STALL_S]]
 *
 * It prints its port. A request gets max_tokens events of one token each. With SLOTS, only so many requests are
 * served at once and the rest wait in order. On request number STALL_AFTER the whole server freezes for STALL_S.
 * With --tls it serves HTTPS, with the key and the certificate in PEM, and each event is a record of its own.
 *
 * LOG gets a CSV line for each request, in seconds: arrived,first,last,tokens. `arrived` is the kernel's stamp
 * on the request's last packet, so a late read here counts as the server's latency and not as the client's error.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define MAX_PEERS 65536
#define SENDS_PER_POLL 24
#define EVENT(rest) "data: {\"id\":\"cmpl-0123456789abcdef\",\"object\":\"text_completion\",\"created\":1800000000," \
                    "\"model\":\"paced\"," rest "}\n\n"
#define TOKEN(reason) EVENT("\"choices\":[{\"index\":0,\"text\":\" the\",\"logprobs\":null,\"finish_reason\":" reason "}]")

struct bytes { char *at; size_t size; };

struct peer {
    int fd, busy, gone, prompt_tokens, tokens, sent;
    struct bytes request, unsent;
    double arrived, due, first;
    SSL *tls; /* it works on buffers, so that requests keep the kernel's stamps */
};

/* Every wait in a ring has the same length, so its oldest entry is always the next that is due. */
struct ring { struct peer *at[MAX_PEERS]; unsigned short out, in; };

static struct ring waiting, starting, decoding;
static struct bytes token_chunk;
static double ttft_s, gap_s, stall_s;
static long free_slots = MAX_PEERS, stall_after = -1;
static int epoll_fd;
static FILE *log_file;
static SSL_CTX *tls_context;

static double seconds(struct timespec time) { return time.tv_sec + time.tv_nsec / 1e9; }

static double clock_s(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return seconds(time);
}

static struct peer *oldest(struct ring *ring) { return ring->out == ring->in ? NULL : ring->at[ring->out]; }

static void append(struct bytes *to, const char *data, size_t size) {
    if (!(to->at = realloc(to->at, to->size + size + 1))) abort();
    memcpy(to->at + to->size, data, size);
    to->at[to->size += size] = '\0';
}

static void append_chunk(struct bytes *to, const char *text) {
    char length[24];
    append(to, length, sprintf(length, "%zx\r\n", strlen(text)));
    append(to, text, strlen(text));
    append(to, "\r\n", 2);
}

static void listen_for(struct peer *peer, int operation, unsigned events) {
    epoll_ctl(epoll_fd, operation, peer->fd, &(struct epoll_event){events, {.ptr = peer}});
}

/* What a slow client has no room for is kept, so the server never waits for one. */
static void transmit_raw(struct peer *peer, const char *data, size_t size) {
    if (!peer->unsent.size) {
        ssize_t done = send(peer->fd, data, size, MSG_NOSIGNAL);
        if (done == (ssize_t)size || (done < 0 && errno != EAGAIN)) return;
        if (done > 0) data += done, size -= done;
        listen_for(peer, EPOLL_CTL_MOD, EPOLLIN | EPOLLOUT);
    }
    append(&peer->unsent, data, size);
}

static void transmit_unsent(struct peer *peer) {
    struct bytes kept = peer->unsent;
    peer->unsent = (struct bytes){0};
    listen_for(peer, EPOLL_CTL_MOD, EPOLLIN);
    transmit_raw(peer, kept.at, kept.size);
    free(kept.at);
}

static void transmit_records(struct peer *peer) {
    char records[16384];
    for (int size; (size = BIO_read(SSL_get_wbio(peer->tls), records, sizeof records)) > 0;)
        transmit_raw(peer, records, size);
}

static void transmit(struct peer *peer, const char *data, size_t size) {
    if (!peer->tls) return transmit_raw(peer, data, size);
    SSL_write(peer->tls, data, size);
    transmit_records(peer);
}

/* Adds what has come to the peer's request. Under TLS, that may instead be a step of the handshake. */
static void take_bytes(struct peer *peer, const char *data, size_t size) {
    char plain[16384];
    if (!peer->tls) return append(&peer->request, data, size);
    BIO_write(SSL_get_rbio(peer->tls), data, size);
    for (int length; (length = SSL_read(peer->tls, plain, sizeof plain)) > 0;) append(&peer->request, plain, length);
    transmit_records(peer);
}

static void forget(struct peer *peer) {
    free(peer->request.at);
    free(peer->unsent.at);
    SSL_free(peer->tls);
    free(peer);
}

static void admit(double free_since) {
    for (struct peer *peer; free_slots && (peer = oldest(&waiting)); free_slots--, waiting.out++) {
        peer->due = (peer->arrived > free_since ? peer->arrived : free_since) + ttft_s;
        starting.at[starting.in++] = peer;
    }
}

static void send_ending(struct peer *peer) {
    char usage[512];
    struct bytes ending = {0};
    sprintf(usage, EVENT("\"choices\":[],\"usage\":{\"prompt_tokens\":%d,\"completion_tokens\":%d,\"total_tokens\":%d}"),
            peer->prompt_tokens, peer->tokens, peer->prompt_tokens + peer->tokens);
    const char *parts[] = {TOKEN("\"length\""), usage, "data: [DONE]\n\n", ""};
    for (int i = 0; i < 4; i++) append_chunk(&ending, parts[i]);
    transmit(peer, ending.at, ending.size);
    free(ending.at);
}

static void send_token(struct peer *peer, double now) {
    if (!peer->sent++) peer->first = now;
    if (!peer->gone && peer->sent < peer->tokens) {
        transmit(peer, token_chunk.at, token_chunk.size);
        peer->due += gap_s;
        decoding.at[decoding.in++] = peer;
        return;
    }
    peer->busy = 0;
    free_slots++;
    admit(peer->due);
    if (peer->gone) return forget(peer);
    send_ending(peer);
    fprintf(log_file, "%.6f,%.6f,%.6f,%d\n", peer->arrived, peer->first, now, peer->tokens);
}

/* Returns the time until the ring's next token. */
static double send_due(struct ring *ring) {
    for (int budget = SENDS_PER_POLL; oldest(ring); budget--) {
        double now = clock_s(CLOCK_MONOTONIC), left = oldest(ring)->due - now;
        if (left > 0 || !budget) return left;
        send_token(ring->at[ring->out++], now);
    }
    return 0.1;
}

static const char *field(const char *json, const char *quoted_name) {
    const char *found = strstr(json, quoted_name);
    if (!found) return "";
    found += strlen(quoted_name);
    return found + strspn(found, ": ");
}

/* A prompt is a list of token ids, or text with a token for each word. */
static int count_prompt(const char *prompt) {
    int is_text = *prompt == '"', tokens = 1;
    for (const char *c = prompt + !!*prompt; *c && *c != (is_text ? '"' : ']'); c++) {
        if (*c == '\\' && c[1]) c++;
        else tokens += *c == (is_text ? ' ' : ',');
    }
    return tokens;
}

static void answer(struct peer *peer, const char *body) {
    const char *request = peer->request.at, *models = "{\"data\":[{\"id\":\"paced\",\"root\":\"paced\"}]}";
    char head[256];
    if (request != strstr(request, "POST /v1/completions ")) {
        int known = request == strstr(request, "GET /v1/models ") || request == strstr(request, "GET /health ");
        return transmit(peer, head, sprintf(head, "HTTP/1.1 %s\r\nContent-Length: %zu\r\n\r\n%s",
                                            known ? "200 OK" : "404 Not Found", strlen(models), models));
    }
    if (!--stall_after) usleep(stall_s * 1e6);
    peer->tokens = atoi(field(body, "\"max_tokens\""));
    peer->prompt_tokens = count_prompt(field(body, "\"prompt\""));
    peer->sent = 0;
    peer->busy = 1;
    transmit(peer, head, sprintf(head, "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n"
                                       "Transfer-Encoding: chunked\r\n\r\n"));
    waiting.at[waiting.in++] = peer;
    admit(0);
}

static void take_input(struct peer *peer) {
    char data[32768];
    union { struct cmsghdr header; char room[CMSG_SPACE(sizeof(struct timespec))]; } stamp;
    struct msghdr message = {.msg_iov = &(struct iovec){data, sizeof data}, .msg_iovlen = 1,
                             .msg_control = &stamp, .msg_controllen = sizeof stamp};
    ssize_t size = recvmsg(peer->fd, &message, 0);
    if (size < 0 && errno == EAGAIN) return;
    if (size <= 0) {
        close(peer->fd);
        peer->gone = 1;
        if (!peer->busy) forget(peer);
        return;
    }
    if (peer->busy) return;
    peer->arrived = clock_s(CLOCK_MONOTONIC);
    if (message.msg_controllen)
        peer->arrived -= clock_s(CLOCK_REALTIME) - seconds(*(struct timespec *)CMSG_DATA(&stamp.header));
    take_bytes(peer, data, size);
    if (!peer->request.size) return;
    char *body = strstr(peer->request.at, "\r\n\r\n"), *length = strcasestr(peer->request.at, "\ncontent-length:");
    if (body && strlen(body + 4) >= (length ? strtoul(strchr(length, ':') + 1, NULL, 10) : 0)) {
        answer(peer, body + 4);
        peer->request.size = 0;
    }
}

/* Accepted sockets inherit these options. */
static int open_listener(void) {
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), on = 1;
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof address;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(fd, SOL_SOCKET, SO_TIMESTAMPNS, &on, sizeof on);
    if (bind(fd, (void *)&address, length) || listen(fd, MAX_PEERS) || getsockname(fd, (void *)&address, &length)) {
        perror("paced_server");
        exit(1);
    }
    printf("%d\n", ntohs(address.sin_port));
    return fd;
}

static void accept_peers(int listener) {
    for (int fd; (fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK)) != -1;) {
        struct peer *peer = calloc(1, sizeof *peer);
        peer->fd = fd;
        if (tls_context) {
            peer->tls = SSL_new(tls_context);
            SSL_set_bio(peer->tls, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
            SSL_set_accept_state(peer->tls);
        }
        listen_for(peer, EPOLL_CTL_ADD, EPOLLIN);
    }
}

static void serve_tls(const char *pem) {
    tls_context = SSL_CTX_new(TLS_server_method());
    if (SSL_CTX_use_certificate_chain_file(tls_context, pem) != 1 ||
        SSL_CTX_use_PrivateKey_file(tls_context, pem, SSL_FILETYPE_PEM) != 1) {
        fprintf(stderr, "paced_server: %s must hold a certificate and its key\n", pem);
        exit(1);
    }
}

int main(int count, char **words) {
    if (count > 2 && !strcmp(words[1], "--tls")) serve_tls(words[2]), count -= 2, words += 2;
    if (count < 4 || !(log_file = fopen(words[3], "w"))) {
        fputs("usage: paced_server [--tls PEM] TTFT_MS GAP_MS LOG [SLOTS [STALL_AFTER STALL_S]]\n", stderr);
        return 2;
    }
    ttft_s = atof(words[1]) / 1e3;
    gap_s = atof(words[2]) / 1e3;
    if (count > 4 && atol(words[4]) > 0) free_slots = atol(words[4]);
    if (count > 6) stall_after = atol(words[5]), stall_s = atof(words[6]);
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max < MAX_PEERS ? limit.rlim_max : MAX_PEERS - 1;
    setrlimit(RLIMIT_NOFILE, &limit);
    append_chunk(&token_chunk, TOKEN("null"));
    epoll_fd = epoll_create1(0);
    struct peer listener = {.fd = open_listener()};
    listen_for(&listener, EPOLL_CTL_ADD, EPOLLIN);
    for (struct epoll_event events[128];;) {
        double to_first = send_due(&starting), to_next = send_due(&decoding);
        double idle_ms = 1e3 * (to_first < to_next ? to_first : to_next);
        if (!oldest(&starting) && !oldest(&decoding)) fflush(NULL);
        /* A sleep can overrun, so the last millisecond or two before a token are spent polling. */
        int ready = epoll_wait(epoll_fd, events, 128, idle_ms > 2 ? (int)idle_ms - 1 : 0);
        for (struct epoll_event *event = events; event < events + ready; event++) {
            if (event->data.ptr == &listener) accept_peers(listener.fd);
            else if (event->events == EPOLLOUT) transmit_unsent(event->data.ptr);
            else take_input(event->data.ptr);
        }
    }
}
