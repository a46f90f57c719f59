/* Every call, used and misused. */
#define _POSIX_C_SOURCE 200809L

#include <pthread.h>
#include <unistd.h>

#include "check.h"

static xsieve_engine *engine;
static xsieve_matcher *matcher;
static const uint32_t *ids;
static size_t count;

/* The message has no terminator, so that the sanitizer sees a copy or comparison that runs past it. */
static xsieve_status match(const char *message) {
  size_t length = strlen(message);
  char *exact = memcpy(malloc(length), message, length);
  xsieve_status status = xsieve_match(matcher, exact, length, &ids, &count);
  CHECK(memcmp(exact, message, length) == 0);
  free(exact);
  return status;
}

/* The ids of a call that succeeded, as bits. */
static unsigned bits_of(xsieve_status status) {
  unsigned bits = 0;
  OK(status);
  for (size_t index = 0; index < count; index++) bits += 1u << ids[index];
  return bits;
}

static unsigned matched(const char *message) { return bits_of(match(message)); }

static void restart(const xsieve_options *options, size_t size) {
  xsieve_engine_free(engine);
  xsieve_matcher_free(matcher);
  CHECK(engine = options ? xsieve_engine_new_with(options, size) : xsieve_engine_new());
  CHECK(matcher = xsieve_matcher_new(engine));
}

static uint32_t refused_id(void) {
  uint32_t id;
  CHECK(xsieve_last_error_id(NULL) && xsieve_last_error_id(&id));
  return id;
}

static const char COSTLY[] = "//b[. > following-sibling::b]";

static const char *message_that_is_costly(void) {
  static char message[20000 * sizeof "<b>20000</b>"];
  char *end = stpcpy(message, "<a>");
  for (int row = 0; row < 20000; row++) end += sprintf(end, "<b>%d</b>", row);
  strcpy(end, "</a>");
  return message;
}

static void changes_are_seen(void) {
  OK(xsieve_add(engine, 0, "/a"));
  OK(xsieve_add(engine, 1, "/a = 'é'"));
  CHECK(matched("<a>é</a>") == 3 && matched("{\"a\": 1}") == 1 && matched("<b/>") == 0 && ids);
  FAILS(xsieve_add(engine, 1, "/b"), XSIEVE_ID_IN_USE, "in use");
  FAILS(xsieve_replace(engine, 1, "/é["), XSIEVE_BAD_SUBSCRIPTION, "column 4");
  CHECK(refused_id() == 1 && xsieve_last_error_line() == 0 && xsieve_last_error_column() == 4);
  CHECK(matched("<a>é</a>") == 3);
  OK(xsieve_replace(engine, 1, "/b"));
  OK(xsieve_replace(engine, 2, "/b"));
  CHECK(matched("<b/>") == 6);
  OK(xsieve_find(engine, 2));
  OK(xsieve_remove(engine, 2));
  FAILS(xsieve_find(engine, 2), XSIEVE_NOT_FOUND, "id 2");
  FAILS(xsieve_remove(engine, 2), XSIEVE_NOT_FOUND, "id 2");
  CHECK(matched("<b/>") == 2);
}

static void bulk_adds_are_all_or_nothing(void) {
  xsieve_subscription list[] = {{1, "/a"}, {2, "/*"}, {3, "/a["}, {4, NULL}};
  FAILS(xsieve_add_many(engine, list, 3), XSIEVE_BAD_SUBSCRIPTION, "subscription 3");
  CHECK(refused_id() == 3);
  MISUSE(xsieve_add_many(engine, list, 4), "`xpath` is null");
  CHECK(refused_id() == 4 && matched("<a/>") == 0);
  OK(xsieve_add_many(engine, NULL, 0));
  OK(xsieve_add_many(engine, list, 2));
  OK(xsieve_prepare(engine));
  CHECK(matched("<a/>") == 6);
}

