#include "broker.h"

#include "text.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define SPACE " \t\r\n"

void *allocated(void *memory) {
  if (memory) return memory;
  fputs("xsieve: out of memory\n", stderr);
  abort();
}

void *with_room(void *array, size_t index, size_t *capacity, size_t item_size) {
  if (index < *capacity) return array;
  *capacity = 2 * index + 1;
  return allocated(realloc(array, *capacity * item_size));
}

char *text_copy(const char *text) { return text ? allocated(strdup(text)) : NULL; }

static char *format_list(const char *format, va_list arguments) {
  char *text;
  return allocated(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *text_format(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char *text = format_list(format, arguments);
  va_end(arguments);
  return text;
}

bool text_equals(const char *left, const char *right) {
  return left && right ? strcmp(left, right) == 0 : left == right;
}

bool text_starts_with(const char *text, const char *prefix) { return strncmp(text, prefix, strlen(prefix)) == 0; }

char *text_trim(char *text) {
  text += strspn(text, SPACE);
  for (char *end = text + strlen(text); end > text && strchr(SPACE, end[-1]);) *--end = '\0';
  return text;
}

bool text_to_number(const char *text, uint64_t *number) {
  char *end;
  errno = 0;
  *number = strtoull(text, &end, 10);
  return isdigit((unsigned char)*text) && *end == '\0' && errno == 0;
}

/* It takes eight bytes a step, because a client's id is hashed for each message that may go to the client. */
uint64_t text_hash(const char *text) {
  const uint64_t odd = 0x9E3779B97F4A7C15;
  size_t left = strlen(text);
  uint64_t hash = left, word;
  for (; left >= sizeof word; left -= sizeof word, text += sizeof word) {
    memcpy(&word, text, sizeof word);
    hash = (hash ^ word) * odd;
    hash ^= hash >> 32;
  }
  for (word = 0; left > 0; left--) word = word << 8 | (unsigned char)*text++;
  hash = (hash ^ word) * odd;
  hash = (hash ^ hash >> 32) * odd;
  return hash ^ hash >> 32;
}

static bool is_control(char byte) { return (unsigned char)byte < ' ' || byte == '\x7F'; }

void percent_encode(FILE *out, const char *text) {
  for (; *text; text++)
    if (*text == '%' || is_control(*text)) fprintf(out, "%%%02X", *text);
    else putc(*text, out);
}

bool percent_decode(char *text) {
  for (const char *from = text; (*text = *from++); text++) {
    if (*text != '%') continue;
    if (!isxdigit((unsigned char)from[0]) || !isxdigit((unsigned char)from[1])) return false;
    if (!(*text = (char)strtol((char[]){from[0], from[1], '\0'}, NULL, 16))) return false;
    from += 2;
  }
  return true;
}

void log_line(int level, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char *line = format_list(format, arguments);
  va_end(arguments);
  for (char *at = line; *at; at++)
    if (is_control(*at)) *at = ' ';
  mosquitto_log_printf(level, "xsieve: %s", line);
  free(line);
}
