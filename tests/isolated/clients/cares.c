// Prints what c-ares finds for each argument, as lines of `argument result`: a name's addresses, or the SRV targets of
// a name that starts with an underscore.
#include <ares.h>
#include <arpa/nameser.h>
#include <netdb.h>
#include <stdio.h>
#include <sys/select.h>

static void print_addresses(void* question, int status, int timeouts, struct ares_addrinfo* found) {
  for (struct ares_addrinfo_node* node = found ? found->nodes : NULL; node != NULL; node = node->ai_next) {
    char text[64];
    getnameinfo(node->ai_addr, node->ai_addrlen, text, sizeof text, NULL, 0, NI_NUMERICHOST);
    printf("%s %s\n", (char*)question, text);
  }
}

static void print_targets(void* question, int status, int timeouts, unsigned char* reply, int size) {
  struct ares_srv_reply* found = NULL;
  if (status != ARES_SUCCESS || ares_parse_srv_reply(reply, size, &found) != ARES_SUCCESS) return;
  for (; found != NULL; found = found->next) printf("%s %s\n", (char*)question, found->host);
}

static void finish(ares_channel channel) {
  for (;;) {
    fd_set readers = {0};
    fd_set writers = {0};
    struct timeval wait;
    const int count = ares_fds(channel, &readers, &writers);
    if (count == 0) return;
    select(count, &readers, &writers, NULL, ares_timeout(channel, NULL, &wait));
    ares_process(channel, &readers, &writers);
  }
}

int main(int argc, char** argv) {
  ares_channel channel;
  if (ares_init(&channel) != ARES_SUCCESS) return 1;
  const struct ares_addrinfo_hints hints = {.ai_flags = ARES_AI_NOSORT};
  for (int i = 1; i < argc; ++i) {
    if (argv[i][0] == '_') {
      ares_search(channel, argv[i], ns_c_in, ns_t_srv, print_targets, argv[i]);
    } else {
      ares_getaddrinfo(channel, argv[i], NULL, &hints, print_addresses, argv[i]);
    }
    finish(channel);
  }
  return 0;
}