static void subscribers_bind_a_prefix_differently(void) {
  xsieve_namespace own[] = {{"p", "urn:own"}}, plain[] = {{"", "urn:own"}};
  xsieve_subscription list[] = {{2, "/a"}};
  OK(xsieve_bind_prefix(engine, "p", "urn:shared"));
  OK(xsieve_add_with(engine, 1, "/p:a", own, 1));
  OK(xsieve_add_many_with(engine, list, 1, plain, 1));
  OK(xsieve_add(engine, 0, "/p:a"));
  CHECK(matched("<a xmlns='urn:shared'/>") == 1 && matched("<a xmlns='urn:own'/>") == 6);
  OK(xsieve_replace_with(engine, 0, "/p:a", own, 1));
  CHECK(matched("<a xmlns='urn:own'/>") == 7);
  FAILS(xsieve_add_with(engine, 3, "/p:a", NULL, 0), XSIEVE_BAD_SUBSCRIPTION, "prefix");
  OK(xsieve_add(engine, 4, "/a[b * c > 5]"));
  CHECK(xsieve_last_added_kind() == XSIEVE_COMPUTED);
  OK(xsieve_add_with(engine, 5, "/p:a[b = 'x' and c = d]", own, 1));
  CHECK(xsieve_last_added_kind() == XSIEVE_NARROWED);
  FAILS(xsieve_bind_prefix(engine, "a:b", "urn:x"), XSIEVE_BAD_SUBSCRIPTION, "cannot bind");
}

static void a_bad_message_has_a_place_and_no_ids(void) {
  OK(xsieve_add(engine, 0, "/a"));
  CHECK(matched("<a/>") == 1);
  FAILS(match("<a>\n é</b>"), XSIEVE_BAD_MESSAGE, "2:3: ");
  CHECK(count == 0 && xsieve_last_error_line() == 2 && xsieve_last_error_column() == 3 && !xsieve_last_error_id(NULL));
  FAILS(match("<a>\xFF</a>"), XSIEVE_BAD_MESSAGE, "UTF-8");
  FAILS(xsieve_match(matcher, NULL, 0, &ids, &count), XSIEVE_BAD_MESSAGE, "1:1: ");
  CHECK(matched("<a/>") == 1 && strstr(xsieve_last_error(), "1:1: "));
}

static void a_limit_is_told_from_a_fault(void) {
  xsieve_options low = {.max_message_bytes = 200, .max_depth = 2, .max_expansion_bytes = 4, .max_expansion_ratio = 1};
  restart(&low, sizeof low);
  char text[202] = "";
  const char *past[] = {memset(text, ' ', 201), "<a><b><c/></b></a>", "[[[[1]]]]",
                        "<!DOCTYPE a [<!ENTITY b '0123456789012345678901234567890123456789'>"
                        "<!ENTITY c '&b;&b;&b;&b;&b;&b;'>]><a>&c;</a>",
                        "<!DOCTYPE a [<!ENTITY b '0123456789012345678901234567890123456789'>"
                        "<!ENTITY c '&b;&b;&b;&b;&b;&b;'>]><a d='&c;'/>",
                        "<!DOCTYPE a [<!ENTITY b '<b><c/></b>'>]><a>&b;</a>"};
  for (size_t index = 0; index < sizeof past / sizeof *past; index++)
    CHECK(match(past[index]) == XSIEVE_BAD_MESSAGE && xsieve_last_error_is_past_limit());
  xsieve_property property = {"p", 1, text, 200};
  CHECK(xsieve_match_with(matcher, "<a/>", 4, &property, 1, &ids, &count) == XSIEVE_BAD_MESSAGE);
  CHECK(xsieve_last_error_is_past_limit());
  const char *malformed[] = {"<a>", "[1,", "<!DOCTYPE a [<!ENTITY b '<'>]><a c='&b;'/>"};
  for (size_t index = 0; index < sizeof malformed / sizeof *malformed; index++)
    CHECK(match(malformed[index]) == XSIEVE_BAD_MESSAGE && !xsieve_last_error_is_past_limit());
}

