/* Times xsieve_match() and a loop in Rust on the same messages, in turns.
 *
 *     compare EXPRESSIONS MESSAGES      (one expression a line; each message ends in a zero byte)
 */
#include "timing.h"

/* Each side has several engines, as one's hash seeds and place in memory move its time by a few percent. */
enum { ENGINES = 4, ROUNDS = 30, SLICE_BYTES = 256 << 10 };

void *baseline_new(const xsieve_message *expressions, size_t count);
size_t baseline_match(void *matcher, const xsieve_message *messages, size_t count);

static size_t library_match(void *matcher, const xsieve_message *messages, size_t count) {
  size_t total = 0, found;
  const uint32_t *ids;
  for (size_t index = 0; index < count; index++, total += found)
    require(xsieve_match(matcher, messages[index].data, messages[index].length, &ids, &found) == XSIEVE_OK, NULL);
  return total;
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
