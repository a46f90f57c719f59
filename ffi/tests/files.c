/* Subscriptions files and costs files. */

#include "check.h"

static const char *written(const char *path, const char *text) {
  FILE *file = fopen(path, "w");
  CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
  return path;
}

static void subscriptions_file(void) {
  xsieve_engine *engine = xsieve_engine_new();
  FAILS(STATUS_OF(xsieve_add_file(engine, written("rules.txt", "/a\n/p:a\n/a[\n"))), XSIEVE_BAD_FILE, "rules.txt: line 2");
  CHECK(strstr(xsieve_last_error(), "\nline 3") && xsieve_find(engine, 1) == XSIEVE_NOT_FOUND);
  FAILS(STATUS_OF(xsieve_add_file(engine, "missing")), XSIEVE_NOT_FOUND, "missing: ");
  REFUSED(xsieve_add_file(NULL, "rules.txt"), "engine");
  REFUSED(xsieve_add_file(engine, NULL), "path");

  xsieve_labels *labels = xsieve_add_file(engine, written("rules.txt", "xmlns:p='urn:p'\r\nfirst\t/p:a\r\n/b\r\n"));
  CHECK(labels && strcmp(xsieve_label(labels, 2), "first") == 0);
  CHECK(!xsieve_label(labels, 3) && !xsieve_label(labels, 99) && !xsieve_label(NULL, 2));
  xsieve_labels_free(labels);
  xsieve_labels_free(NULL);
  OK(xsieve_find(engine, 2));
  OK(xsieve_find(engine, 3));
  xsieve_engine_free(engine);
}

static xsieve_engine *engine_with(const char *costs) {
  return xsieve_engine_new_with(&(xsieve_options){.costs = written("costs.txt", costs)}, sizeof(xsieve_options));
}

static void costs_file(void) {
  const char *message = "<book><credits><writer/></credits></book>";
  const uint32_t *ids;
  size_t count;
  xsieve_matcher *matcher;
  xsieve_engine *engine = engine_with("rename author writer 0.5\n");
  OK(xsieve_add(engine, 1, "approximately(/book/author, 1.4)"));
  OK(xsieve_add(engine, 2, "approximately(/book/author, 1.5)"));
  CHECK(matcher = xsieve_matcher_new(engine));
  OK(xsieve_match(matcher, message, strlen(message), &ids, &count));
  CHECK(count == 1 && ids[0] == 2);
  xsieve_matcher_free(matcher);
  xsieve_engine_free(engine);

  FAILS(STATUS_OF(engine_with("\ninsert a x\n")), XSIEVE_BAD_FILE, "costs.txt: line 2: `x` is not a cost");
  FAILS(STATUS_OF(xsieve_engine_new_with(&(xsieve_options){.costs = "missing"}, sizeof(xsieve_options))),
        XSIEVE_NOT_FOUND, "missing: ");
}

int main(void) {
  subscriptions_file();
  costs_file();
  return 0;
}
