/* The results of a match. */

#include "check.h"

static bool is(xsieve_item item, xsieve_item_kind kind, const char *text) {
  return item.kind == kind && item.length == strlen(text) && !memcmp(item.text, text, item.length);
}

int main(void) {
  const char *xpaths[] = {"//b", "//b", "/a ! map{'p': $p}", "//@k", "count(//b)", "approximately(/b, 1)", "/a = ''",
                          "//*", "//b[. > following::b or . = 'x']"};
  const char *message = "<a k='v'><b/><b></b></a>";
  const xsieve_property property = {"p", 1, "\0", 1};
  const xsieve_result *results;
  const uint32_t *undecided;
  size_t count;
  xsieve_matcher *matcher;
  xsieve_options options = {.max_result_bytes = 50, .max_total_result_bytes = 300, .work_budget = 10000};
  xsieve_engine *engine = xsieve_engine_new_with(&options, sizeof options);
  for (uint32_t id = 0; id < 9; id++) OK(xsieve_add(engine, id, xpaths[id]));
  CHECK(matcher = xsieve_matcher_new(engine));

  FAILS(xsieve_results_with(matcher, message, strlen(message), &property, 1, &results, &count), XSIEVE_UNDECIDED,
        "subscription 7: the results are longer than the limit of 50 bytes");
  CHECK(count == 8);
  for (uint32_t id = 0; id < 8; id++) CHECK(results[id].id == id && !results[id].error == (id < 7));
  CHECK(results[0].item_count == 2 && is(results[0].items[1], XSIEVE_ITEM_XML, "<b></b>"));
  CHECK(results[1].item_count == 2 && results[1].items == results[0].items);
  CHECK(is(results[2].items[0], XSIEVE_ITEM_RECORD, "{\"p\":\"\\u0000\"}"));
  CHECK(is(results[3].items[0], XSIEVE_ITEM_TEXT, "v"));
  CHECK(is(results[4].items[0], XSIEVE_ITEM_NUMBER, "2") && results[4].items[0].number == 2);
  CHECK(is(results[5].items[0], XSIEVE_ITEM_COST, "1") && results[5].items[0].number == 1);
  CHECK(results[6].item_count == 0 && results[7].item_count == 0 && strstr(results[7].error, "max_result_bytes"));

  char many[3 + 500 * 8 + 4 + 1] = "<r>";
  for (int number = 0; number < 500; number++) strcat(many, "<b>1</b>");
  FAILS(xsieve_results(matcher, strcat(many, "</r>"), sizeof many - 1, &results, &count), XSIEVE_UNDECIDED, "budget");
  OK(xsieve_undecided(matcher, &undecided, &count));
  CHECK(count == 1 && undecided[0] == 8);

  OK(xsieve_results(matcher, "{\"b\": 1.0}", 10, &results, &count));
  CHECK(is(results[0].items[0], XSIEVE_ITEM_JSON, "1.0"));
  FAILS(xsieve_results(matcher, "<a>", 3, &results, &count), XSIEVE_BAD_MESSAGE, "1:");
  CHECK(count == 0);
  MISUSE(xsieve_results(NULL, "<a/>", 4, &results, &count), "`matcher` is null");
  MISUSE(xsieve_results(matcher, NULL, 4, &results, &count), "`message` is null");
  MISUSE(xsieve_results(matcher, "<a/>", 4, NULL, &count), "`results` is null");
  MISUSE(xsieve_results(matcher, "<a/>", 4, &results, NULL), "`count` is null");

  bool has_map;
  for (uint32_t id = 0; id < 9; id++) {
    OK(xsieve_has_map(engine, xpaths[id], &has_map));
    CHECK(has_map == (id == 2));
  }
  MISUSE(xsieve_has_map(NULL, "/a", &has_map), "`engine` is null");
  MISUSE(xsieve_has_map(engine, NULL, &has_map), "`xpath` is null");
  MISUSE(xsieve_has_map(engine, "/a", NULL), "`has_map` is null");
  xsieve_matcher_free(matcher);
  xsieve_engine_free(engine);
  return 0;
}
