// C++17 over xsieve.h, whose comments give each call's rules. Handles free themselves, and failures throw.
#ifndef XSIEVE_HPP
#define XSIEVE_HPP

#include <chrono>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "xsieve.h"

namespace xsieve {

/// A failed call. It copies this thread's last error.
struct Error : std::runtime_error {
  explicit Error(xsieve_status cause) : std::runtime_error(xsieve_last_error()), status(cause) {
    if (uint32_t refused; xsieve_last_error_id(&refused)) id = refused;
  }

  xsieve_status status;
  size_t line = xsieve_last_error_line();
  size_t column = xsieve_last_error_column();
  bool is_past_limit = xsieve_last_error_is_past_limit();
  std::optional<uint32_t> id;
};

/// Numbers that a Matcher or a Batch owns.
template <class T> class Span {
public:
  const T *begin() const noexcept { return data_; }
  const T *end() const noexcept { return data_ + size_; }
  const T *data() const noexcept { return data_; }
  size_t size() const noexcept { return size_; }
  bool empty() const noexcept { return size_ == 0; }
  T operator[](size_t index) const noexcept { return data_[index]; }

private:
  friend class Matcher;
  friend class Batch;
  friend class Records;
  const T *data_ = nullptr;
  size_t size_ = 0;
};

using Ids = Span<uint32_t>;
using Owners = Span<uint64_t>;

/// The answer for one message. The undecided subscriptions ran out of their work budget or of time, and may
/// match too.
struct Matches {
  Ids ids, undecided;
};

/// A node, a record, a value or a cost. A Matcher owns its text.
struct Item {
  xsieve_item_kind kind;
  std::string_view text;
  double number;
};

/// Where the node of an Item is. A Matcher owns its path.
struct Location {
  size_t line, column;
  std::string_view path;
};

/// The results of a subscription that matches.
class Result {
public:
  uint32_t id;
  /// Null, unless the results are past a limit or the work budget.
  const char *error;

  /// Throws if there is an error, so that it never reads as no items.
  std::vector<Item> items() const {
    if (error) throw std::length_error(error);
    std::vector<Item> list;
    list.reserve(count_);
    for (auto item = items_; item != items_ + count_; ++item)
      list.push_back({item->kind, {item->text, item->length}, item->number});
    return list;
  }

  /// One for each item. It is empty for an item without a node, and for all unless they come from Matcher::locate().
  std::vector<std::optional<Location>> locations() const {
    if (error) throw std::length_error(error);
    std::vector<std::optional<Location>> list(count_);
    for (size_t index = 0; locations_ && index < count_; ++index)
      if (const xsieve_location &at = locations_[index]; at.path)
        list[index] = Location{at.line, at.column, {at.path, at.path_length}};
    return list;
  }

