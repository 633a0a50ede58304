// For each name on its input, calls getaddrinfo until that succeeds. Prints "early" after the first failure, and at the
// end the monotonic clock's seconds before the first call and after the last.
#include <netdb.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(void) {
  setlinebuf(stdout);
  for (char name[256]; scanf("%255s", name) == 1;) {
    const double start = now();
    struct addrinfo* found = NULL;
    for (int failures = 0; getaddrinfo(name, NULL, NULL, &found) != 0; usleep(1000)) {
      if (failures++ == 0) puts("early");
      if (now() - start > 120) return 1;
    }
    printf("%.7f %.7f\n", start, now());
    freeaddrinfo(found);
  }
}
