/* Times xsieve_match() and a loop in Rust on the same messages, in turns.
 *
 *     compare EXPRESSIONS MESSAGES      (one expression a line; each message ends in a zero byte)
 */
#define _POSIX_C_SOURCE 200809L

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <xsieve.h>

/* Each side has several engines, as one's hash seeds and place in memory move its time by a few percent. */
enum { ENGINES = 4, ROUNDS = 30, SLICE_BYTES = 256 << 10 };

void *baseline_new(const xsieve_message *expressions, size_t count);
size_t baseline_match(void *matcher, const xsieve_message *messages, size_t count);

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

static size_t library_match(void *matcher, const xsieve_message *messages, size_t count) {
  size_t total = 0, found;
  const uint32_t *ids;
  for (size_t index = 0; index < count; index++, total += found)
    require(xsieve_match(matcher, messages[index].data, messages[index].length, &ids, &found) == XSIEVE_OK, NULL);
  return total;
}

static double cpu_nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(int argc, char **argv) {
  require(argc == 3, "usage: compare EXPRESSIONS MESSAGES");
  size_t subscriptions, count, bytes = 0, matches[2] = {0};
  const xsieve_message *expressions = read_all(argv[1], '\n', &subscriptions), *messages = read_all(argv[2], 0, &count);
  require(subscriptions && count, "a file is empty");

  void *matchers[2 * ENGINES];
  for (int turn = 0; turn < 2 * ENGINES; turn++)
    matchers[turn] = (turn % 2 ? library_new : baseline_new)(expressions, subscriptions);

  /* The best time of each slice, so that a disturbance spoils a slice and not a round. */
  double (*best)[2] = calloc(count, sizeof *best), total[2] = {0};
  require(best, "out of memory");
  for (int turn = 0; turn < 2 * ENGINES * ROUNDS; turn++) {
    int side = turn % 2;
    void *matcher = matchers[turn % (2 * ENGINES)];
    bytes = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
      for (size_t limit = bytes + SLICE_BYTES; end < count && bytes < limit;) bytes += messages[end++].length;
      double start = cpu_nanoseconds();
      matches[side] += (side ? library_match : baseline_match)(matcher, messages + first, end - first);
      double time = cpu_nanoseconds() - start;
      if (turn < 2 || time < best[first][side]) best[first][side] = time;
    }
  }
  require(matches[0] == matches[1], "the answers differ");
  for (size_t index = 0; index < count; index++) total[0] += best[index][0], total[1] += best[index][1];
  printf("%zu bytes, %.1f matches: Rust %.0f ns, C %.0f ns, ratio %.3f\n", bytes / count,
         (double)matches[0] / (double)(count * ENGINES * ROUNDS), total[0] / (double)count, total[1] / (double)count,
         total[1] / total[0]);
}