  Result(const xsieve_result &laid) : id(laid.id), error(laid.error), items_(laid.items), count_(laid.item_count) {}
  Result(const xsieve_located &laid) : Result(laid.result) { locations_ = laid.locations; }

private:
  const xsieve_item *items_;
  const xsieve_location *locations_ = nullptr;
  size_t count_;
};

/// The matches of one message by ascending id, with their results.
struct Results {
  std::vector<Result> matches;
  Ids undecided;
};

struct Namespace {
  std::string prefix, uri;
};

struct Subscription {
  uint32_t id;
  std::string xpath;
};

/// A value that subscriptions read as `$name`.
struct Property {
  std::string_view name, value;
};

using Namespaces = std::vector<Namespace>;
using Subscriptions = std::vector<Subscription>;

/// A subscription with all that it may have. Without an id the engine picks one, and without namespaces it has the
/// engine's.
struct Entry {
  std::string xpath;
  std::optional<uint32_t> id = {};
  std::optional<std::string> name = {};
  std::optional<uint64_t> owner = {};
  std::optional<std::string> scope = {};
  std::optional<Namespaces> namespaces = {};
};

/// A change that was refused. The line is that of a subscriptions file, or 0.
struct Refusal {
  std::string text;
  size_t line, column;
  uint32_t id;
};

namespace detail {

struct Free {
  void operator()(xsieve_buffer *buffer) const noexcept { xsieve_buffer_free(buffer); }
  void operator()(xsieve_changes *changes) const noexcept { xsieve_changes_free(changes); }
  void operator()(xsieve_engine *engine) const noexcept { xsieve_engine_free(engine); }
  void operator()(xsieve_matcher *matcher) const noexcept { xsieve_matcher_free(matcher); }
  void operator()(xsieve_explanation *explanation) const noexcept { xsieve_explanation_free(explanation); }
  void operator()(xsieve_labels *labels) const noexcept { xsieve_labels_free(labels); }
  void operator()(xsieve_summary *summary) const noexcept { xsieve_summary_free(summary); }
  void operator()(xsieve_batch *batch) const noexcept { xsieve_batch_free(batch); }
  void operator()(xsieve_records *records) const noexcept { xsieve_records_free(records); }
  void operator()(xsieve_stream *stream) const noexcept { xsieve_stream_free(stream); }
  void operator()(xsieve_until *until) const noexcept { xsieve_until_free(until); }
};

template <class T> using Handle = std::unique_ptr<T, Free>;

template <class T> Handle<T> own(T *handle) {
  if (!handle) throw Error(xsieve_last_error_status());
  return Handle<T>(handle);
}

/// True for XSIEVE_OK and false for `other`. Any other status throws.
inline bool check(xsieve_status status, xsieve_status other = XSIEVE_OK) {
  if (status != XSIEVE_OK && status != other) throw Error(status);
  return status == XSIEVE_OK;
}

/// C would read only up to a zero byte, and so take another expression or path than the one given.
inline const char *to_c(const std::string &text) {
  if (text.find('\0') != text.npos) throw std::invalid_argument("xsieve: the string has a zero byte");
  return text.c_str();
}

inline xsieve_namespace to_c(const Namespace &binding) { return {to_c(binding.prefix), to_c(binding.uri)}; }
inline xsieve_subscription to_c(const Subscription &one) { return {one.id, to_c(one.xpath)}; }

template <class T> auto to_c(const std::vector<T> &items) {
  std::vector<decltype(to_c(items[0]))> list;
  list.reserve(items.size());
  for (const T &item : items) list.push_back(to_c(item));
  return list;
}

inline xsieve_message view(std::optional<std::string_view> message) {
  return message ? xsieve_message{message->data(), message->size()} : xsieve_message{nullptr, XSIEVE_NO_MESSAGE};
}

template <class Properties> void append(std::vector<xsieve_property> &list, const Properties &properties) {
  for (const auto &[first, second] : properties) {
    const std::string_view name = first, value = second;
    list.push_back({name.data(), name.size(), value.data(), value.size()});
  }
}

inline std::optional<std::string> copy(const char *text) {
  return text ? std::optional<std::string>(text) : std::nullopt;
}

inline const char *or_null(const std::optional<std::string> &text) { return text ? to_c(*text) : nullptr; }

/// Checks the status of a call that takes the entry as C has it.
template <class Call> void with_entry(const Entry &entry, Call call) {
  auto list = entry.namespaces ? to_c(*entry.namespaces) : std::vector<xsieve_namespace>();
  // An empty list of its own must not read as none.
  if (entry.namespaces) list.push_back({"xml", "http://www.w3.org/XML/1998/namespace"});
  const xsieve_entry laid = {to_c(entry.xpath),        or_null(entry.name),  or_null(entry.scope),
                             entry.owner.value_or(0),  entry.id.value_or(0), entry.id.has_value(),
                             entry.owner.has_value(),  list.empty() ? nullptr : list.data(), list.size()};
  check(call(&laid));
}

inline Entry copy(const xsieve_entry &laid) {
  Entry entry{laid.xpath, laid.id, copy(laid.name), {}, copy(laid.scope), Namespaces()};
  if (laid.has_owner) entry.owner = laid.owner;
  for (auto bound = laid.namespaces; bound != laid.namespaces + laid.namespace_count; ++bound)
    entry.namespaces->push_back({bound->prefix, bound->uri});
  return entry;
}

} // namespace detail

/// One thread's working memory. It keeps its engine alive.
class Matcher {
public:
  explicit Matcher(const xsieve_engine *engine) : handle_(detail::own(xsieve_matcher_new(engine))) {}

