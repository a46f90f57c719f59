/* Records, until and streams: chunks, properties, results, faults, hints and bad arguments. */

#include "check.h"

static const uint32_t *ids;
static size_t count, length;
static const char *message;

static void test_records(xsieve_engine *engine, xsieve_matcher *matcher) {
  const char *document = "<f><t>x</t><e>1</e>\n<e>2</e><e>&</e></f>";
  const xsieve_property topic = {"p", 1, "1", 1};
  const xsieve_result *results;
  xsieve_records *records = xsieve_records_new(engine, "/f/e", 0);
  size_t at;
  for (at = 0; at < 19; at++) {
    CHECK(xsieve_records_next(records, matcher, &ids, &count) == XSIEVE_NOT_FOUND && count == 0);
    OK(xsieve_records_feed(records, document + at, 1));
  }
  OK(xsieve_records_next_with(records, matcher, &topic, 1, &ids, &count));
  CHECK(count == 1 && ids[0] == 2 && xsieve_records_count(records) == 1);
  OK(xsieve_records_feed(records, document + at, strlen(document + at)));
  OK(xsieve_records_next(records, matcher, &ids, &count));
  CHECK(count == 1 && ids[0] == 1);
  OK(xsieve_records_message(records, &message, &length));
  OK(xsieve_results(matcher, message, length, &results, &count));
  CHECK(count == 1 && results[0].items[0].length == 8 && memcmp(results[0].items[0].text, "<e>2</e>", 8) == 0);
  for (at = 0; at < 2; at++) FAILS(xsieve_records_next(records, matcher, &ids, &count), XSIEVE_BAD_MESSAGE, "2:12: ");
  CHECK(xsieve_last_error_line() == 2 && xsieve_records_count(records) == 2 && !xsieve_records_hint(records));
  OK(xsieve_records_message(records, &message, &length));
  CHECK(length == 0);

  MISUSE(xsieve_records_feed(NULL, "", 0), "`records` is null");
  MISUSE(xsieve_records_feed(records, NULL, 1), "`chunk` is null");
  MISUSE(xsieve_records_finish(NULL), "`records` is null");
  MISUSE(xsieve_records_next(NULL, matcher, &ids, &count), "`records` is null");
  MISUSE(xsieve_records_next(records, NULL, &ids, &count), "`matcher` is null");
  MISUSE(xsieve_records_message(records, NULL, &length), "`message` is null");
  CHECK(xsieve_records_count(NULL) == 0 && !xsieve_records_hint(NULL));
  REFUSED(xsieve_records_new(NULL, "/a", 0), "`engine` is null");
  REFUSED(xsieve_records_new(engine, NULL, 0), "`path` is null");
  FAILS(STATUS_OF(xsieve_records_new(engine, "/a[1]", 0)), XSIEVE_BAD_SUBSCRIPTION, "predicate");
  xsieve_records_free(records);
  xsieve_records_free(NULL);
}

static xsieve_status first_of(xsieve_records *records, xsieve_matcher *matcher, const char *document) {
  OK(xsieve_records_feed(records, document, strlen(document)));
  OK(xsieve_records_finish(records));
  return xsieve_records_next(records, matcher, &ids, &count);
}

static void test_endings(xsieve_engine *engine, xsieve_matcher *matcher) {
  xsieve_records *none = xsieve_records_new(engine, "/f/e", 0), *cut = xsieve_records_new(engine, "/f/e", 0),
                 *tight = xsieve_records_new(engine, "/f/e", 4);
  CHECK(first_of(none, matcher, "<g/>") == XSIEVE_NOT_FOUND && strstr(xsieve_records_hint(none), "has \"g\""));
  FAILS(first_of(cut, matcher, "<f><e>"), XSIEVE_BAD_MESSAGE, "ends before <e> is closed");
  FAILS(first_of(tight, matcher, "<f><t/><e/></f>"), XSIEVE_BAD_MESSAGE, "max_context_bytes");
  xsieve_records_free(none);
  xsieve_records_free(cut);
  xsieve_records_free(tight);
}

