// Resolves its arguments five times a second, for at most two hours, and prints a line for each lookup.
#include <netdb.h>
#include <stdio.h>
#include <unistd.h>

int main(int count, char** names) {
  for (int round = 0; round < 36000; ++round) {
    const char* name = names[1 + round % (count - 1)];
    struct addrinfo* found = NULL;
    const int error = getaddrinfo(name, NULL, NULL, &found);
    printf("%s %s\n", error ? gai_strerror(error) : "ok", name);
    fflush(stdout);
    if (found) freeaddrinfo(found);
    usleep(200000);
  }
}