  /// Valid until the next match. Throws for a malformed message.
  [[nodiscard]] Matches match(std::string_view message) & {
    Ids ids;
    return answer(xsieve_match(get(), message.data(), message.size(), &ids.data_, &ids.size_), ids);
  }

  /// Takes a container of names and values, such as a map. The message may be std::nullopt.
  template <class Properties = std::initializer_list<Property>>
  [[nodiscard]] Matches match(std::optional<std::string_view> message, const Properties &properties) & {
    static thread_local std::vector<xsieve_property> list;
    list.clear();
    detail::append(list, properties);
    const auto [data, length] = detail::view(message);
    Ids ids;
    return answer(xsieve_match_with(get(), data, length, list.data(), list.size(), &ids.data_, &ids.size_), ids);
  }

  /// As match(), with what each match selects. Valid until the next match.
  template <class Properties = std::initializer_list<Property>>
  [[nodiscard]] Results results(std::optional<std::string_view> message, const Properties &properties = {}) & {
    std::vector<xsieve_property> list;
    detail::append(list, properties);
    const auto [data, length] = detail::view(message);
    const xsieve_result *first;
    size_t count;
    const xsieve_status status = xsieve_results_with(get(), data, length, list.data(), list.size(), &first, &count);
    const Ids undecided = answer(status, {}).undecided;
    return {{first, first + count}, undecided};
  }

  /// As results(), with their locations. For the message of a record, pass Records::origin().
  template <class Properties = std::initializer_list<Property>>
  [[nodiscard]] Results locate(std::optional<std::string_view> message, const Properties &properties = {},
                               std::optional<xsieve_origin> origin = {}) & {
    std::vector<xsieve_property> list;
    detail::append(list, properties);
    const auto [data, length] = detail::view(message);
    const xsieve_located *first;
    size_t count;
    const xsieve_status status =
        xsieve_locate(get(), data, length, list.data(), list.size(), origin ? &*origin : nullptr, &first, &count);
    const Ids undecided = answer(status, {}).undecided;
    return {{first, first + count}, undecided};
  }

  /// From now on its messages meet the subscriptions of this scope, and those that have none.
  void set_scope(const std::optional<std::string> &scope) {
    // A scope that is refused must not leave the last one in force.
    if (scope && scope->find('\0') != scope->npos) detail::check(xsieve_matcher_set_scope(get(), nullptr));
    detail::check(xsieve_matcher_set_scope(get(), detail::or_null(scope)));
  }

  /// From now on, what needs the evaluator this long after a message was parsed is undecided. Zero means never.
  void set_timeout(std::chrono::microseconds timeout) {
    if (timeout.count() < 0) throw std::invalid_argument("xsieve: the timeout is negative");
    detail::check(xsieve_matcher_set_timeout(get(), static_cast<uint64_t>(timeout.count())));
  }

  /// The distinct owners of the last match, ascending. Valid until the next match, or the next call of this.
  [[nodiscard]] Owners owners() & {
    Owners owners;
    detail::check(xsieve_owners(get(), &owners.data_, &owners.size_));
    return owners;
  }

  /// As owners(), for the names.
  [[nodiscard]] std::vector<std::string_view> names() & {
    const char *const *first;
    size_t count;
    detail::check(xsieve_names(get(), &first, &count));
    return {first, first + count};
  }

