#include "check.h"

int main(void) {
  const xsieve_namespace p = {"p", "urn:p"};
  bool is_proved = false;
  OK(xsieve_covers("//*:b", "/a/p:b", &p, 1, &is_proved));
  CHECK(is_proved);
  FAILS(xsieve_covers("//*:b", "/a/p:b", NULL, 0, &is_proved), XSIEVE_BAD_SUBSCRIPTION, "not bound");
  CHECK(!is_proved);
  MISUSE(xsieve_covers(NULL, "/a", NULL, 0, &is_proved), "`general` is null");
  MISUSE(xsieve_covers("/a", "/a", NULL, 0, NULL), "`is_proved` is null");

  xsieve_engine *engine = xsieve_engine_new();
  OK(xsieve_bind_prefix(engine, "q", "urn:p"));
  xsieve_summary *summary = xsieve_summary_new(engine);
  xsieve_engine_free(engine);
  REFUSED(xsieve_summary_new(NULL), "`like` is null");

  const xsieve_summary_line *lines;
  const uint64_t *removed;
  size_t count, removed_count;
  OK(xsieve_summary_add(summary, 1, "/q:a = 1"));
  OK(xsieve_summary_add_with(summary, 2, "/p:a = 2", &p, 1));
  FAILS(xsieve_summary_add(summary, 2, "/b"), XSIEVE_ID_IN_USE, "in use");
  OK(xsieve_summary_take_changes(summary, &lines, &count, &removed, &removed_count));
  CHECK(count == 1 && removed_count == 0 && !strcmp(lines->xpath, "/q:a=(1,2)"));
  CHECK(lines->namespace_count == 1 && !strcmp(lines->namespaces->prefix, "q") && !strcmp(lines->namespaces->uri, "urn:p"));
  const uint64_t key = lines->key;
  OK(xsieve_summary_remove(summary, 1));
  FAILS(xsieve_summary_remove(summary, 1), XSIEVE_NOT_FOUND, "id 1");
  MISUSE(xsieve_summary_take_changes(summary, &lines, &count, NULL, &removed_count), "`removed` is null");
  OK(xsieve_summary_take_changes(summary, &lines, &count, &removed, &removed_count));
  CHECK(count == 1 && !strcmp(lines->xpath, "/p:a = 2") && removed_count == 1 && *removed == key);

  const char dtd[] = "<!ELEMENT r (s, t)> <!ELEMENT s EMPTY> <!ELEMENT t EMPTY>";
  FAILS(xsieve_summary_set_dtd(summary, dtd, 14, NULL), XSIEVE_BAD_MESSAGE, "1:15");
  MISUSE(xsieve_summary_set_dtd(summary, dtd, strlen(dtd), "u"), "no element `u`");
  OK(xsieve_summary_set_dtd(summary, dtd, strlen(dtd), "r"));
  OK(xsieve_summary_remove(summary, 2));
  OK(xsieve_summary_add(summary, 3, "/r/s"));
  OK(xsieve_summary_add(summary, 4, "/r/t"));
  OK(xsieve_summary_add(summary, 5, "/s"));
  OK(xsieve_summary_compacted(summary, &lines, &count));
  CHECK(count == 2);

  const xsieve_message samples[] = {{"<u/>", 4}, {"<u>", 3}};
  OK(xsieve_summary_reduced(summary, 1, samples, 1, &lines, &count));
  CHECK(count == 1 && !strcmp(lines->xpath, "/r"));
  FAILS(xsieve_summary_reduced(summary, 1, samples, 2, &lines, &count), XSIEVE_BAD_MESSAGE, "sample 1: 1:4");
  CHECK(count == 0 && xsieve_last_error_column() == 4);
  MISUSE(xsieve_summary_reduced(summary, 0, NULL, 0, &lines, &count), "`max`");
  MISUSE(xsieve_summary_lines(NULL, &lines, &count), "`summary` is null");
  xsieve_summary_free(summary);
  xsieve_summary_free(NULL);
}
