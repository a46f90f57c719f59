/* What the timed programs share. */
#define _POSIX_C_SOURCE 200809L

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <xsieve.h>

static void require(bool holds, const char *cause) {
  if (holds) return;
  fprintf(stderr, "%s\n", cause ? cause : xsieve_last_error());
  exit(1);
}

static xsieve_message *read_all(const char *path, char end, size_t *count) {
  FILE *file = fopen(path, "r");
  require(file, "cannot open a file");
  xsieve_message *list = NULL;
  for (*count = 0;; ++*count) {
    char *text = NULL;
    ssize_t length = getdelim(&text, &(size_t){0}, end, file);
    if (length < 0) return fclose(file), list;
    if (text[length - 1] == end) text[--length] = '\0';
    require((list = realloc(list, (*count + 1) * sizeof *list)), "out of memory");
    list[*count] = (xsieve_message){text, (size_t)length};
  }
}

static void *library_new(const xsieve_message *expressions, size_t count) {
  xsieve_engine *engine = xsieve_engine_new();
  for (uint32_t id = 0; id < count; id++) require(xsieve_add(engine, id, expressions[id].data) == XSIEVE_OK, NULL);
  return xsieve_matcher_new(engine);
}

static double cpu_nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}
