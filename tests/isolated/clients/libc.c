// Prints the addresses that getaddrinfo finds for a name.
#include <netdb.h>
#include <stdio.h>

int main(int argc, char** argv) {
  const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
  struct addrinfo* found = NULL;
  if (argc != 2 || getaddrinfo(argv[1], NULL, &hints, &found) != 0) return 1;
  for (; found != NULL; found = found->ai_next) {
    char text[64];
    getnameinfo(found->ai_addr, found->ai_addrlen, text, sizeof text, NULL, 0, NI_NUMERICHOST);
    puts(text);
  }
  return 0;
}
