/* Names, owners, scopes, sets of changes, counters, and saving to memory. */

#include "check.h"

static size_t matches(xsieve_matcher *matcher, const char *scope, const char *message) {
  const uint32_t *ids;
  size_t count;
  OK(xsieve_matcher_set_scope(matcher, scope));
  OK(xsieve_match(matcher, message, strlen(message), &ids, &count));
  return count;
}

static xsieve_engine *sample(void) {
  xsieve_engine *engine = xsieve_engine_new_with(&(xsieve_options){.count_matches = 1}, sizeof(xsieve_options));
  xsieve_namespace own[] = {{"p", "urn:p"}};
  uint32_t id;
  OK(xsieve_subscribe(engine, &(xsieve_entry){.id = 7, .xpath = "/a", .name = "big", .owner = 42, .scope = "acme"}, &id));
  CHECK(id == 7);
  OK(xsieve_subscribe(engine, &(xsieve_entry){.xpath = "/*", .name = "any", .has_owner = true}, &id));
  CHECK(id == 1);
  OK(xsieve_subscribe(engine, &(xsieve_entry){.has_id = true, .xpath = "/p:a", .namespaces = own, .namespace_count = 1}, NULL));
  return engine;
}

static void scopes_and_owners(void) {
  xsieve_engine *engine = sample();
  xsieve_matcher *matcher = xsieve_matcher_new(engine);
  const uint64_t *owners;
  const char *const *names;
  size_t count;
  xsieve_entry entry;
  OK(xsieve_owners(matcher, &owners, &count));
  CHECK(count == 0 && matches(matcher, NULL, "<a/>") == 1 && matches(matcher, "init", "<a/>") == 1);
  FAILS(xsieve_matcher_entry(matcher, 7, &entry), XSIEVE_NOT_FOUND, "7");
  CHECK(matches(matcher, "acme", "<a/>") == 2);

  /* The answers are those of the match, whatever changes after it. */
  OK(xsieve_remove_owner(engine, 42, &count));
  CHECK(count == 1);
  OK(xsieve_owners(matcher, &owners, &count));
  CHECK(count == 2 && owners[0] == 0 && owners[1] == 42);
  OK(xsieve_names(matcher, &names, &count));
  OK(xsieve_matcher_entry(matcher, 7, &entry));
  CHECK(count == 2 && !strcmp(names[0], "any") && !strcmp(names[1], "big") && !strcmp(entry.scope, "acme"));

  OK(xsieve_subscribe(engine, &entry, NULL));
  const uint32_t *ids;
  MISUSE(xsieve_matcher_set_scope(matcher, "\xff"), "scope");
  OK(xsieve_match(matcher, "<a/>", 4, &ids, &count));
  CHECK(count == 1);

  const int64_t *offsets;
  xsieve_envelope messages[] = {{"<a/>", 4, NULL, 0}, {"<a/>", 4, NULL, 0}};
  xsieve_batch *batch = xsieve_match_batch_in(engine, messages, (const char *[]){"acme", NULL}, 2, 0);
  OK(xsieve_batch_rows(batch, &offsets, &ids));
  CHECK(offsets[1] == 2 && offsets[2] == 3);
  xsieve_batch_free(batch);

  FAILS(xsieve_match(matcher, "<a>", 3, &ids, &count), XSIEVE_BAD_MESSAGE, "");
  xsieve_counters counters;
  OK(xsieve_engine_counters(engine, &counters, sizeof counters));
  CHECK(counters.messages == 6 && counters.refusals == 1 && counters.subscriptions == 3 && counters.memory_bytes > 0);
  const xsieve_match_count *counts;
  xsieve_buffer *buffer = xsieve_match_counts(engine, &counts, &count);
  CHECK(buffer && count == 2 && counts[0].id == 1 && counts[0].matches == 6 && counts[1].matches == 1);
  xsieve_buffer_free(buffer);
  xsieve_matcher_free(matcher);
  xsieve_engine_free(engine);
}

static void sets_of_changes(void) {
  xsieve_engine *engine = sample();
  xsieve_changes *changes = xsieve_changes_new(engine);
  FILE *file = fopen("rules.txt", "w");
  CHECK(file && fputs("rain\t/r\nrain\t/r[\n", file) >= 0 && fclose(file) == 0);
  for (int is_lenient = 0; is_lenient <= 1; is_lenient++) {
    OK(xsieve_changes_remove_scope(changes, "acme"));
    xsieve_labels *labels = xsieve_changes_add_file(changes, "rules.txt", &(xsieve_entry){.scope = "acme", .owner = 9});
    OK(xsieve_changes_add(changes, &(xsieve_entry){.id = 1, .xpath = "/taken"}, NULL));
    OK(xsieve_changes_replace(changes, &(xsieve_entry){.id = 1, .xpath = "/b"}));
    if (is_lenient) OK(xsieve_changes_commit_valid(changes));
    else FAILS(xsieve_changes_commit(changes), XSIEVE_BAD_SUBSCRIPTION, "\nsubscription 1: the id is in use");
    const xsieve_refusal *refusals;
    size_t count;
    OK(xsieve_changes_refusals(changes, &refusals, &count));
    CHECK(count == 2 && refusals[0].line == 2 && refusals[0].column == 9 && refusals[1].id == 1 && refusals[1].line == 0);
    const uint32_t rain = xsieve_id_of_line(labels, 1);
    CHECK(rain != 1 && !strcmp(xsieve_label(labels, rain), "rain"));
    CHECK((xsieve_find(engine, rain) == XSIEVE_OK) == is_lenient && (xsieve_find(engine, 7) == XSIEVE_OK) != is_lenient);
    xsieve_labels_free(labels);
  }
  OK(xsieve_changes_remove(changes, 0));
  OK(xsieve_changes_remove_owner(changes, 9));
  OK(xsieve_changes_commit(changes));
  OK(xsieve_changes_remove_all(changes));
  xsieve_changes_free(changes);

  const xsieve_entry *entries;
  size_t count;
  xsieve_buffer *list = xsieve_list(engine, &entries, &count);
  xsieve_engine_free(engine);
  CHECK(count == 1 && !strcmp(entries[0].xpath, "/b") && !strcmp(entries[0].name, "any") && entries[0].has_owner);
  xsieve_buffer_free(list);
}

