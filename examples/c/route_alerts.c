/* Says who gets each alert, by the labels of a subscriptions file.
 *
 *     cc route_alerts.c $(pkg-config --cflags --libs xsieve) -o route_alerts
 *     ./route_alerts ../subscriptions.txt ../alerts/storm.xml ../alerts/flood.xml
 */
#include <stdio.h>

#include <xsieve.h>

enum { LONGEST_ALERT = 16 << 20 };

static void print(const char *path, const char *verdict, const xsieve_labels *labels, const uint32_t *ids, size_t count) {
  for (size_t index = 0; index < count; index++) {
    const char *label = xsieve_label(labels, ids[index]);
    if (label) printf("%s %s %s\n", path, verdict, label);
    else printf("%s %s line %lu\n", path, verdict, (unsigned long)ids[index]);
  }
}

static int route(xsieve_matcher *matcher, const xsieve_labels *labels, const char *path) {
  /* One byte more than the limit, so that the engine refuses a longer file. */
  static char alert[LONGEST_ALERT + 1];
  FILE *file = fopen(path, "rb");
  size_t length = file ? fread(alert, 1, sizeof alert, file) : 0;
  int is_unread = !file || ferror(file);
  if (is_unread) perror(path);
  if (file) fclose(file);
  if (is_unread) return 1;

  const uint32_t *ids;
  size_t count;
  xsieve_status status = xsieve_match(matcher, alert, length, &ids, &count);
  print(path, "goes to", labels, ids, count);
  if (status == XSIEVE_UNDECIDED) {
    xsieve_undecided(matcher, &ids, &count);
    print(path, "may be for", labels, ids, count);
  } else if (status != XSIEVE_OK) {
    fprintf(stderr, "%s: %s\n", path, xsieve_last_error());
  }
  return status != XSIEVE_OK;
}

int main(int argc, char **argv) {
  if (argc < 2) {
    fputs("usage: route_alerts SUBSCRIPTIONS ALERT...\n", stderr);
    return 2;
  }
  xsieve_options options = {.max_message_bytes = LONGEST_ALERT};
  xsieve_engine *engine = xsieve_engine_new_with(&options, sizeof options);
  xsieve_labels *labels = engine ? xsieve_add_file(engine, argv[1]) : NULL;
  xsieve_matcher *matcher = labels ? xsieve_matcher_new(engine) : NULL;
  int exit_status = matcher ? 0 : 2;
  if (!matcher) fprintf(stderr, "%s\n", xsieve_last_error());
  for (int index = 2; matcher && index < argc; index++) exit_status |= route(matcher, labels, argv[index]);
  xsieve_matcher_free(matcher);
  xsieve_labels_free(labels);
  xsieve_engine_free(engine);
  return exit_status;
}