static void undecided_leaves_the_other_answers(void) {
  OK(xsieve_add(engine, 1, "/a"));
  OK(xsieve_add(engine, 2, COSTLY));
  CHECK(xsieve_undecided(matcher, &ids, &count) == XSIEVE_OK && count == 0);
  FAILS(match(message_that_is_costly()), XSIEVE_UNDECIDED, "work budget");
  const uint32_t *matches = ids;
  CHECK(count == 1);
  OK(xsieve_undecided(matcher, &ids, &count));
  CHECK(count == 1 && ids[0] == 2 && matches[0] == 1);
  CHECK(match("<") == XSIEVE_BAD_MESSAGE && xsieve_undecided(matcher, &ids, &count) == XSIEVE_OK && count == 0);
}

static void a_batch_answers_as_a_matcher_does(void) {
  const char *costly = message_that_is_costly();
  xsieve_message messages[] = {{"<a/>", 4}, {costly, strlen(costly)}, {"<a>\n</b>", 8}, {"<b/>", 4}, {NULL, 1}};
  const int64_t *offsets, expected[] = {0, 1, 2, 2, 2};
  OK(xsieve_add(engine, 1, "/a"));
  OK(xsieve_add(engine, 2, COSTLY));
  for (size_t size = 0; size < 3; size++) {
    xsieve_batch *start = xsieve_match_batch(engine, size ? messages : NULL, size, 1);
    CHECK(xsieve_batch_rows(start, &offsets, &ids) == (size < 2 ? XSIEVE_OK : XSIEVE_UNDECIDED));
    CHECK(offsets[size] == expected[size]);
    xsieve_batch_free(start);
  }
  REFUSED(xsieve_match_batch(engine, messages, 5, 0), "`data` is null");
  xsieve_batch *batch = xsieve_match_batch(engine, messages, 4, 0);
  restart(NULL, 0);
  CHECK(xsieve_batch_size(batch) == 4);
  CHECK(xsieve_batch_matches(batch, 0, &ids, &count) == XSIEVE_OK && count == 1 && ids[0] == 1);
  CHECK(xsieve_batch_matches(batch, 1, &ids, &count) == XSIEVE_UNDECIDED && count == 1 && ids[0] == 1);
  CHECK(xsieve_batch_undecided(batch, 1, &ids, &count) == XSIEVE_OK && count == 1 && ids[0] == 2);
  CHECK(xsieve_batch_undecided(batch, 2, &ids, &count) == XSIEVE_OK && count == 0);
  FAILS(xsieve_batch_matches(batch, 2, &ids, &count), XSIEVE_BAD_MESSAGE, "2:1: ");
  CHECK(xsieve_batch_rows(batch, &offsets, &ids) == XSIEVE_BAD_MESSAGE);
  CHECK(memcmp(offsets, expected, sizeof expected) == 0 && ids[0] == 1 && ids[1] == 1);

  MISUSE(xsieve_batch_matches(batch, 4, &ids, &count), "`index` is 4");
  MISUSE(xsieve_batch_undecided(batch, SIZE_MAX, &ids, &count), "`index`");
  MISUSE(xsieve_batch_matches(batch, 0, NULL, &count), "`ids`");
  MISUSE(xsieve_batch_undecided(batch, 0, &ids, NULL), "`count`");
  MISUSE(xsieve_batch_rows(batch, NULL, &ids), "`offsets`");
  MISUSE(xsieve_batch_rows(batch, &offsets, NULL), "`ids`");
  xsieve_batch_free(batch);
}