  /// A subscription that the last message met, as it was then.
  std::optional<Entry> entry(uint32_t id) const {
    xsieve_entry laid;
    if (!detail::check(xsieve_matcher_entry(get(), id, &laid), XSIEVE_NOT_FOUND)) return std::nullopt;
    return detail::copy(laid);
  }

  xsieve_matcher *get() const noexcept { return handle_.get(); }

private:
  friend class Records;
  Matches answer(xsieve_status status, const Ids &ids) const {
    Ids undecided;
    if (!detail::check(status, XSIEVE_UNDECIDED))
      detail::check(xsieve_undecided(get(), &undecided.data_, &undecided.size_));
    return {ids, undecided};
  }

  detail::Handle<xsieve_matcher> handle_;
};

/// One document of any length, read as a message for each record.
class Records {
public:
  Records(const xsieve_engine *engine, const std::string &path, size_t max_context_bytes = 0)
      : handle_(detail::own(xsieve_records_new(engine, detail::to_c(path), max_context_bytes))) {}

  void feed(std::string_view chunk) { detail::check(xsieve_records_feed(get(), chunk.data(), chunk.size())); }
  void finish() { detail::check(xsieve_records_finish(get())); }

  /// Empty if no more records have closed. Valid until the next match. Throws at a fault in the document.
  template <class Properties = std::initializer_list<Property>>
  [[nodiscard]] std::optional<Matches> next(Matcher &matcher, const Properties &properties = {}) {
    std::vector<xsieve_property> list;
    detail::append(list, properties);
    Ids ids;
    const auto status = xsieve_records_next_with(get(), matcher.get(), list.data(), list.size(), &ids.data_, &ids.size_);
    if (status == XSIEVE_NOT_FOUND) return std::nullopt;
    return matcher.answer(status, ids);
  }

  /// The last record in its context. Valid until the next.
  std::string_view message() const & {
    xsieve_message last;
    detail::check(xsieve_records_message(get(), &last.data, &last.length));
    return {last.data, last.length};
  }

  /// Where the record that next() has just given stands in the document. Throws if there is none.
  xsieve_origin origin() {
    xsieve_origin last;
    detail::check(xsieve_records_origin(get(), &last));
    return last;
  }

  uint64_t count() const noexcept { return xsieve_records_count(get()); }
  std::optional<std::string> hint() const { return detail::copy(xsieve_records_hint(get())); }
  xsieve_records *get() const noexcept { return handle_.get(); }

private:
  detail::Handle<xsieve_records> handle_;
};

/// JSON values or XML documents one after another, as from a socket.
class Stream {
public:
  explicit Stream(const xsieve_engine *engine) : handle_(detail::own(xsieve_stream_new(engine))) {}

  void feed(std::string_view chunk) { detail::check(xsieve_stream_feed(get(), chunk.data(), chunk.size())); }
  void finish() { detail::check(xsieve_stream_finish(get())); }

  /// Empty if no more have closed. Valid until the next call. Throws for one that is too long, and then goes on.
  [[nodiscard]] std::optional<std::string_view> next() & {
    xsieve_message message;
    if (!detail::check(xsieve_stream_next(get(), &message.data, &message.length), XSIEVE_NOT_FOUND)) return std::nullopt;
    return std::string_view(message.data, message.length);
  }

  xsieve_stream *get() const noexcept { return handle_.get(); }

private:
  detail::Handle<xsieve_stream> handle_;
};

/// One thread's working memory for cutting messages short after an element.
class Until {
public:
  Until(const xsieve_engine *engine, const std::string &path)
      : handle_(detail::own(xsieve_until_new(engine, detail::to_c(path)))) {}

  /// A message for a Matcher, valid until the next cut. Throws with XSIEVE_INCOMPLETE if more bytes are needed.
  [[nodiscard]] std::string_view cut(std::string_view message) & {
    xsieve_message start;
    detail::check(xsieve_until_cut(get(), message.data(), message.size(), &start.data, &start.length));
    return {start.data, start.length};
  }