static void saving_to_memory(void) {
  xsieve_engine *engine = sample();
  const uint8_t *bytes;
  size_t count;
  xsieve_buffer *saved = xsieve_engine_to_bytes(engine, &bytes, &count);
  OK(xsieve_engine_save(engine, "engine.xsieve"));
  xsieve_engine_free(engine);
  FAILS(STATUS_OF(xsieve_engine_from_bytes(bytes, count - 1, 0, 0)), XSIEVE_BAD_FILE, "cut short");
  xsieve_engine *loaded[] = {xsieve_engine_from_bytes(bytes, count, 2, 0), xsieve_engine_load_with("engine.xsieve", 0, 1)};
  xsieve_buffer_free(saved);
  for (int number = 0; number < 2; number++) {
    const xsieve_entry *all;
    xsieve_buffer *list = xsieve_list(loaded[number], &all, &count);
    CHECK(count == 3 && all[0].id == 0 && !all[0].has_owner && !all[0].name && !strcmp(all[0].namespaces[0].uri, "urn:p"));
    CHECK(all[2].owner == 42 && !strcmp(all[2].scope, "acme") && all[2].namespace_count == 0);
    xsieve_buffer_free(list);
    xsieve_engine_free(loaded[number]);
  }
}

static void deadline(void) {
  xsieve_engine *engine = xsieve_engine_new_with(&(xsieve_options){.work_budget = SIZE_MAX}, sizeof(xsieve_options));
  char xpath[400] = "//*[";
  for (int depth = 0; depth < 30; depth++) strcat(xpath, "(.|../*)[");
  strcat(xpath, ". = ../x]");
  for (int depth = 0; depth < 30; depth++) strcat(xpath, "]");
  OK(xsieve_add(engine, 1, xpath));
  xsieve_matcher *matcher = xsieve_matcher_new(engine);
  const uint32_t *ids;
  size_t count;
  OK(xsieve_matcher_set_timeout(matcher, 2000));
  CHECK(xsieve_match(matcher, "<r><a/><b/><c/><d/></r>", 23, &ids, &count) == XSIEVE_UNDECIDED);
  xsieve_matcher_free(matcher);
  xsieve_engine_free(engine);
}

static void misuse(void) {
  xsieve_engine *engine = xsieve_engine_new();
  xsieve_changes *changes = xsieve_changes_new(engine);
  const xsieve_match_count *counts;
  size_t count;
  MISUSE(xsieve_subscribe(engine, NULL, NULL), "entry");
  MISUSE(xsieve_subscribe(engine, &(xsieve_entry){.name = "x"}, NULL), "xpath");
  MISUSE(xsieve_subscribe(engine, &(xsieve_entry){.xpath = "/a", .namespace_count = 1}, NULL), "namespaces");
  MISUSE(xsieve_changes_replace(changes, &(xsieve_entry){.xpath = "/a"}), "has_id");
  MISUSE(xsieve_changes_remove_scope(changes, NULL), "scope");
  MISUSE(xsieve_changes_commit(NULL), "changes");
  MISUSE(xsieve_remove_owner(NULL, 1, NULL), "engine");
  MISUSE(xsieve_owners(NULL, NULL, &count), "owners");
  MISUSE(xsieve_engine_counters(engine, &(xsieve_counters){0}, 3), "size");
  REFUSED(xsieve_match_counts(engine, &counts, &count), "count_matches");
  REFUSED(xsieve_changes_new(NULL), "engine");
  REFUSED(xsieve_engine_from_bytes(NULL, 1, 0, 0), "bytes");
  FAILS(STATUS_OF(xsieve_changes_add_file(changes, "missing", NULL)), XSIEVE_NOT_FOUND, "missing");
  xsieve_engine_free(engine);
  xsieve_changes_free(changes);
  xsieve_changes_free(NULL);
  xsieve_buffer_free(NULL);
}

int main(void) {
  scopes_and_owners();
  sets_of_changes();
  saving_to_memory();
  deadline();
  misuse();
}
