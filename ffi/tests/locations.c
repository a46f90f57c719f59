/* Where the nodes of results are. */

#include "check.h"

static bool is(xsieve_location at, size_t line, size_t column, const char *path) {
  return at.line == line && at.column == column && at.path_length == strlen(path) &&
         !memcmp(at.path, path, at.path_length);
}

int main(void) {
  const char *xpaths[] = {"//b", "$p | //@k", "//b", "//*"};
  const char *message = "<a k='v'><b/>\n <b/></a>";
  const xsieve_property property = {"p", 1, "v", 1};
  const xsieve_located *found;
  const uint32_t *ids;
  size_t count, length;
  xsieve_origin origin;
  xsieve_options options = {.max_result_bytes = 100};
  xsieve_engine *engine = xsieve_engine_new_with(&options, sizeof options);
  for (uint32_t id = 0; id < 4; id++) OK(xsieve_add(engine, id, xpaths[id]));
  xsieve_matcher *matcher = xsieve_matcher_new(engine);

  FAILS(xsieve_locate(matcher, message, strlen(message), &property, 1, NULL, &found, &count), XSIEVE_UNDECIDED,
        "subscription 3: the results are longer");
  CHECK(count == 4 && found[0].result.item_count == 2 && found[0].result.items[1].length == strlen("<b/>"));
  CHECK(is(found[0].locations[0], 1, 10, "/a/b[1]") && is(found[0].locations[1], 2, 2, "/a/b[2]"));
  CHECK(!found[1].locations[0].path && !found[1].locations[0].line && is(found[1].locations[1], 1, 4, "/a/@k"));
  CHECK(found[2].result.id == 2 && found[2].locations == found[0].locations);
  CHECK(found[3].result.error && found[3].result.item_count == 0);

  OK(xsieve_remove(engine, 3));
  xsieve_records *records = xsieve_records_new(engine, "/a/b", 0);
  OK(xsieve_records_feed(records, message, strlen(message)));
  FAILS(xsieve_records_origin(records, &origin), XSIEVE_NOT_FOUND, "no record");
  for (int record = 0; record < 2; record++) OK(xsieve_records_next(records, matcher, &ids, &count));
  OK(xsieve_records_origin(records, &origin));
  OK(xsieve_records_message(records, &message, &length));
  OK(xsieve_locate(matcher, message, length, NULL, 0, &origin, &found, &count));
  CHECK(is(found[0].locations[0], 2, 2, "/a/b") && !found[1].locations[0].path);

  FAILS(xsieve_locate(matcher, "<a>", 3, NULL, 0, NULL, &found, &count), XSIEVE_BAD_MESSAGE, "1:");
  CHECK(count == 0);
  MISUSE(xsieve_locate(NULL, "<a/>", 4, NULL, 0, NULL, &found, &count), "`matcher` is null");
  MISUSE(xsieve_locate(matcher, NULL, 4, NULL, 0, NULL, &found, &count), "`message` is null");
  MISUSE(xsieve_locate(matcher, "<a/>", 4, NULL, 0, NULL, NULL, &count), "`results` is null");
  MISUSE(xsieve_locate(matcher, "<a/>", 4, NULL, 0, NULL, &found, NULL), "`count` is null");
  MISUSE(xsieve_records_origin(NULL, &origin), "`records` is null");
  MISUSE(xsieve_records_origin(records, NULL), "`origin` is null");
  xsieve_records_free(records);
  xsieve_matcher_free(matcher);
  xsieve_engine_free(engine);
  return 0;
}