  std::optional<std::string> hint() const { return detail::copy(xsieve_until_hint(get())); }
  xsieve_until *get() const noexcept { return handle_.get(); }

private:
  detail::Handle<xsieve_until> handle_;
};

/// The answers for many messages.
class Batch {
public:
  size_t size() const noexcept { return xsieve_batch_size(get()); }

  /// Valid as long as the batch. Throws if that message was malformed.
  Matches operator[](size_t index) const & {
    Matches found;
    auto &[ids, undecided] = found;
    if (!detail::check(xsieve_batch_matches(get(), index, &ids.data_, &ids.size_), XSIEVE_UNDECIDED))
      detail::check(xsieve_batch_undecided(get(), index, &undecided.data_, &undecided.size_));
    return found;
  }
  Matches operator[](size_t) const && = delete;

  const xsieve_batch *get() const noexcept { return handle_.get(); }

private:
  friend class Engine;
  explicit Batch(xsieve_batch *batch) : handle_(detail::own(batch)) {}
  detail::Handle<xsieve_batch> handle_;
};

/// Why an expression matches a message, or does not. What it returns is valid as long as it is.
class Explanation {
public:
  const char *text() const noexcept { return xsieve_explanation_text(get()); }
  bool matched() const noexcept { return xsieve_explanation_matched(get()); }
  bool undecided() const noexcept { return xsieve_explanation_undecided(get()); }

  std::vector<xsieve_explained_step> steps() const & {
    std::vector<xsieve_explained_step> all;
    while (const auto *step = xsieve_explanation_step(get(), all.size())) all.push_back(*step);
    return all;
  }
  std::vector<xsieve_explained_step> steps() const && = delete;

  const xsieve_explanation *get() const noexcept { return handle_.get(); }

private:
  friend class Engine;
  explicit Explanation(xsieve_explanation *explanation) : handle_(detail::own(explanation)) {}
  detail::Handle<xsieve_explanation> handle_;
};

/// The labels of a subscriptions file.
class Labels {
public:
  /// Empty if the subscription has none.
  std::string_view operator[](uint32_t id) const & noexcept {
    const char *label = xsieve_label(handle_.get(), id);
    return label ? label : "";
  }
  std::string_view operator[](uint32_t) const && = delete;

  /// That is the line's number, unless the engine had one of the file's in use.
  uint32_t id_of_line(uint32_t line) const noexcept { return xsieve_id_of_line(handle_.get(), line); }

private:
  friend class Changes;
  friend class Engine;
  explicit Labels(xsieve_labels *labels) : handle_(detail::own(labels)) {}
  detail::Handle<xsieve_labels> handle_;
};

/// Adds, replacements and removals that take effect together, at commit(). Without that, they never happen.
class Changes {
public:
  explicit Changes(xsieve_engine *engine) : handle_(detail::own(xsieve_changes_new(engine))) {}

  /// Returns the id.
  uint32_t add(const Entry &entry) {
    uint32_t id;
    detail::with_entry(entry, [&](auto laid) { return xsieve_changes_add(get(), laid, &id); });
    return id;
  }

  /// It keeps the name, the owner and the scope that the entry lacks.
  void replace(const Entry &entry) {
    detail::with_entry(entry, [&](auto laid) { return xsieve_changes_replace(get(), laid); });
  }

  void remove(uint32_t id) { detail::check(xsieve_changes_remove(get(), id)); }
  void remove_owner(uint64_t owner) { detail::check(xsieve_changes_remove_owner(get(), owner)); }
  void remove_scope(const std::string &scope) { detail::check(xsieve_changes_remove_scope(get(), detail::to_c(scope))); }
  void remove_all() { detail::check(xsieve_changes_remove_all(get())); }

  Labels add_file(const std::string &path, std::optional<uint64_t> owner = {},
                  const std::optional<std::string> &scope = {}) {
    const xsieve_entry like = {nullptr, nullptr, detail::or_null(scope), owner.value_or(0), 0, false, owner.has_value(),
                               nullptr, 0};
    return Labels(xsieve_changes_add_file(get(), detail::to_c(path), &like));
  }

