// The C++ wrapper.
#include <xsieve.hpp>

#include <fstream>
#include <map>
#include <set>
#include <type_traits>

#include "check.h"

using Set = std::set<uint32_t>;

static Set set(xsieve::Ids ids) { return {ids.begin(), ids.end()}; }

template <class Error = xsieve::Error, class Call> static Error thrown(Call call) {
  try {
    call();
  } catch (const Error &error) {
    return error;
  }
  CHECK(!"an exception");
}

static_assert(!std::is_copy_constructible_v<xsieve::Engine> && std::is_nothrow_move_assignable_v<xsieve::Matcher>);

static void results() {
  xsieve_options options{};
  options.max_result_bytes = 20;
  xsieve::Engine engine(options);
  engine.add_many({{1, "//b"}, {2, "/a"}});
  xsieve::Matcher matcher = engine.matcher();
  const xsieve::Results found = matcher.results("<a><b/></a>");
  CHECK(found.matches.size() == 2 && found.undecided.empty() && found.matches[0].items().at(0).text == "<b/>");
  CHECK(strstr(thrown<std::length_error>([&] { found.matches[1].items(); }).what(), "max_result_bytes"));
  CHECK(thrown([&] { (void)matcher.results("<a>"); }).status == XSIEVE_BAD_MESSAGE);
}

static void locations() {
  xsieve::Engine engine;
  engine.add(1, "$p | //b");
  xsieve::Matcher matcher = engine.matcher();
  const auto found = matcher.locate("<a>\n <b/></a>", {{"p", "v"}}).matches.at(0).locations();
  CHECK(found.size() == 2 && !found[0] && found[1]->line == 2 && found[1]->column == 2 && found[1]->path == "/a/b");
  CHECK(!matcher.results("<b/>").matches.at(0).locations().at(0));

  xsieve::Records records = engine.records("/a/b");
  records.feed("<a><b/>\n<b/></a>");
  CHECK(thrown([&] { records.origin(); }).status == XSIEVE_NOT_FOUND);
  CHECK(records.next(matcher) && records.next(matcher));
  CHECK(matcher.locate(records.message(), {}, records.origin()).matches.at(0).locations().at(0)->line == 2);
}

static void properties() {
  xsieve::Engine engine;
  engine.add_many({{1, "$topic = 'a'"}, {2, "/m"}, {3, "count($tag) = 2"}});
  xsieve::Matcher matcher = engine.matcher();
  const std::map<std::string, std::string> headers{{"topic", "a"}};
  CHECK(set(matcher.match("<m/>", {{"topic", "a"}}).ids) == Set({1, 2}));
  CHECK(set(matcher.match(std::string("<m/>"), headers).ids) == Set({1, 2}));
  CHECK(set(matcher.match(std::nullopt, {{"tag", ""}, {"tag", "b"}}).ids) == Set({3}));
  CHECK(thrown([&] { (void)matcher.match(std::string_view(), headers); }).status == XSIEVE_BAD_MESSAGE);

  const xsieve::Batch batch =
      engine.match_batch_with({"<m/>", "<m/>", std::nullopt}, {{{"tag", "x"}, {"tag", "y"}}, {}, {{"topic", "a"}}});
  CHECK(set(batch[0].ids) == Set({2, 3}) && set(batch[1].ids) == Set({2}) && set(batch[2].ids) == Set({1}));
  const xsieve::Batch owned = engine.match_batch_with(std::vector<std::string>{"<m/>"}, std::vector(1, headers), 1);
  CHECK(set(owned[0].ids) == Set({1, 2}));
  thrown<std::invalid_argument>([&] { (void)engine.match_batch_with({"<m/>"}, {}); });
}

static void broker() {
  xsieve_options options = {};
  options.count_matches = 1;
  xsieve::Engine engine(options);
  engine.bind_prefix("", "urn:default");
  const uint32_t id = engine.subscribe({"/a", {}, "big", 42, "acme", xsieve::Namespaces()});
  xsieve::Changes changes = engine.changes();
  CHECK(changes.add({"/*", 7, "any", 0}) == 7);
  changes.replace({"/a[", id});
  CHECK(thrown([&] { changes.commit(); }).id == id && changes.refusals().size() == 1 && !engine.contains(7));
  changes.add({"/*", 7, "any", 0});
  changes.add({"/*", 7});
  CHECK(changes.commit_valid().at(0).id == 7);

  xsieve::Matcher matcher = engine.matcher();
  matcher.set_scope("acme");
  matcher.set_timeout(std::chrono::seconds(100));
  CHECK(matcher.match("<a/>").ids.size() == 2 && matcher.owners()[1] == 42 && matcher.names().at(0) == "any");
  CHECK(matcher.entry(id)->scope == "acme" && !matcher.entry(99));
  thrown<std::invalid_argument>([&] { matcher.set_scope(std::string("a\0b", 3)); });
  CHECK(set(matcher.match("<a/>").ids) == Set({7}));
  const xsieve::Batch batch = engine.match_batch_with({"<a/>", "<a/>"}, {{}, {}}, 1, {std::nullopt, "acme"});
  CHECK(batch[0].ids.size() == 1 && batch[1].ids.size() == 2);
  CHECK(engine.counters().messages == 4 && engine.match_counts().at(1).matches == 4);

  xsieve::Engine loaded = xsieve::Engine::from_bytes(engine.to_bytes(), 1);
  const std::vector<xsieve::Entry> all = loaded.subscriptions();
  CHECK(all.size() == 2 && all[0].name == "big" && all[1].owner == 0u && all[1].namespaces->at(0).uri == "urn:default");
  CHECK(loaded.remove_owner(42) == 1);
  changes.remove_scope("acme");
  changes.remove_owner(0);
  changes.remove(99);
  changes.commit();
  CHECK(engine.counters().subscriptions == 0);
}