static void options_apply(void) {
  xsieve_options options = {.format = XSIEVE_FORMAT_XML, .ignore_namespaces = 1, .max_depth = 2,
                            .max_message_bytes = 30, .cache_bytes = 1};
  restart(&options, sizeof options);
  OK(xsieve_add(engine, 0, "/p:a"));
  CHECK(matched("<a xmlns='urn:a'><b/></a>") == 1 && match("{}") == XSIEVE_BAD_MESSAGE);
  FAILS(match("<a><b><c></c></b></a>"), XSIEVE_BAD_MESSAGE, "max_depth");
  FAILS(match("<a>012345678901234567890123456789</a>"), XSIEVE_BAD_MESSAGE, "max_message_bytes");
  restart(&(xsieve_options){.format = XSIEVE_FORMAT_JSON}, sizeof options);
  CHECK(matched("[[[1]]]") == 0 && match("<a/>") == XSIEVE_BAD_MESSAGE);
  REFUSED(xsieve_engine_new_with(&(xsieve_options){.format = 3}, sizeof options), "`format` is 3");
}

static void limits_apply(void) {
  const char *expanding = "<!DOCTYPE a [<!ENTITY b '0123456789012345678901234567890123456789'>]><a>&b;&b;&b;</a>";
  xsieve_options options = {.max_expansion_bytes = 1, .max_expansion_ratio = 1, .max_expression_depth = 3,
                            .max_expression_bytes = 40, .max_pattern_bytes = 9, .work_budget = 1};
  restart(&options, sizeof options);
  FAILS(match(expanding), XSIEVE_BAD_MESSAGE, "1 bytes (max_expansion_bytes) and 1 times");
  FAILS(xsieve_add(engine, 0, "a[a[a[a[a[a]]]]]"), XSIEVE_BAD_SUBSCRIPTION, "max_expression_depth");
  FAILS(xsieve_add(engine, 0, "/a = '0123456789012345678901234567890123456789'"), XSIEVE_BAD_SUBSCRIPTION,
        "max_expression_bytes");
  FAILS(xsieve_add(engine, 0, "matches(., 'ab')"), XSIEVE_BAD_SUBSCRIPTION, "max_pattern_bytes");
  OK(xsieve_add(engine, 0, "count(//a/following::a) = 2"));
  CHECK(match("<a><a/><a/><a/></a>") == XSIEVE_UNDECIDED);
  REFUSED(xsieve_engine_new_with(&(xsieve_options){.max_expression_depth = SIZE_MAX}, sizeof options),
          "max_expression_depth must be at most");
}

static void structs_of_older_and_newer_headers_work(void) {
  struct { xsieve_options known; size_t later; } options = {.known.max_depth = 1};
  restart(&options.known, offsetof(xsieve_options, max_depth));
  OK(match("<a><b></b></a>"));
  restart(&options.known, sizeof options);
  CHECK(match("<a><b></b></a>") == XSIEVE_BAD_MESSAGE);
  options.later = 1;
  REFUSED(xsieve_engine_new_with(&options.known, sizeof options), "lacks");

  struct { xsieve_stats known; size_t later; } stats = {.known.expressions = 9, .later = 9};
  OK(xsieve_add(engine, 0, "/a"));
  OK(xsieve_engine_stats(engine, &stats.known, offsetof(xsieve_stats, expressions)));
  CHECK(stats.known.subscriptions == 1 && stats.known.expressions == 9);
  OK(xsieve_engine_stats(engine, &stats.known, sizeof stats));
  CHECK(stats.known.expressions == 1 && stats.known.memory_bytes > 0 && stats.later == 0);
}