  /// All or nothing. If it throws, refusals() has each cause.
  void commit() { detail::check(xsieve_changes_commit(get())); }

  /// Leaves out the changes that are refused, and returns them.
  std::vector<Refusal> commit_valid() {
    detail::check(xsieve_changes_commit_valid(get()));
    return refusals();
  }

  std::vector<Refusal> refusals() const {
    const xsieve_refusal *laid;
    size_t count;
    detail::check(xsieve_changes_refusals(get(), &laid, &count));
    std::vector<Refusal> all;
    for (auto one = laid; one != laid + count; ++one) all.push_back({one->text, one->line, one->column, one->id});
    return all;
  }

  xsieve_changes *get() const noexcept { return handle_.get(); }

private:
  detail::Handle<xsieve_changes> handle_;
};

/// A set of subscriptions, shared between threads. Namespaces given to a call stand in place of the engine's.
class Engine {
public:
  Engine() : handle_(detail::own(xsieve_engine_new())) {}
  explicit Engine(const xsieve_options &options)
      : handle_(detail::own(xsieve_engine_new_with(&options, sizeof options))) {}

  /// With zero, an option stays as it was saved.
  static Engine load(const std::string &path, size_t shards = 0, size_t cache_bytes = 0) {
    return Engine(detail::own(xsieve_engine_load_with(detail::to_c(path), shards, cache_bytes)));
  }
  static Engine from_bytes(const std::vector<uint8_t> &bytes, size_t shards = 0, size_t cache_bytes = 0) {
    return Engine(detail::own(xsieve_engine_from_bytes(bytes.data(), bytes.size(), shards, cache_bytes)));
  }

  std::vector<uint8_t> to_bytes() const { return copy<uint8_t>(xsieve_engine_to_bytes); }
  void save(const std::string &path) const { detail::check(xsieve_engine_save(get(), detail::to_c(path))); }

  void bind_prefix(const std::string &prefix, const std::string &uri) {
    detail::check(xsieve_bind_prefix(get(), detail::to_c(prefix), detail::to_c(uri)));
  }

  /// Tells what the subscription adds to the time of a match.
  xsieve_subscription_kind add(uint32_t id, const std::string &xpath) {
    detail::check(xsieve_add(get(), id, detail::to_c(xpath)));
    return xsieve_last_added_kind();
  }
  xsieve_subscription_kind add(uint32_t id, const std::string &xpath, const Namespaces &own) {
    detail::check(xsieve_add_with(get(), id, detail::to_c(xpath), detail::to_c(own).data(), own.size()));
    return xsieve_last_added_kind();
  }

  /// Returns the id. xsieve_last_added_kind() tells what it costs.
  uint32_t subscribe(const Entry &entry) {
    uint32_t id;
    detail::with_entry(entry, [&](auto laid) { return xsieve_subscribe(get(), laid, &id); });
    return id;
  }

  /// How many went.
  size_t remove_owner(uint64_t owner) {
    size_t count;
    detail::check(xsieve_remove_owner(get(), owner, &count));
    return count;
  }

  [[nodiscard]] Changes changes() { return Changes(get()); }

  /// All of them, by ascending id.
  std::vector<Entry> subscriptions() const {
    const xsieve_entry *laid;
    size_t count;
    const auto buffer = detail::own(xsieve_list(get(), &laid, &count));
    std::vector<Entry> all;
    for (auto one = laid; one != laid + count; ++one) all.push_back(detail::copy(*one));
    return all;
  }

  /// All or nothing.
  void add_many(const Subscriptions &all) {
    detail::check(xsieve_add_many(get(), detail::to_c(all).data(), all.size()));
  }
  void add_many(const Subscriptions &all, const Namespaces &own) {
    detail::check(
        xsieve_add_many_with(get(), detail::to_c(all).data(), all.size(), detail::to_c(own).data(), own.size()));
  }

