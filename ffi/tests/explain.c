/* Explanations of an expression and of the index. */

#include "check.h"

int main(void) {
  const char *message = "<a><b>1</b><b>2</b></a>";
  const xsieve_property topic = {"topic", 5, "x", 1};
  const xsieve_envelope good = {message, strlen(message), NULL, 0}, bad = {"<a>", 3, NULL, 0};
  const xsieve_explained_step *step;
  xsieve_engine *engine = xsieve_engine_new();
  xsieve_explanation *explanation = xsieve_explain(engine, "/a/b/c", message, strlen(message), NULL, 0);
  CHECK(explanation && !xsieve_explanation_matched(explanation) && !xsieve_explanation_undecided(explanation));
  CHECK(strstr(xsieve_explanation_text(explanation), "There is no `c` in /a/b."));
  CHECK((step = xsieve_explanation_step(explanation, 1)) && !strcmp(step->text, "/b") && step->kept == 2);
  CHECK(xsieve_explanation_step(explanation, 2) && !xsieve_explanation_step(explanation, 3));
  xsieve_explanation_free(explanation);

  explanation = xsieve_explain(engine, "$topic = 'x'", NULL, XSIEVE_NO_MESSAGE, &topic, 1);
  CHECK(xsieve_explanation_matched(explanation));
  xsieve_explanation_free(explanation);

  OK(xsieve_add(engine, 7, "sum(//b) > 5"));
  explanation = xsieve_explain_index(engine, &good, 1);
  CHECK(strstr(xsieve_explanation_text(explanation), "Most steps in the evaluator:\n  7: "));
  xsieve_explanation_free(explanation);

  FAILS(STATUS_OF(xsieve_explain(engine, "/a[", "<a/>", 4, NULL, 0)), XSIEVE_BAD_SUBSCRIPTION, "expected");
  FAILS(STATUS_OF(xsieve_explain(engine, "/a", "<a>", 3, NULL, 0)), XSIEVE_BAD_MESSAGE, "<a>");
  FAILS(STATUS_OF(xsieve_explain_index(engine, &bad, 1)), XSIEVE_BAD_MESSAGE, "<a>");
  REFUSED(xsieve_explain(NULL, "/a", "<a/>", 4, NULL, 0), "`engine` is null");
  REFUSED(xsieve_explain(engine, NULL, "<a/>", 4, NULL, 0), "`xpath` is null");
  REFUSED(xsieve_explain_index(engine, NULL, 1), "`messages` is null");
  CHECK(!*xsieve_explanation_text(NULL) && !xsieve_explanation_matched(NULL) && !xsieve_explanation_step(NULL, 0));
  xsieve_explanation_free(NULL);
  xsieve_engine_free(engine);
  return 0;
}