static void null_handles_are_refused(void) {
  xsieve_stats stats;
  const int64_t *offsets;
  REFUSED(xsieve_matcher_new(NULL), "`engine` is null");
  REFUSED(xsieve_match_batch(NULL, NULL, 0, 0), "`engine`");
  MISUSE(xsieve_prepare(NULL), "`engine`");
  MISUSE(xsieve_engine_stats(NULL, &stats, sizeof stats), "`engine`");
  MISUSE(xsieve_bind_prefix(NULL, "p", "urn:p"), "`engine`");
  MISUSE(xsieve_add(NULL, 0, "/a"), "`engine`");
  MISUSE(xsieve_add_with(NULL, 0, "/a", NULL, 0), "`engine`");
  MISUSE(xsieve_add_many(NULL, NULL, 0), "`engine`");
  MISUSE(xsieve_add_many_with(NULL, NULL, 0, NULL, 0), "`engine`");
  MISUSE(xsieve_replace(NULL, 0, "/a"), "`engine`");
  MISUSE(xsieve_replace_with(NULL, 0, "/a", NULL, 0), "`engine`");
  MISUSE(xsieve_remove(NULL, 0), "`engine`");
  MISUSE(xsieve_find(NULL, 0), "`engine`");
  MISUSE(xsieve_match(NULL, "<a/>", 4, &ids, &count), "`matcher`");
  MISUSE(xsieve_undecided(NULL, &ids, &count), "`matcher`");
  MISUSE(xsieve_batch_matches(NULL, 0, &ids, &count), "`batch`");
  MISUSE(xsieve_batch_undecided(NULL, 0, &ids, &count), "`batch`");
  MISUSE(xsieve_batch_rows(NULL, &offsets, &ids), "`batch`");
  CHECK(xsieve_batch_size(NULL) == 0);
  xsieve_batch_free(NULL);
}

static void bad_strings_are_refused(void) {
  const char *strings[] = {NULL, "/a\xFF"}, *causes[] = {"is null", "is not UTF-8 at byte offset 2"};
  for (int index = 0; index < 2; index++) {
    const char *bad = strings[index], *cause = causes[index];
    xsieve_namespace prefix = {bad, "urn:p"}, uri = {"p", bad};
    xsieve_subscription subscription = {0, bad};
    MISUSE(xsieve_bind_prefix(engine, bad, "urn:p"), cause);
    MISUSE(xsieve_bind_prefix(engine, "p", bad), cause);
    MISUSE(xsieve_add(engine, 0, bad), cause);
    MISUSE(xsieve_add_with(engine, 0, bad, NULL, 0), cause);
    MISUSE(xsieve_add_with(engine, 0, "/a", &prefix, 1), cause);
    MISUSE(xsieve_add_many(engine, &subscription, 1), cause);
    MISUSE(xsieve_add_many_with(engine, &subscription, 1, NULL, 0), cause);
    MISUSE(xsieve_replace(engine, 0, bad), cause);
    MISUSE(xsieve_replace_with(engine, 0, bad, NULL, 0), cause);
    MISUSE(xsieve_replace_with(engine, 0, "/a", &uri, 1), cause);
  }
  CHECK(xsieve_find(engine, 0) == XSIEVE_NOT_FOUND);
}

static void bad_arrays_and_outputs_are_refused(void) {
  xsieve_options options = {0};
  xsieve_stats stats;
  REFUSED(xsieve_engine_new_with(NULL, sizeof options), "`options`");
  REFUSED(xsieve_engine_new_with(&options, 0), "`size`");
  REFUSED(xsieve_match_batch(engine, NULL, 1, 0), "`messages`");
  MISUSE(xsieve_engine_stats(engine, NULL, sizeof stats), "`stats`");
  MISUSE(xsieve_engine_stats(engine, &stats, 3), "`size`");
  MISUSE(xsieve_add_many(engine, NULL, 1), "`subscriptions`");
  MISUSE(xsieve_add_with(engine, 0, "/a", NULL, 1), "`namespaces`");
  MISUSE(xsieve_match(matcher, NULL, 1, &ids, &count), "`message`");
  MISUSE(xsieve_match(matcher, "<a/>", (size_t)-1, &ids, &count), "negative");
  MISUSE(xsieve_match(matcher, "<a/>", 4, NULL, &count), "`ids`");
  MISUSE(xsieve_match(matcher, "<a/>", 4, &ids, NULL), "`count`");
  MISUSE(xsieve_undecided(matcher, NULL, &count), "`ids`");
  MISUSE(xsieve_undecided(matcher, &ids, NULL), "`count`");
}

