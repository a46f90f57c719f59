/* Times xsieve_results(). Prints the best pass's seconds a message, and the bytes of a pass's results.
 *
 *     results EXPRESSIONS MESSAGES      (one expression a line; each message ends in a zero byte)
 */
#include "timing.h"

enum { PASSES = 30 };

int main(int argc, char **argv) {
  require(argc == 3, "usage: results EXPRESSIONS MESSAGES");
  size_t subscriptions, count, found, bytes = 0;
  const xsieve_message *expressions = read_all(argv[1], '\n', &subscriptions), *messages = read_all(argv[2], 0, &count);
  require(subscriptions && count, "a file is empty");
  xsieve_matcher *matcher = library_new(expressions, subscriptions);
  const xsieve_result *results;
  double best = 0;
  for (int pass = 0; pass < PASSES; pass++) {
    double start = cpu_nanoseconds();
    bytes = 0;
    for (const xsieve_message *message = messages; message < messages + count; message++) {
      require(xsieve_results(matcher, message->data, message->length, &results, &found) == XSIEVE_OK, NULL);
      for (const xsieve_result *result = results; result < results + found; result++)
        for (size_t index = 0; index < result->item_count; index++) bytes += result->items[index].length;
    }
    double time = cpu_nanoseconds() - start;
    if (pass == 0 || time < best) best = time;
  }
  printf("%g %zu\n", best / 1e9 / (double)count, bytes);
}