  Labels add_file(const std::string &path) { return Labels(xsieve_add_file(get(), detail::to_c(path))); }

  void replace(uint32_t id, const std::string &xpath) { detail::check(xsieve_replace(get(), id, detail::to_c(xpath))); }
  void replace(uint32_t id, const std::string &xpath, const Namespaces &own) {
    detail::check(xsieve_replace_with(get(), id, detail::to_c(xpath), detail::to_c(own).data(), own.size()));
  }

  /// Whether it was there.
  bool remove(uint32_t id) { return detail::check(xsieve_remove(get(), id), XSIEVE_NOT_FOUND); }
  bool contains(uint32_t id) const { return detail::check(xsieve_find(get(), id), XSIEVE_NOT_FOUND); }
  void prepare() const { detail::check(xsieve_prepare(get())); }

  xsieve_stats stats() const {
    xsieve_stats size;
    detail::check(xsieve_engine_stats(get(), &size, sizeof size));
    return size;
  }

  xsieve_counters counters() const {
    xsieve_counters all;
    detail::check(xsieve_engine_counters(get(), &all, sizeof all));
    return all;
  }
  std::vector<xsieve_match_count> match_counts() const { return copy<xsieve_match_count>(xsieve_match_counts); }

  Matcher matcher() const { return Matcher(get()); }
  Records records(const std::string &path, size_t max_context_bytes = 0) const {
    return Records(get(), path, max_context_bytes);
  }
  Stream stream() const { return Stream(get()); }
  Until until(const std::string &path) const { return Until(get(), path); }

  /// Takes a container of strings or string views. With 0 threads it uses every core.
  template <class Messages = std::vector<std::string_view>>
  [[nodiscard]] Batch match_batch(const Messages &messages, size_t threads = 0) const {
    std::vector<xsieve_message> list;
    for (std::string_view message : messages) list.push_back({message.data(), message.size()});
    return Batch(xsieve_match_batch(get(), list.data(), list.size(), threads));
  }

  /// As match_batch(), with a container of properties for each message, and perhaps a scope. A message may be
  /// std::nullopt.
  template <class Messages = std::vector<std::optional<std::string_view>>,
            class Lists = std::vector<std::vector<Property>>>
  [[nodiscard]] Batch match_batch_with(const Messages &messages, const Lists &properties, size_t threads = 0,
                                       const std::vector<std::optional<std::string>> &scopes = {}) const {
    if (std::size(messages) != std::size(properties))
      throw std::invalid_argument("xsieve: each message needs one list of properties");
    if (!scopes.empty() && scopes.size() != std::size(messages))
      throw std::invalid_argument("xsieve: each message needs one scope");
    std::vector<const char *> names;
    for (const auto &scope : scopes) names.push_back(detail::or_null(scope));
    std::vector<xsieve_property> all;
    for (const auto &own : properties) detail::append(all, own);
    std::vector<xsieve_envelope> list;
    const xsieve_property *next = all.data();
    auto message = std::begin(messages);
    for (const auto &own : properties) {
      const auto [data, length] = detail::view(*message++);
      list.push_back({data, length, next, std::size(own)});
      next += std::size(own);
    }
    return Batch(xsieve_match_batch_in(get(), list.data(), names.empty() ? nullptr : names.data(), list.size(), threads));
  }

  /// Throws if the expression or the message is refused. It adds no subscription.
  template <class Properties = std::initializer_list<Property>>
  [[nodiscard]] Explanation explain(const std::string &xpath, std::optional<std::string_view> message,
                                    const Properties &properties = {}) const {
    std::vector<xsieve_property> list;
    detail::append(list, properties);
    const auto [data, length] = detail::view(message);
    return Explanation(xsieve_explain(get(), detail::to_c(xpath), data, length, list.data(), list.size()));
  }