static void stream() {
  xsieve_options options{};
  options.max_message_bytes = 16;
  xsieve::Engine engine(options);
  engine.add(1, "/a > 5");
  xsieve::Matcher matcher = engine.matcher();
  xsieve::Stream stream = engine.stream();
  stream.feed("{\"a\": 2}\n<a>");
  CHECK(stream.next() == "{\"a\": 2}");
  CHECK(!stream.next());
  stream.feed("9</a><a>longer than the limit</a> 12");
  CHECK(set(matcher.match(stream.next().value()).ids) == Set({1}));
  CHECK(thrown([&] { (void)stream.next(); }).status == XSIEVE_BAD_MESSAGE);
  // More digits could follow, so only the end of the stream closes the number.
  CHECK(!stream.next());
  stream.finish();
  CHECK(stream.next() == "12");
  CHECK(!stream.next());

  const xsieve::Stream moved = std::move(stream);
  CHECK(thrown([&] { stream.feed("<a/>"); }).status == XSIEVE_BAD_ARGUMENT);
}

int main() {
  properties();
  results();
  locations();
  stream();
  xsieve::Engine engine;
  xsieve::Matcher matcher = engine.matcher();
  engine.bind_prefix("p", "urn:shared");
  CHECK(engine.add(1, "/p:a[x = y]") == XSIEVE_EVALUATED);
  CHECK(engine.add(2, "/p:a", {{"p", "urn:own"}}) == XSIEVE_INDEXED);
  engine.add_many({{3, "/*"}, {4, "/b"}});
  engine.replace(4, "/a", {{"", "urn:own"}});
  engine.replace(5, "//b[. > following-sibling::b]");
  engine.prepare();
  CHECK(set(matcher.match("<a xmlns='urn:own'/>").ids) == Set({2, 3, 4}));
  CHECK(engine.remove(2) && !engine.remove(2) && !engine.contains(2) && engine.contains(1));
  CHECK(engine.stats().subscriptions == 4);

  xsieve::Error error = thrown([&] { engine.add(6, "/a["); });
  CHECK(error.status == XSIEVE_BAD_SUBSCRIPTION && error.id == 6u && error.column == 4);
  error = thrown([&] { (void)matcher.match("<a>\n</b>"); });
  CHECK(error.status == XSIEVE_BAD_MESSAGE && !error.id && error.line == 2 && strstr(error.what(), "2:1: "));
  CHECK(!error.is_past_limit);
  thrown<std::invalid_argument>([&] { engine.add(6, std::string("/a\0/b", 5)); });
  xsieve_options options{};
  options.format = 9;
  CHECK(thrown([&] { xsieve::Engine refused(options); }).status == XSIEVE_BAD_ARGUMENT);
  std::ofstream("wrapper.costs") << "rename a b 1\n";
  options = {};
  options.costs = "wrapper.costs";
  xsieve::Engine forgiving(options);
  forgiving.add(1, "approximately(/a, 1)");
  xsieve::Matcher near = forgiving.matcher();
  CHECK(set(near.match("<b/>").ids) == Set({1}));
  std::ofstream("wrapper.txt") << "\nnamed\t/a\n/b\n";
  const xsieve::Labels labels = forgiving.add_file("wrapper.txt");
  CHECK(labels[2] == "named" && labels[3].empty() && forgiving.contains(3));
  const xsieve::Labels again = forgiving.add_file("wrapper.txt");
  CHECK(again.id_of_line(2) > 3 && again[again.id_of_line(2)] == "named");
  CHECK(thrown([&] { forgiving.add_file("wrapper.costs"); }).status == XSIEVE_BAD_FILE);
  broker();

  const xsieve::Explanation missed = forgiving.explain("/a/b", "<a/>");
  CHECK(!missed.matched() && !missed.undecided() && missed.steps().size() == 2 && missed.steps()[0].kept == 1);
  CHECK(forgiving.explain("$n = 1", std::nullopt, {{"n", "1"}}).matched());
  CHECK(thrown([&] { (void)forgiving.explain("/a", "<a>"); }).status == XSIEVE_BAD_MESSAGE);
  CHECK(forgiving.explain_index({"<a/>"}).find("On 1 message") != std::string::npos);

  engine.save("wrapper.xsieve");
  xsieve::Matcher loaded = xsieve::Engine::load("wrapper.xsieve").matcher();
  CHECK(set(loaded.match("<a xmlns='urn:own'/>").ids) == Set({3, 4}));
  CHECK(thrown([&] { xsieve::Engine::load("missing"); }).status == XSIEVE_NOT_FOUND);
  CHECK(thrown([&] { engine.save("missing/file"); }).status == XSIEVE_IO_ERROR);
  thrown<std::invalid_argument>([&] { engine.save(std::string("a\0b", 3)); });

  std::string costly = "<a>";
  for (int row = 0; row < 20000; row++) costly += "<b>" + std::to_string(row) + "</b>";
  costly += "</a>";
  const xsieve::Batch batch = engine.match_batch({costly, "<"});
  engine = xsieve::Engine();
  for (const xsieve::Matches &found : {matcher.match(costly), batch[0]})
    CHECK(set(found.ids) == Set({3}) && set(found.undecided) == Set({5}));
  CHECK(batch.size() == 2 && thrown([&] { batch[1]; }).status == XSIEVE_BAD_MESSAGE);
  CHECK(thrown([&] { batch[2]; }).status == XSIEVE_BAD_ARGUMENT);

  const xsieve::Matcher moved = std::move(matcher);
  CHECK(thrown([&] { (void)matcher.match("<a/>"); }).status == XSIEVE_BAD_ARGUMENT);
}
