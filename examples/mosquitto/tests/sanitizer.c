/* Preloaded after AddressSanitizer into the brokers under test. It must be linked with -z initfirst. */
#include <stdlib.h>

/* The sanitizer starts at the first allocation. Mosquitto 2.1 loads p11-kit, which makes that one while it holds the
 * lock of the C library's locale. Starting there spoils the lock, and the broker later hangs at its exit. */
__attribute__((constructor)) static void start_sanitizer(void) {
  void *volatile memory = malloc(1);
  free(memory);
}

/* The sanitizer passes over the loader's own memory only if the kernel has started the loader for a program. */
const char *__lsan_default_suppressions(void) { return "leak:ld-linux"; }
