/* Preloaded into a broker, this makes the client's fields seem to have moved, as they may in a later Mosquitto.
 * packet.c finds them by searching for one pointer. */
#define _GNU_SOURCE
#include <string.h>

void *memmem(const void *haystack, size_t length, const void *needle, size_t needle_length) {
  for (const char *at = haystack; length >= needle_length; at++, length--)
    if (memcmp(at, needle, needle_length) == 0) return (char *)at + (needle_length == sizeof at ? sizeof at : 0);
  return NULL;
}
