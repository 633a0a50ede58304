// Prints what libc finds for each argument, as lines of `argument result`: a name's addresses, or an address's name.
#include <netdb.h>
#include <stdio.h>

static void look_up(const char* question) {
  const struct addrinfo literal = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICHOST};
  const struct addrinfo named = {.ai_socktype = SOCK_STREAM};
  struct addrinfo* found = NULL;
  const int is_address = getaddrinfo(question, NULL, &literal, &found) == 0;
  if (!is_address && getaddrinfo(question, NULL, &named, &found) != 0) return;
  for (; found != NULL; found = found->ai_next) {
    char text[256];
    const int flags = is_address ? NI_NAMEREQD : NI_NUMERICHOST;
    if (getnameinfo(found->ai_addr, found->ai_addrlen, text, sizeof text, NULL, 0, flags) == 0)
      printf("%s %s\n", question, text);
  }
}

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) look_up(argv[i]);
  return 0;
}