static void a_matcher_outlives_its_engine(void) {
  OK(xsieve_add(engine, 0, "/a"));
  xsieve_engine_free(engine);
  engine = NULL;
  CHECK(matched("<a/>") == 1);
}

static void load(const char *path) {
  xsieve_engine_free(engine);
  xsieve_matcher_free(matcher);
  CHECK(engine = xsieve_engine_load(path));
  CHECK(matcher = xsieve_matcher_new(engine));
}

static void a_saved_engine_keeps_options_prefixes_and_subscriptions(void) {
  const char *path = "not UTF-8 \xff";
  restart(&(xsieve_options){.format = XSIEVE_FORMAT_XML}, sizeof(xsieve_options));
  OK(xsieve_engine_save(engine, path));
  OK(xsieve_bind_prefix(engine, "p", "urn:a"));
  OK(xsieve_add(engine, 0, "/p:a"));
  OK(xsieve_engine_save(engine, path));
  OK(xsieve_add(engine, 1, "/*"));
  load(path);
  OK(xsieve_add(engine, 2, "//p:a"));
  CHECK(matched("<a xmlns='urn:a'/>") == 5 && match("{}") == XSIEVE_BAD_MESSAGE);
}

static void bad_files_and_paths_are_refused(void) {
  OK(xsieve_add(engine, 0, "/a"));
  MISUSE(xsieve_engine_save(NULL, "saved"), "`engine`");
  MISUSE(xsieve_engine_save(engine, NULL), "`path` is null");
  MISUSE(xsieve_engine_save(engine, ""), "`path` is empty");
  REFUSED(xsieve_engine_load(NULL), "`path` is null");
  REFUSED(xsieve_engine_load(""), "`path` is empty");
  FAILS(xsieve_engine_save(engine, "missing/saved"), XSIEVE_IO_ERROR, "missing/saved: ");
  FAILS(STATUS_OF(xsieve_engine_load("missing")), XSIEVE_NOT_FOUND, "missing: ");
  FAILS(STATUS_OF(xsieve_engine_load(".")), XSIEVE_IO_ERROR, "directory");

  OK(xsieve_engine_save(engine, "saved"));
  FILE *file = fopen("saved", "r+b");
  CHECK(file && !fseek(file, 30, SEEK_SET) && fputc('!', file) && !fclose(file));
  FAILS(STATUS_OF(xsieve_engine_load("saved")), XSIEVE_BAD_FILE, "saved: the saved engine is damaged");
  CHECK(!truncate("saved", 40));
  FAILS(STATUS_OF(xsieve_engine_load("saved")), XSIEVE_BAD_FILE, "cut short");
  CHECK((file = fopen("saved", "wb")) && fputs("/a\n", file) >= 0 && !fclose(file));
  FAILS(STATUS_OF(xsieve_engine_load("saved")), XSIEVE_BAD_FILE, "not a saved xsieve engine");
}

static void shards_find_every_subscription(void) {
  const size_t asked[] = {0, 2, (size_t)-1};
  for (int round = 0; round < 3; round++) {
    char text[32];
    restart(&(xsieve_options){.shards = asked[round]}, sizeof(xsieve_options));
    for (unsigned id = 0; id < 1000; id++) {
      sprintf(text, "/a/b%u", id);
      OK(xsieve_add(engine, id, text));
    }
    for (unsigned id = 0; id < 1000; id++) {
      if (id == 500) {
        OK(xsieve_engine_save(engine, "sharded"));
        load("sharded");
      }
      sprintf(text, "<a><b%u/></a>", id);
      CHECK(match(text) == XSIEVE_OK && count == 1 && ids[0] == id);
    }
  }
}