  /// How the subscriptions are indexed, and which cost most on a container of messages.
  template <class Messages = std::vector<std::string_view>>
  [[nodiscard]] std::string explain_index(const Messages &messages = {}) const {
    std::vector<xsieve_envelope> list;
    for (std::string_view message : messages) list.push_back({message.data(), message.size(), nullptr, 0});
    return Explanation(xsieve_explain_index(get(), list.data(), list.size())).text();
  }

  xsieve_engine *get() const noexcept { return handle_.get(); }

private:
  template <class T, class Call> std::vector<T> copy(Call call) const {
    const T *first;
    size_t count;
    const auto buffer = detail::own(call(get(), &first, &count));
    return {first, first + count};
  }

  explicit Engine(detail::Handle<xsieve_engine> handle) : handle_(std::move(handle)) {}
  detail::Handle<xsieve_engine> handle_;
};

/// Whether every message that matches `specific` is proved to match `general`.
inline bool covers(const std::string &general, const std::string &specific, const Namespaces &namespaces = {}) {
  const auto list = detail::to_c(namespaces);
  bool is_proved;
  detail::check(xsieve_covers(detail::to_c(general), detail::to_c(specific), list.data(), list.size(), &is_proved));
  return is_proved;
}

struct SummaryLine {
  uint64_t key;
  std::string xpath;
  Namespaces namespaces;
};

/// Add before removing, and no match is lost in between.
struct SummaryChanges {
  std::vector<SummaryLine> added;
  std::vector<uint64_t> removed;
};

/// A few lines that stand for many subscriptions. It takes the engine's options and prefixes, and starts empty.
class Summary {
public:
  explicit Summary(const Engine &like = Engine()) : handle_(detail::own(xsieve_summary_new(like.get()))) {}

  void set_dtd(std::string_view dtd, const std::optional<std::string> &root = std::nullopt) {
    detail::check(xsieve_summary_set_dtd(get(), dtd.data(), dtd.size(), root ? detail::to_c(*root) : nullptr));
  }

  void add(uint32_t id, const std::string &xpath) { detail::check(xsieve_summary_add(get(), id, detail::to_c(xpath))); }

  void add(uint32_t id, const std::string &xpath, const Namespaces &namespaces) {
    const auto list = detail::to_c(namespaces);
    detail::check(xsieve_summary_add_with(get(), id, detail::to_c(xpath), list.data(), list.size()));
  }

  /// Whether it was there.
  bool remove(uint32_t id) { return detail::check(xsieve_summary_remove(get(), id), XSIEVE_NOT_FOUND); }

  std::vector<SummaryLine> lines() { return copy(xsieve_summary_lines); }
  std::vector<SummaryLine> compacted() { return copy(xsieve_summary_compacted); }

  template <class Messages = std::vector<std::string_view>>
  std::vector<SummaryLine> reduced(size_t max, const Messages &samples = {}) {
    std::vector<xsieve_message> list;
    for (const std::string_view sample : samples) list.push_back(detail::view(sample));
    return copy([&](auto summary, auto... out) {
      return xsieve_summary_reduced(summary, max, list.data(), list.size(), out...);
    });
  }

  SummaryChanges take_changes() {
    const uint64_t *removed;
    size_t count;
    auto added = copy([&](auto... first) { return xsieve_summary_take_changes(first..., &removed, &count); });
    return {std::move(added), {removed, removed + count}};
  }

  xsieve_summary *get() const noexcept { return handle_.get(); }

private:
  template <class Call> std::vector<SummaryLine> copy(Call call) {
    const xsieve_summary_line *laid;
    size_t count;
    detail::check(call(get(), &laid, &count));
    std::vector<SummaryLine> all;
    for (auto line = laid; line != laid + count; ++line) {
      all.push_back({line->key, line->xpath, {}});
      for (auto bound = line->namespaces; bound != line->namespaces + line->namespace_count; ++bound)
        all.back().namespaces.push_back({bound->prefix, bound->uri});
    }
    return all;
  }

  detail::Handle<xsieve_summary> handle_;
};

} // namespace xsieve

#endif
