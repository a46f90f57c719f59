/* Strings, memory and the log. */
#ifndef TEXT_H
#define TEXT_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define PRINTS(format_at) __attribute__((format(printf, format_at, format_at + 1)))

/* Returns what was just allocated. If that failed the process aborts, as it does inside the engine. */
void *allocated(void *memory);
/* Returns the array, grown if that is needed for an item at `index`. */
void *with_room(void *array, size_t index, size_t *capacity, size_t item_size);

/* A copy to free(). That of NULL is NULL. */
char *text_copy(const char *text);
PRINTS(1) char *text_format(const char *format, ...);
/* Either may be NULL, which equals only itself. */
bool text_equals(const char *left, const char *right);
bool text_starts_with(const char *text, const char *prefix);
/* Cuts white space from both ends, in place. */
char *text_trim(char *text);
/* Returns false unless the whole text is a decimal number that fits. */
bool text_to_number(const char *text, uint64_t *number);
uint64_t text_hash(const char *text);

/* Writes `%` and the control characters as %XX. */
void percent_encode(FILE *out, const char *text);
/* Works in place. Returns false at a `%` without two hex digits, and at %00. */
bool percent_decode(char *text);

/* Logs one line, whatever characters a client has put in the arguments. */
PRINTS(2) void log_line(int level, const char *format, ...);

#endif