static void *change_and_match(void *own_id) {
  uint32_t id = *(uint32_t *)own_id;
  xsieve_matcher *own = xsieve_matcher_new(engine);
  const uint32_t *found;
  size_t size;
  char xpath[16], message[16];
  sprintf(xpath, "/t%u", (unsigned)id);
  size_t length = (size_t)sprintf(message, "<t%u/>", (unsigned)id);
  CHECK(*xsieve_last_error() == '\0');
  for (int round = 0; round < 2000; round++) {
    OK(xsieve_add(engine, id, xpath));
    CHECK(xsieve_match(own, message, length, &found, &size) == XSIEVE_OK && size == 1 && found[0] == id);
    OK(xsieve_remove(engine, id));
    CHECK(xsieve_match(own, message, length, &found, &size) == XSIEVE_OK && size == 0);
    /* The misuse: all threads share this one. */
    xsieve_status status = xsieve_match(matcher, "<a/>", 4, &found, &size);
    CHECK(status == XSIEVE_OK ? size == 1 : status == XSIEVE_BUSY && size == 0);
  }
  CHECK(xsieve_remove(engine, id) == XSIEVE_NOT_FOUND && refused_id() == id);
  xsieve_matcher_free(own);
  return NULL;
}

static void threads_share_an_engine_and_not_their_errors(void) {
  uint32_t own_ids[] = {1, 2, 3, 4};
  pthread_t threads[4];
  OK(xsieve_add(engine, 0, "/a"));
  CHECK(xsieve_remove(engine, 9) == XSIEVE_NOT_FOUND);
  for (int index = 0; index < 4; index++)
    CHECK(!pthread_create(&threads[index], NULL, change_and_match, &own_ids[index]));
  for (int index = 0; index < 4; index++) CHECK(!pthread_join(threads[index], NULL));
  CHECK(refused_id() == 9);
}

static void properties_go_beside_a_message(void) {
  const xsieve_property all[] = {{"topical", 5, "ab", 1}, {"tag", 3, NULL, 0}, {"tag", 3, "a\0b", 3}};
  OK(xsieve_add(engine, 0, "$topic = 'a'"));
  OK(xsieve_add(engine, 1, "/m"));
  OK(xsieve_add(engine, 2, "$tag = '' and $tag[string-length() = 3]"));
  CHECK(bits_of(xsieve_match_with(matcher, "<m/>", 4, all, 3, &ids, &count)) == 7);
  CHECK(bits_of(xsieve_match_with(matcher, "<m/>", 4, NULL, 0, &ids, &count)) == 2 && matched("<m/>") == 2);
  CHECK(bits_of(xsieve_match_with(matcher, NULL, XSIEVE_NO_MESSAGE, all, 1, &ids, &count)) == 1);

  const xsieve_property binary = {"key", 3, "\xff", 1};
  const xsieve_envelope messages[] = {{"<m/>", 4, all, 1}, {"<m/>", 4, &binary, 1}, {NULL, XSIEVE_NO_MESSAGE, all, 3}};
  xsieve_batch *batch = xsieve_match_batch_with(engine, messages, 3, 0);
  CHECK(bits_of(xsieve_batch_matches(batch, 0, &ids, &count)) == 3);
  FAILS(xsieve_batch_matches(batch, 1, &ids, &count), XSIEVE_BAD_MESSAGE, "property \"key\" is not valid UTF-8");
  CHECK(bits_of(xsieve_batch_matches(batch, 2, &ids, &count)) == 5);
  xsieve_batch_free(batch);
}