static void test_until(xsieve_engine *engine, xsieve_matcher *matcher) {
  xsieve_until *until = xsieve_until_new(engine, "/f/e");
  OK(xsieve_until_cut(until, "<f><t>x</t><e>2</e><<", 21, &message, &length));
  OK(xsieve_match(matcher, message, length, &ids, &count));
  CHECK(count == 1 && ids[0] == 1 && !xsieve_until_hint(until));
  OK(xsieve_until_cut(until, "<g/>", 4, &message, &length));
  CHECK(length == 4 && strstr(xsieve_until_hint(until), "has \"g\""));
  FAILS(xsieve_until_cut(until, "<f></g>", 7, &message, &length), XSIEVE_BAD_MESSAGE, "1:4: ");
  FAILS(xsieve_until_cut(until, "<f><e>1", 7, &message, &length), XSIEVE_INCOMPLETE, "ends before <e> is closed");
  CHECK(length == 0 && !xsieve_until_hint(until));
  MISUSE(xsieve_until_cut(NULL, "", 0, &message, &length), "`until` is null");
  MISUSE(xsieve_until_cut(until, NULL, 1, &message, &length), "`message` is null");
  MISUSE(xsieve_until_cut(until, "", 0, NULL, &length), "`start` is null");
  FAILS(STATUS_OF(xsieve_until_new(engine, "/p:a")), XSIEVE_BAD_SUBSCRIPTION, "`p`");
  xsieve_until_free(until);
  xsieve_until_free(NULL);
}

static void test_stream(xsieve_matcher *matcher) {
  xsieve_options options = {0};
  xsieve_engine *strict;
  xsieve_stream *stream;
  options.max_message_bytes = 30;
  stream = xsieve_stream_new(strict = xsieve_engine_new_with(&options, sizeof options));
  xsieve_engine_free(strict);
  OK(xsieve_stream_feed(stream, "<f><t>x</t><e>", 14));
  CHECK(xsieve_stream_next(stream, &message, &length) == XSIEVE_NOT_FOUND && length == 0);
  OK(xsieve_stream_feed(stream, "2</e></f>\0[\"a text that is far too long for it\"] 7", 50));
  OK(xsieve_stream_next(stream, &message, &length));
  OK(xsieve_match(matcher, message, length, &ids, &count));
  CHECK(length == 23 && count == 1 && ids[0] == 1);
  FAILS(xsieve_stream_next(stream, &message, &length), XSIEVE_BAD_MESSAGE, "max_message_bytes");
  CHECK(xsieve_stream_next(stream, &message, &length) == XSIEVE_NOT_FOUND);
  OK(xsieve_stream_finish(stream));
  OK(xsieve_stream_next(stream, &message, &length));
  CHECK(length == 1 && *message == '7');
  MISUSE(xsieve_stream_feed(stream, NULL, 1), "`chunk` is null");
  MISUSE(xsieve_stream_finish(NULL), "`stream` is null");
  MISUSE(xsieve_stream_next(stream, NULL, &length), "`message` is null");
  REFUSED(xsieve_stream_new(NULL), "`engine` is null");
  xsieve_stream_free(stream);
  xsieve_stream_free(NULL);
}

int main(void) {
  xsieve_engine *engine = xsieve_engine_new();
  xsieve_matcher *matcher = xsieve_matcher_new(engine);
  OK(xsieve_add(engine, 1, "/f[t='x']/e[.=2]"));
  OK(xsieve_add(engine, 2, "$p=1"));
  test_records(engine, matcher);
  test_endings(engine, matcher);
  test_until(engine, matcher);
  test_stream(matcher);
  xsieve_matcher_free(matcher);
  xsieve_engine_free(engine);
  return 0;
}
