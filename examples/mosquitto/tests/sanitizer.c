/* Preloaded after AddressSanitizer into the newer broker, which needs ASAN_OPTIONS=malloc_context_size=2.
 * It must be linked with -z initfirst. */
#include <stdlib.h>

/* The sanitizer starts at the first allocation. Mosquitto 2.1 loads p11-kit, which makes that one while it holds the
 * lock of the C library's locale. Starting there spoils the lock, and the broker later hangs at its exit. */
__attribute__((constructor)) static void start_sanitizer(void) {
  void *volatile memory = malloc(1);
  free(memory);
}

/* The broker is started through its loader. The sanitizer then counts the loader's own memory as leaked, and takes the
 * broker's code for the loader's. So it must see only an allocation's direct caller, or it would hide every leak. */
const char *__lsan_default_suppressions(void) { return "leak:ld-linux"; }
