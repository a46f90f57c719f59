/* Reads one message a line, and prints the arguments that each one matches.
 *
 *     cc filter.c $(pkg-config --cflags --libs xsieve) -o filter
 *     echo '{"price": 120}' | ./filter '/price > 100' '/price < 50'
 */
#define _POSIX_C_SOURCE 200809L

#include <stdio.h>
#include <stdlib.h>

#include <xsieve.h>

static void print(size_t number, const char *verdict, const uint32_t *ids, size_t count, char **expressions) {
  for (size_t index = 0; index < count; index++) printf("%zu %s %s\n", number, verdict, expressions[ids[index]]);
}

static int filter(xsieve_matcher *matcher, char **expressions) {
  int exit_status = 0;
  char *line = NULL;
  size_t capacity = 0;
  ssize_t length;
  for (size_t number = 1; (length = getline(&line, &capacity, stdin)) >= 0; number++) {
    const uint32_t *ids;
    size_t count;
    xsieve_status status = xsieve_match(matcher, line, (size_t)length, &ids, &count);
    print(number, "matches", ids, count, expressions);
    if (status == XSIEVE_UNDECIDED) {
      xsieve_undecided(matcher, &ids, &count);
      print(number, "may match", ids, count, expressions);
    } else if (status != XSIEVE_OK) {
      fprintf(stderr, "message %zu: %s\n", number, xsieve_last_error());
    }
    exit_status |= status != XSIEVE_OK;
  }
  free(line);
  return exit_status;
}

int main(int argc, char **argv) {
  xsieve_engine *engine = xsieve_engine_new();
  for (int index = 1; index < argc; index++) {
    if (xsieve_add(engine, (uint32_t)index, argv[index]) != XSIEVE_OK) {
      fprintf(stderr, "%s\n", xsieve_last_error());
      xsieve_engine_free(engine);
      return 2;
    }
  }
  xsieve_matcher *matcher = xsieve_matcher_new(engine);
  int exit_status = filter(matcher, argv);
  xsieve_matcher_free(matcher);
  xsieve_engine_free(engine);
  return exit_status;
}
