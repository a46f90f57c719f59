/* A costs file, named in the options. */

#include "check.h"

static xsieve_engine *engine_with(const char *costs) {
  FILE *file = fopen("costs.txt", "w");
  CHECK(file && fputs(costs, file) >= 0 && fclose(file) == 0);
  return xsieve_engine_new_with(&(xsieve_options){.costs = "costs.txt"}, sizeof(xsieve_options));
}

int main(void) {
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
  return 0;
}