static void bad_properties_are_refused(void) {
  const xsieve_property bad[] = {{NULL, 1, "", 0}, {"a", 1, NULL, 1}, {"a", 1, "b", (size_t)-1}, {"\xc3", 1, "", 0}};
  const char *causes[] = {"`name` is null", "`value` is null", "negative"};
  for (int index = 0; index < 3; index++) {
    const xsieve_envelope message = {"<m/>", 4, &bad[index], 1};
    MISUSE(xsieve_match_with(matcher, "<m/>", 4, &bad[index], 1, &ids, &count), causes[index]);
    REFUSED(xsieve_match_batch_with(engine, &message, 1, 0), causes[index]);
  }
  FAILS(xsieve_match_with(matcher, "<m/>", 4, &bad[3], 1, &ids, &count), XSIEVE_BAD_MESSAGE, "0xC3 in the name");
  FAILS(xsieve_match_with(matcher, NULL, 0, NULL, 0, &ids, &count), XSIEVE_BAD_MESSAGE, "1:1: ");
  MISUSE(xsieve_match_with(matcher, "<m/>", 4, NULL, 1, &ids, &count), "`properties` is null");
  MISUSE(xsieve_match_with(matcher, NULL, 4, NULL, 0, &ids, &count), "`message` is null");
  MISUSE(xsieve_match_with(matcher, "<m/>", XSIEVE_NO_MESSAGE, NULL, 0, &ids, &count), "negative");
  MISUSE(xsieve_match_with(matcher, "<m/>", 4, NULL, 0, NULL, &count), "`ids` is null");
  MISUSE(xsieve_match_with(NULL, "<m/>", 4, NULL, 0, &ids, &count), "`matcher` is null");
  REFUSED(xsieve_match_batch_with(engine, NULL, 1, 0), "`messages` is null");
  REFUSED(xsieve_match_batch_with(NULL, NULL, 0, 0), "`engine` is null");
}

static void words_patterns_dates_networks_and_lists(void) {
  const xsieve_property source = {"source", 6, "10.1.2.3", 8};
  const char *message = "{\"title\": \"Flash Flood\", \"sent\": \"2026-03-02T00:00:00Z\", \"level\": \"Severe\"}";
  OK(xsieve_add(engine, 0, "contains-word(/title, 'flood')"));
  OK(xsieve_add(engine, 1, "matches(/title, '^flash', 'i')"));
  OK(xsieve_add(engine, 2, "xs:dateTime(/sent) > xs:dateTime('2026-03-01T00:00:00Z')"));
  OK(xsieve_add(engine, 3, "in-cidr($source, '10.0.0.0/8')"));
  OK(xsieve_add(engine, 4, "/level = ('Severe', 'Extreme')"));
  CHECK(bits_of(xsieve_match_with(matcher, message, strlen(message), &source, 1, &ids, &count)) == 31);
  CHECK(matched("{\"title\": \"No floods\", \"sent\": \"2026-02-02T00:00:00Z\", \"level\": \"Minor\"}") == 0);
}

int main(void) {
  void (*tests[])(void) = {
      changes_are_seen,
      bulk_adds_are_all_or_nothing,
      subscribers_bind_a_prefix_differently,
      a_bad_message_has_a_place_and_no_ids,
      a_limit_is_told_from_a_fault,
      undecided_leaves_the_other_answers,
      a_batch_answers_as_a_matcher_does,
      properties_go_beside_a_message,
      bad_properties_are_refused,
      words_patterns_dates_networks_and_lists,
      options_apply,
      limits_apply,
      structs_of_older_and_newer_headers_work,
      null_handles_are_refused,
      bad_strings_are_refused,
      bad_arrays_and_outputs_are_refused,
      a_matcher_outlives_its_engine,
      a_saved_engine_keeps_options_prefixes_and_subscriptions,
      bad_files_and_paths_are_refused,
      shards_find_every_subscription,
      threads_share_an_engine_and_not_their_errors,
  };
  CHECK(strcmp(xsieve_version(), XSIEVE_VERSION) == 0);
  for (size_t index = 0; index < sizeof tests / sizeof *tests; index++) {
    restart(NULL, 0);
    tests[index]();
  }
  xsieve_matcher_free(matcher);
  xsieve_engine_free(engine);
  return 0;
}
