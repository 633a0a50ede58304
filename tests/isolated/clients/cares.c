// Prints the addresses that c-ares finds for a name.
#include <ares.h>
#include <netdb.h>
#include <stdio.h>
#include <sys/select.h>

static void print(void* context, int status, int timeouts, struct ares_addrinfo* found) {
  for (struct ares_addrinfo_node* node = found ? found->nodes : NULL; node != NULL; node = node->ai_next) {
    char text[64];
    getnameinfo(node->ai_addr, node->ai_addrlen, text, sizeof text, NULL, 0, NI_NUMERICHOST);
    puts(text);
  }
}

int main(int argc, char** argv) {
  ares_channel channel;
  if (argc != 2 || ares_init(&channel) != ARES_SUCCESS) return 1;
  const struct ares_addrinfo_hints hints = {.ai_flags = ARES_AI_NOSORT};
  ares_getaddrinfo(channel, argv[1], NULL, &hints, print, NULL);
  for (;;) {
    fd_set readers = {0};
    fd_set writers = {0};
    struct timeval wait;
    const int count = ares_fds(channel, &readers, &writers);
    if (count == 0) return 0;
    select(count, &readers, &writers, NULL, ares_timeout(channel, NULL, &wait));
    ares_process(channel, &readers, &writers);
  }
}
