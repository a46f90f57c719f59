/*
 * xsieve matches XML and JSON messages against millions of XPath subscriptions.
 *
 * - Strings are UTF-8 and end in a zero byte. Messages and properties have a length instead.
 * - The library keeps no pointer that it is given: it copies what it needs.
 * - A pointer must be null, or point to what its type and its length say. Null gives
 *   XSIEVE_BAD_ARGUMENT, but an array of length 0 may be null.
 * - A constructor that fails returns null, and xsieve_last_error() says why.
 * - Handles may be freed in any order.
 * - Memory comes from the host's malloc. If that fails, the process aborts.
 */

#ifndef XSIEVE_H
#define XSIEVE_H

/* Made by cbindgen from the xsieve-ffi crate. Do not edit. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/** The version of this header. */
#define XSIEVE_VERSION "0.1.0"

/** The length of a null message, where there are only properties. Subscriptions then see an empty document. */
#define XSIEVE_NO_MESSAGE SIZE_MAX

/**
 * A message is JSON if it starts with `{` or `[`, and XML otherwise.
 */
#define XSIEVE_FORMAT_DETECT 0

/**
 * Every message is XML.
 */
#define XSIEVE_FORMAT_XML 1

/**
 * Every message is JSON.
 */
#define XSIEVE_FORMAT_JSON 2

/**
 * How a call ended. With any but XSIEVE_OK, xsieve_last_error() says more.
 * The numbers are fixed. Later versions may add failures.
 */
typedef enum xsieve_status {
  /**
   * Success.
   */
  XSIEVE_OK = 0,
  /**
   * The ids are valid, but other subscriptions ran out of their work budget or of time: see xsieve_undecided().
   */
  XSIEVE_UNDECIDED = 1,
  /**
   * The message is malformed, or past a limit: see xsieve_last_error_is_past_limit().
   */
  XSIEVE_BAD_MESSAGE = 2,
  /**
   * The expression or the namespace binding is refused.
   */
  XSIEVE_BAD_SUBSCRIPTION = 3,
  /**
   * Another subscription has the id.
   */
  XSIEVE_ID_IN_USE = 4,
  /**
   * No subscription has the id, there is no file to load, or no more records have closed.
   */
  XSIEVE_NOT_FOUND = 5,
  /**
   * A null pointer, a string that is not UTF-8, or a number out of range.
   */
  XSIEVE_BAD_ARGUMENT = 6,
  /**
   * The matcher is in another call, which goes on unharmed.
   */
  XSIEVE_BUSY = 7,
  /**
   * A bug in xsieve stopped the call. A matcher is usable again afterwards.
   */
  XSIEVE_INTERNAL_ERROR = 8,
  /**
   * The file cannot be read or written.
   */
  XSIEVE_IO_ERROR = 9,
  /**
   * The file is cut, damaged, in a later version's format, or not a saved engine; or a text file has bad lines.
   */
  XSIEVE_BAD_FILE = 10,
  /**
   * xsieve_until_cut() needs more bytes of the message. If there are none, the message is malformed.
   */
  XSIEVE_INCOMPLETE = 11,
} xsieve_status;

/**
 * What a subscription adds to the time of a match, from the least to the most.
 */
typedef enum xsieve_subscription_kind {
  /**
   * The index answers it from the message's own nodes and values.
   */
  XSIEVE_INDEXED = 0,
  /**
   * It tests a value that is worked out from the message, once for all the subscriptions with the very same value.
   */
  XSIEVE_COMPUTED = 1,
  /**
   * It may be evaluated by itself, but only for messages with some text or number that it names.
   */
  XSIEVE_NARROWED = 2,
  /**
   * It may be evaluated by itself for every message that has its nodes.
   */
  XSIEVE_EVALUATED = 3,
} xsieve_subscription_kind;

/**
 * How to read an item's text. The numbers are fixed.
 */
typedef enum xsieve_item_kind {
  /**
   * An element with the namespaces in scope declared, a comment or a processing instruction.
   */
  XSIEVE_ITEM_XML = 0,
  /**
   * A value of a JSON message, as the message writes it.
   */
  XSIEVE_ITEM_JSON = 1,
  /**
   * The plain value of an attribute, a text node, a namespace, a property or an expression that gives a string.
   */
  XSIEVE_ITEM_TEXT = 2,
  /**
   * The JSON object that `! map{...}` makes of one node.
   */
  XSIEVE_ITEM_RECORD = 3,
  /**
   * The value of an expression that gives a number.
   */
  XSIEVE_ITEM_NUMBER = 4,
  /**
   * What the cheapest edits of approximately() cost.
   */
  XSIEVE_ITEM_COST = 5,
} xsieve_item_kind;

/**
 * The answers for many messages. It never changes, so any number of threads may read it at once.
 */
typedef struct xsieve_batch xsieve_batch;

/**
 * Owns the array that a call has given, with its strings. Any number of threads may read them until it is freed.
 */
typedef struct xsieve_buffer xsieve_buffer;

/**
 * Adds, replacements and removals that take effect together, in their order. It is for one thread at a time, and holds
 * up no other until its commit. It keeps its engine alive.
 */
typedef struct xsieve_changes xsieve_changes;

/**
 * A set of subscriptions. Any number of threads may use it at once, and change it while others match.
 */
typedef struct xsieve_engine xsieve_engine;

/**
 * Text for a person, and the main facts in it. It never changes, so any thread may read it.
 */
typedef struct xsieve_explanation xsieve_explanation;

/**
 * The labels of a subscriptions file. They never change, so any number of threads may read them at once.
 */
typedef struct xsieve_labels xsieve_labels;

/**
 * One thread's working memory and caches. Make one a thread, and keep it. It may move between
 * threads, but a call that overlaps another gives XSIEVE_BUSY.
 */
typedef struct xsieve_matcher xsieve_matcher;

/**
 * One document that is read as records. A call that overlaps another gives XSIEVE_BUSY.
 */
typedef struct xsieve_records xsieve_records;

/**
 * JSON values or XML documents one after another, as from a socket. A call that overlaps another gives XSIEVE_BUSY.
 */
typedef struct xsieve_stream xsieve_stream;

/**
 * A few lines that stand for many subscriptions. One thread uses it at a time; another gets XSIEVE_BUSY.
 */
typedef struct xsieve_summary xsieve_summary;

/**
 * One thread's working memory for cutting messages short. A call that overlaps another gives XSIEVE_BUSY.
 */
typedef struct xsieve_until xsieve_until;

/**
 * The settings of an engine. Zero the struct and set what you need: zero always means the default.
 * Later versions add fields at the end.
 */
typedef struct xsieve_options {
  /**
   * One of XSIEVE_FORMAT_*.
   */
  uint32_t format;
  /**
   * If not zero, names match by their local part alone, and prefixes need no binding.
   */
  uint32_t ignore_namespaces;
  /**
   * A message that nests deeper is refused. The default is 1,024.
   */
  size_t max_depth;
  /**
   * A longer message is refused. The default is 1 GiB, and the most is just under 2 GiB.
   */
  size_t max_message_bytes;
  /**
   * What each matcher may spend on caches. The default is 32 MiB plus twice the size of the index.
   */
  size_t cache_bytes;
  /**
   * Splits a large index over this many pinned threads, which match each message together. The default is 1,
   * which starts no thread. No more are used than the process has cores.
   */
  size_t shards;
  /**
   * A message is refused once its entities and attribute defaults add more than this many bytes, and also more
   * than max_expansion_ratio times its length. The default is 8 MiB.
   */
  size_t max_expansion_bytes;
  /**
   * See max_expansion_bytes. The default is 100.
   */
  size_t max_expansion_ratio;
  /**
   * An expression that nests deeper is refused. The default is 200.
   */
  size_t max_expression_depth;
  /**
   * A longer expression is refused. The default is 1 MiB.
   */
  size_t max_expression_bytes;
  /**
   * The steps that the costly subscriptions of one message share before they are undecided. Each is also granted
   * work that is linear in the message and in itself. The default is 30 million.
   */
  size_t work_budget;
  /**
   * The path of a costs file for approximately(), or null. It is read at once, and fails as the file of
   * xsieve_engine_load() does.
   */
  const char *costs;
  /**
   * An expression whose patterns would compile to more is refused. The default is 4 MiB.
   */
  size_t max_pattern_bytes;
  /**
   * A subscription gets an error in place of its results if they are longer. The default is 64 MiB.
   */
  size_t max_result_bytes;
  /**
   * The same for all the results of one message. The default is 256 MiB.
   */
  size_t max_total_result_bytes;
  /**
   * If not zero, each subscription's matches are counted, for xsieve_match_counts().
   */
  size_t count_matches;
} xsieve_options;

/**
 * The size of an engine. Later versions add fields at the end.
 */
typedef struct xsieve_stats {
  /**
   * The subscriptions that it holds.
   */
  size_t subscriptions;
  /**
   * The distinct expressions in its index. Those of removed subscriptions count until the index is rebuilt.
   */
  size_t expressions;
  /**
   * Of those, the ones that the index can only narrow down, and the evaluator must answer.
   */
  size_t evaluated;
  /**
   * The bytes of the index and the subscriptions' text, without the matchers' caches.
   */
  size_t memory_bytes;
} xsieve_stats;

/**
 * A prefix and its URI. The empty prefix stands for the default element namespace.
 */
typedef struct xsieve_namespace {
  const char *prefix;
  const char *uri;
} xsieve_namespace;

/**
 * An id and its expression.
 */
typedef struct xsieve_subscription {
  uint32_t id;
  const char *xpath;
} xsieve_subscription;

/**
 * A value that subscriptions read as `$name`, such as a topic, a header or a column. Both parts are
 * UTF-8, and need no terminator.
 */
typedef struct xsieve_property {
  const char *name;
  size_t name_length;
  const char *value;
  size_t value_length;
} xsieve_property;

/**
 * Where a record stands: the byte `offset` of its message is at this line and column of its document.
 */
typedef struct xsieve_origin {
  size_t offset;
  size_t line;
  size_t column;
} xsieve_origin;

/**
 * A node, a record, a value or a cost.
 */
typedef struct xsieve_item {
  enum xsieve_item_kind kind;
  /**
   * UTF-8, without a terminator.
   */
  const char *text;
  size_t length;
  /**
   * The value of XSIEVE_ITEM_NUMBER and XSIEVE_ITEM_COST, and otherwise 0.
   */
  double number;
} xsieve_item;

/**
 * The results of a subscription that matches. Duplicates share their items.
 */
typedef struct xsieve_result {
  uint32_t id;
  /**
   * In document order.
   */
  const struct xsieve_item *items;
  size_t item_count;
  /**
   * Null, unless the results are past a limit or the work budget. It then says which, and there are no items.
   */
  const char *error;
} xsieve_result;

/**
 * Where the node of an item is. For an item without one, the path is null and the rest is 0.
 */
typedef struct xsieve_location {
  /**
   * Both count from 1, as those of an error do.
   */
  size_t line;
  size_t column;
  /**
   * Selects just this node, under the prefixes of its subscription. UTF-8, without a terminator.
   */
  const char *path;
  size_t path_length;
} xsieve_location;

/**
 * The results of a subscription that matches, with a location for each item.
 */
typedef struct xsieve_located {
  struct xsieve_result result;
  const struct xsieve_location *locations;
} xsieve_located;

/**
 * A message's bytes.
 */
typedef struct xsieve_message {
  const char *data;
  size_t length;
} xsieve_message;

/**
 * A message's bytes, and its properties.
 */
typedef struct xsieve_envelope {
  const char *data;
  size_t length;
  const struct xsieve_property *properties;
  size_t property_count;
} xsieve_envelope;

/**
 * A subscription with all that it may have. Zero the struct, and set `xpath` and what else you need.
 */
typedef struct xsieve_entry {
  const char *xpath;
  /**
   * Any text, such as a file's label, or null. Several subscriptions may share one.
   */
  const char *name;
  /**
   * Any text, such as a tenant. Only messages that are matched in that scope meet it. If it is null, all do.
   */
  const char *scope;
  /**
   * Any number, such as a connection. Zero means none, unless `has_owner` is set.
   */
  uint64_t owner;
  /**
   * Zero lets the engine pick an id that is free, unless `has_id` is set.
   */
  uint32_t id;
  bool has_id;
  bool has_owner;
  /**
   * Its own prefixes. If it is null, it has the engine's.
   */
  const struct xsieve_namespace *namespaces;
  size_t namespace_count;
} xsieve_entry;

/**
 * A change that was refused.
 */
typedef struct xsieve_refusal {
  /**
   * One line, with the place and the cause.
   */
  const char *text;
  /**
   * The line of a subscriptions file, or 0.
   */
  size_t line;
  /**
   * In the expression or in that line, in characters from 1, or 0.
   */
  size_t column;
  /**
   * It is 0 for a line that is no subscription.
   */
  uint32_t id;
} xsieve_refusal;

/**
 * What an engine holds, and what its matchers have done since it was made or loaded. Later versions add fields at the
 * end.
 */
typedef struct xsieve_counters {
  /**
   * The messages that were matched.
   */
  uint64_t messages;
  /**
   * The messages that were refused, as malformed or past a limit.
   */
  uint64_t refusals;
  /**
   * How often a subscription was left undecided for a message.
   */
  uint64_t undecided;
  /**
   * The subscriptions that it holds.
   */
  uint64_t subscriptions;
  /**
   * The changes that are in effect, and wait to be indexed.
   */
  uint64_t pending_changes;
  /**
   * The bytes of the index and the subscriptions, without the matchers' caches.
   */
  uint64_t memory_bytes;
} xsieve_counters;

/**
 * How many messages a subscription has matched since it was added, replaced or loaded.
 */
typedef struct xsieve_match_count {
  uint32_t id;
  uint64_t matches;
} xsieve_match_count;

/**
 * A step, a predicate or a condition, with what it kept.
 */
typedef struct xsieve_explained_step {
  /**
   * As it is written, cut short if it is long.
   */
  const char *text;
  /**
   * The number of predicates and conditions around it.
   */
  size_t depth;
  /**
   * The nodes that it was applied to.
   */
  size_t given;
  /**
   * The nodes that a step led to, or those of `given` that a predicate or a condition holds for.
   */
  size_t kept;
} xsieve_explained_step;

/**
 * A subscription that stands for some of a summary's, with the prefixes to give xsieve_add_with().
 */
typedef struct xsieve_summary_line {
  /**
   * Names the line among the removed ones of xsieve_summary_take_changes().
   */
  uint64_t key;
  const char *xpath;
  const struct xsieve_namespace *namespaces;
  size_t namespace_count;
} xsieve_summary_line;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/**
 * The version of the library that is running, such as "1.2.3". The string is static.
 */
const char *xsieve_version(void);

/**
 * An empty engine with the default options. Free it with xsieve_engine_free().
 */
struct xsieve_engine *xsieve_engine_new(void);

/**
 * An empty engine, or null if the options are refused. `size` is `sizeof(xsieve_options)`.
 */
struct xsieve_engine *xsieve_engine_new_with(const struct xsieve_options *options, size_t size);

/**
 * Frees the handle, which no other call may be using. Null is allowed. The engine itself lives
 * until its last matcher is freed too.
 */
void xsieve_engine_free(struct xsieve_engine *engine);

/**
 * Indexes what has been added, now. Otherwise the first match does it. After either, no match waits for a change.
 */
enum xsieve_status xsieve_prepare(const struct xsieve_engine *engine);

/**
 * Indexes what has been added, and fills in `stats`. `size` is `sizeof(xsieve_stats)`.
 * Fields that the running library lacks become zero.
 */
enum xsieve_status xsieve_engine_stats(const struct xsieve_engine *engine, struct xsieve_stats *stats, size_t size);

/**
 * Writes the options, prefixes and subscriptions to a file, as they are at one moment. Other threads may go on
 * matching. The file is replaced in one step: a reader, or a crash, finds the old one or the new one whole.
 * Fails with XSIEVE_IO_ERROR.
 */
enum xsieve_status xsieve_engine_save(const struct xsieve_engine *engine, const char *path);

/**
 * A new engine from a file that was saved in any language, indexed on all cores. Free it with xsieve_engine_free().
 *
 * If it is null, xsieve_last_error_status() is XSIEVE_NOT_FOUND when there is no such file, XSIEVE_IO_ERROR when it
 * cannot be read, and XSIEVE_BAD_FILE when its content is refused.
 */
struct xsieve_engine *xsieve_engine_load(const char *path);

/**
 * As xsieve_engine_load(), with the two options that belong to this machine. With zero, one stays as it was saved.
 */
struct xsieve_engine *xsieve_engine_load_with(const char *path, size_t shards, size_t cache_bytes);

/**
 * Gives the `*count` bytes that xsieve_engine_save() would write. Free the result with xsieve_buffer_free().
 */
struct xsieve_buffer *xsieve_engine_to_bytes(const struct xsieve_engine *engine, const uint8_t **bytes, size_t *count);

/**
 * As xsieve_engine_load_with(), from memory.
 */
struct xsieve_engine *xsieve_engine_from_bytes(const uint8_t *bytes, size_t count, size_t shards, size_t cache_bytes);

/**
 * The kind of the subscription that this thread last added with xsieve_add(), xsieve_add_with() or
 * xsieve_subscribe(). After a set of changes, it is the costliest kind that the set has added.
 */
enum xsieve_subscription_kind xsieve_last_added_kind(void);

/**
 * Binds a prefix for the subscriptions added from now on. The empty prefix sets their default element namespace.
 */
enum xsieve_status xsieve_bind_prefix(struct xsieve_engine *engine, const char *prefix, const char *uri);

/**
 * Adds a subscription. A match that starts after this has returned sees it.
 * xsieve_last_added_kind() tells what it costs. Fails with XSIEVE_BAD_SUBSCRIPTION or XSIEVE_ID_IN_USE.
 */
enum xsieve_status xsieve_add(struct xsieve_engine *engine, uint32_t id, const char *xpath);

/**
 * As xsieve_add(), with a subscriber's own prefixes in place of the engine's.
 */
enum xsieve_status xsieve_add_with(struct xsieve_engine *engine,
                                   uint32_t id,
                                   const char *xpath,
                                   const struct xsieve_namespace *namespaces,
                                   size_t namespace_count);

/**
 * Adds all of the subscriptions in one step, or none. xsieve_last_error_id() names the one refused.
 */
enum xsieve_status xsieve_add_many(struct xsieve_engine *engine,
                                   const struct xsieve_subscription *subscriptions,
                                   size_t count);

/**
 * As xsieve_add_many(), with a subscriber's own prefixes in place of the engine's.
 */
enum xsieve_status xsieve_add_many_with(struct xsieve_engine *engine,
                                        const struct xsieve_subscription *subscriptions,
                                        size_t count,
                                        const struct xsieve_namespace *namespaces,
                                        size_t namespace_count);

/**
 * Gives `id` a new expression in one step, or adds it. It keeps its name, owner and scope. If the expression is
 * refused, the old one stays.
 */
enum xsieve_status xsieve_replace(struct xsieve_engine *engine, uint32_t id, const char *xpath);

/**
 * As xsieve_replace(), with a subscriber's own prefixes in place of the engine's.
 */
enum xsieve_status xsieve_replace_with(struct xsieve_engine *engine,
                                       uint32_t id,
                                       const char *xpath,
                                       const struct xsieve_namespace *namespaces,
                                       size_t namespace_count);

/**
 * Removes a subscription, or gives XSIEVE_NOT_FOUND. A match that starts after this has returned lacks it.
 */
enum xsieve_status xsieve_remove(struct xsieve_engine *engine, uint32_t id);

/**
 * XSIEVE_OK if `id` is in use, and XSIEVE_NOT_FOUND if it is not. It never waits for a change.
 */
enum xsieve_status xsieve_find(const struct xsieve_engine *engine, uint32_t id);

/**
 * As xsieve_results_with(), with the line, column and path of each item's node. They count toward the limits on
 * results. `origin` is null, or for the message of a record what xsieve_records_origin() gave.
 */
enum xsieve_status xsieve_locate(struct xsieve_matcher *matcher,
                                 const char *message,
                                 size_t length,
                                 const struct xsieve_property *properties,
                                 size_t property_count,
                                 const struct xsieve_origin *origin,
                                 const struct xsieve_located **results,
                                 size_t *count);

/**
 * A matcher, which keeps its engine alive, or null if `engine` is. Free it with xsieve_matcher_free().
 */
struct xsieve_matcher *xsieve_matcher_new(const struct xsieve_engine *engine);

/**
 * Frees a matcher, which no other call may be using. Null is allowed.
 */
void xsieve_matcher_free(struct xsieve_matcher *matcher);

/**
 * Matches one XML or JSON message, which needs no padding or terminator, and is never written to.
 *
 * With XSIEVE_OK and XSIEVE_UNDECIDED, `*ids` has the `*count` ids that match, each once, in no set
 * order. The matcher owns them, and they are valid until its next match or until it is freed.
 * With any other status `*count` is 0. After XSIEVE_BAD_MESSAGE the next message is unaffected.
 */
enum xsieve_status xsieve_match(struct xsieve_matcher *matcher,
                                const char *message,
                                size_t length,
                                const uint32_t **ids,
                                size_t *count);

/**
 * As xsieve_match(), with properties beside the message. A name may repeat.
 *
 * Each property counts toward `max_message_bytes`, with its name, its value and 8 bytes more. One that is
 * not UTF-8 gives XSIEVE_BAD_MESSAGE. For properties alone, pass a null message and XSIEVE_NO_MESSAGE.
 */
enum xsieve_status xsieve_match_with(struct xsieve_matcher *matcher,
                                     const char *message,
                                     size_t length,
                                     const struct xsieve_property *properties,
                                     size_t property_count,
                                     const uint32_t **ids,
                                     size_t *count);

/**
 * The subscriptions that ran out of their work budget or of time in the matcher's last match. They may or may not
 * match. The list is valid as long as that match's ids, and empty unless it gave XSIEVE_UNDECIDED.
 */
enum xsieve_status xsieve_undecided(const struct xsieve_matcher *matcher, const uint32_t **ids, size_t *count);

/**
 * Matches each message, on at most `threads` threads, or with 0 on every core. The calling thread is one
 * of them, and all engines share the others. A malformed message fails only its own row.
 * The result needs neither the messages nor the engine. Free it with xsieve_batch_free().
 */
struct xsieve_batch *xsieve_match_batch(const struct xsieve_engine *engine,
                                        const struct xsieve_message *messages,
                                        size_t count,
                                        size_t threads);

/**
 * As xsieve_match_batch(), with each message's own properties, which follow the rules of xsieve_match_with().
 */
struct xsieve_batch *xsieve_match_batch_with(const struct xsieve_engine *engine,
                                             const struct xsieve_envelope *messages,
                                             size_t count,
                                             size_t threads);

/**
 * As xsieve_match_batch_with(), with each message matched in its own of `count` scopes. Any of them may be null, and
 * so may the array.
 */
struct xsieve_batch *xsieve_match_batch_in(const struct xsieve_engine *engine,
                                           const struct xsieve_envelope *messages,
                                           const char *const *scopes,
                                           size_t count,
                                           size_t threads);

/**
 * Frees a batch, and with it the ids that were read from it. Null is allowed.
 */
void xsieve_batch_free(struct xsieve_batch *batch);

/**
 * The number of messages in a batch, or 0 for null.
 */
size_t xsieve_batch_size(const struct xsieve_batch *batch);

/**
 * The status, the ids and the last error that xsieve_match() would give for one message. The batch owns the ids.
 */
enum xsieve_status xsieve_batch_matches(const struct xsieve_batch *batch,
                                        size_t index,
                                        const uint32_t **ids,
                                        size_t *count);

/**
 * What xsieve_undecided() would give after one message. The batch owns the ids.
 */
enum xsieve_status xsieve_batch_undecided(const struct xsieve_batch *batch,
                                          size_t index,
                                          const uint32_t **ids,
                                          size_t *count);

/**
 * All the answers as compressed sparse rows, which the batch owns: message `i` matches the ids from
 * `offsets[i]` up to `offsets[i + 1]`.
 *
 * XSIEVE_BAD_MESSAGE says that some row is empty because its message was refused, and otherwise
 * XSIEVE_UNDECIDED that some row may lack ids. The rows are valid with both, and xsieve_batch_matches()
 * tells which they are.
 */
enum xsieve_status xsieve_batch_rows(const struct xsieve_batch *batch, const int64_t **offsets, const uint32_t **ids);

/**
 * Frees a buffer. Null is allowed.
 */
void xsieve_buffer_free(struct xsieve_buffer *buffer);

/**
 * An empty set of changes. Free it with xsieve_changes_free().
 */
struct xsieve_changes *xsieve_changes_new(struct xsieve_engine *engine);

/**
 * Frees a set. Changes that were not committed never happen. Null is allowed.
 */
void xsieve_changes_free(struct xsieve_changes *changes);

/**
 * As xsieve_subscribe(), at the commit. The id is known at once.
 */
enum xsieve_status xsieve_changes_add(struct xsieve_changes *changes, const struct xsieve_entry *entry, uint32_t *id);

/**
 * Gives the entry's id a new expression, or adds it. It keeps the name, the owner and the scope that the entry lacks.
 */
enum xsieve_status xsieve_changes_replace(struct xsieve_changes *changes, const struct xsieve_entry *entry);

/**
 * Removes a subscription, if it is there.
 */
enum xsieve_status xsieve_changes_remove(struct xsieve_changes *changes, uint32_t id);

/**
 * Removes all subscriptions of an owner.
 */
enum xsieve_status xsieve_changes_remove_owner(struct xsieve_changes *changes, uint64_t owner);

/**
 * Removes all subscriptions of a scope.
 */
enum xsieve_status xsieve_changes_remove_scope(struct xsieve_changes *changes, const char *scope);

/**
 * Removes all subscriptions, so that those which the set adds next take their place.
 */
enum xsieve_status xsieve_changes_remove_all(struct xsieve_changes *changes);

/**
 * As xsieve_add_file(), at the commit, which reports the bad lines. Its subscriptions get the owner and the scope of
 * `like`, which may be null. Free the result with xsieve_labels_free().
 */
struct xsieve_labels *xsieve_changes_add_file(struct xsieve_changes *changes,
                                              const char *path,
                                              const struct xsieve_entry *like);

/**
 * Makes all the changes in one step, or none. Either way the set is then empty, and can be used again.
 *
 * It fails with the status of the first change that is refused: XSIEVE_BAD_SUBSCRIPTION or XSIEVE_ID_IN_USE.
 * xsieve_last_error() then has a line for each, and xsieve_changes_refusals() lists them.
 */
enum xsieve_status xsieve_changes_commit(struct xsieve_changes *changes);

/**
 * As xsieve_changes_commit(), but leaves out the changes that are refused, and makes the others.
 */
enum xsieve_status xsieve_changes_commit_valid(struct xsieve_changes *changes);

/**
 * What the last commit refused, in order. The set owns the list until its next commit.
 */
enum xsieve_status xsieve_changes_refusals(const struct xsieve_changes *changes,
                                           const struct xsieve_refusal **refusals,
                                           size_t *count);

/**
 * Fills in `counters`. It never waits for a change, and builds no index. `size` is `sizeof(xsieve_counters)`.
 */
enum xsieve_status xsieve_engine_counters(const struct xsieve_engine *engine,
                                          struct xsieve_counters *counters,
                                          size_t size);

/**
 * Lists the subscriptions that have matched any message, by ascending id. The engine must have the option
 * `count_matches`. Free the result with xsieve_buffer_free().
 */
struct xsieve_buffer *xsieve_match_counts(const struct xsieve_engine *engine,
                                          const struct xsieve_match_count **counts,
                                          size_t *count);

/**
 * As xsieve_add(), for a subscription that may have a name, an owner and a scope. Its id is written to `id`, unless
 * that is null.
 */
enum xsieve_status xsieve_subscribe(struct xsieve_engine *engine, const struct xsieve_entry *entry, uint32_t *id);

/**
 * Removes all subscriptions of an owner in one step. How many there were is written to `count`, unless that is null.
 * A match that began before this returned may still give the owner.
 */
enum xsieve_status xsieve_remove_owner(struct xsieve_engine *engine, uint64_t owner, size_t *count);

/**
 * Lists the subscriptions of all scopes as they are at one moment, by ascending id. Each entry can be added again as
 * it is. Free the result with xsieve_buffer_free().
 */
struct xsieve_buffer *xsieve_list(const struct xsieve_engine *engine,
                                  const struct xsieve_entry **entries,
                                  size_t *count);

/**
 * Why this thread's last unsuccessful call failed, in UTF-8, with the place if there is one.
 * It is never null, and is empty before any failure. The library owns it. It is valid until this
 * thread's next failure; calls that succeed leave it alone.
 */
const char *xsieve_last_error(void);

/**
 * The status of the last error, for the constructors, which return none.
 */
enum xsieve_status xsieve_last_error_status(void);

/**
 * The line of the last error in its message or subscriptions file, from 1. It is 0 if there is none.
 */
size_t xsieve_last_error_line(void);

/**
 * The column of the last error in its message or expression, in characters from 1. It is 0 if there is none.
 */
size_t xsieve_last_error_column(void);

/**
 * Whether the last error is a message that was refused for its size, its depth or another limit. Unlike the other
 * messages that give XSIEVE_BAD_MESSAGE, it may be well-formed.
 */
bool xsieve_last_error_is_past_limit(void);

/**
 * Whether the last error is about one subscription. If so, its id is written to `id`, unless that is null.
 */
bool xsieve_last_error_id(uint32_t *id);

/**
 * Explains an expression on a message, with the engine's options and prefixes. It adds no subscription.
 *
 * The message and the properties are as for xsieve_match_with(). It returns null if they or the expression
 * are refused. Free it with xsieve_explanation_free().
 */
struct xsieve_explanation *xsieve_explain(const struct xsieve_engine *engine,
                                          const char *xpath,
                                          const char *message,
                                          size_t length,
                                          const struct xsieve_property *properties,
                                          size_t property_count);

/**
 * Tells how the subscriptions are indexed, and which cost most on `messages`, of which there may be none.
 *
 * The explanation has only text. It is null if a message is refused. Free it with xsieve_explanation_free().
 */
struct xsieve_explanation *xsieve_explain_index(const struct xsieve_engine *engine,
                                                const struct xsieve_envelope *messages,
                                                size_t count);

/**
 * Its lines, whose wording may change. They are valid until it is freed. Null gives the empty string.
 */
const char *xsieve_explanation_text(const struct xsieve_explanation *explanation);

/**
 * Whether the expression matches, as xsieve_match() would answer. Null gives false.
 */
bool xsieve_explanation_matched(const struct xsieve_explanation *explanation);

/**
 * Whether the expression ran out of its work budget, and so may or may not match. Null gives false.
 */
bool xsieve_explanation_undecided(const struct xsieve_explanation *explanation);

/**
 * One of its steps, from 0 in the order written, or null past the last. It is valid until the explanation is freed.
 */
const struct xsieve_explained_step *xsieve_explanation_step(const struct xsieve_explanation *explanation, size_t index);

/**
 * Frees an explanation. Null is allowed.
 */
void xsieve_explanation_free(struct xsieve_explanation *explanation);

/**
 * Adds all subscriptions of a file in one step, or none. Each has its label as its name, and its line's number
 * as its id, unless one of those is in use: see xsieve_id_of_line(). Free the result with xsieve_labels_free().
 *
 * If it is null, xsieve_last_error_status() is XSIEVE_NOT_FOUND when there is no such file, XSIEVE_IO_ERROR when it
 * cannot be read, and XSIEVE_BAD_FILE when it has bad lines. xsieve_last_error() then has a line for each.
 */
struct xsieve_labels *xsieve_add_file(struct xsieve_engine *engine, const char *path);

/**
 * A subscription's label, which `labels` owns, or null if it has none.
 */
const char *xsieve_label(const struct xsieve_labels *labels, uint32_t id);

/**
 * The id of the subscription on a line. If any of a file's line numbers was in use as an id, the engine has picked a
 * number to add to them all. For null it is the line's number.
 */
uint32_t xsieve_id_of_line(const struct xsieve_labels *labels, uint32_t line);

/**
 * Frees labels. The subscriptions stay. Null is allowed.
 */
void xsieve_labels_free(struct xsieve_labels *labels);

/**
 * From now on the matcher's messages meet the subscriptions of this scope, and those that have none. With null, as at
 * first and after XSIEVE_BAD_ARGUMENT, they meet only the latter. It is cheap enough to call for each message.
 */
enum xsieve_status xsieve_matcher_set_scope(struct xsieve_matcher *matcher, const char *scope);

/**
 * From now on each match has a deadline: this long after its message has been parsed. Any subscription that needs the
 * evaluator after that is undecided. Zero, as at first, means no deadline.
 */
enum xsieve_status xsieve_matcher_set_timeout(struct xsieve_matcher *matcher, uint64_t microseconds);

/**
 * The distinct owners of the subscriptions that the matcher's last message matched, ascending. They are from the same
 * moment as the ids, whatever has changed since. They are valid until the next match, or the next call of this.
 */
enum xsieve_status xsieve_owners(const struct xsieve_matcher *matcher, const uint64_t **owners, size_t *count);

/**
 * As xsieve_owners(), for their names, in the order of strcmp().
 */
enum xsieve_status xsieve_names(const struct xsieve_matcher *matcher, const char *const **names, size_t *count);

/**
 * A subscription that the matcher's last message met, as it was then, or XSIEVE_NOT_FOUND. It tells whose an undecided
 * id is, for example. Its strings are valid until the next match, or the next call of this.
 */
enum xsieve_status xsieve_matcher_entry(const struct xsieve_matcher *matcher, uint32_t id, struct xsieve_entry *entry);

/**
 * Starts an XML or JSON document of any length, whose records are the outermost elements at `path`.
 *
 * The path is names and wildcards joined by `/` and `//`, with the engine's prefixes. Any other gives null and
 * XSIEVE_BAD_SUBSCRIPTION. A record is seen inside its ancestors, with their earlier children, but for those
 * that hold records or are named like one that does. Subscriptions may read `max_context_bytes` of that
 * context, or 1 MiB for 0. It keeps the engine alive. Free it with xsieve_records_free().
 */
struct xsieve_records *xsieve_records_new(const struct xsieve_engine *engine,
                                          const char *path,
                                          size_t max_context_bytes);

/**
 * Frees a document's records, which no other call may be using. Null is allowed.
 */
void xsieve_records_free(struct xsieve_records *records);

/**
 * Takes a copy of the next bytes of the document, which may be split anywhere. After its end or a fault
 * they are ignored.
 */
enum xsieve_status xsieve_records_feed(struct xsieve_records *records, const char *chunk, size_t length);

/**
 * Says that no more bytes will come. Call xsieve_records_next() once more: a cut-off document is a fault.
 */
enum xsieve_status xsieve_records_finish(struct xsieve_records *records);

/**
 * Matches the next record, and answers as xsieve_match() does.
 *
 * XSIEVE_NOT_FOUND says that no record has closed yet, or that the document has ended. XSIEVE_BAD_MESSAGE
 * comes at its first fault, with the line and column in the document, and from every call after that.
 */
enum xsieve_status xsieve_records_next(struct xsieve_records *records,
                                       struct xsieve_matcher *matcher,
                                       const uint32_t **ids,
                                       size_t *count);

/**
 * As xsieve_records_next(), with properties as for xsieve_match_with().
 */
enum xsieve_status xsieve_records_next_with(struct xsieve_records *records,
                                            struct xsieve_matcher *matcher,
                                            const struct xsieve_property *properties,
                                            size_t property_count,
                                            const uint32_t **ids,
                                            size_t *count);

/**
 * The record that the last xsieve_records_next() matched, in its context, as a message of its own: for
 * xsieve_results(), or to pass on. It is valid until the next such call, and empty if that matched none.
 * Of a context over 8 KiB it has only what the matcher's subscriptions can read.
 */
enum xsieve_status xsieve_records_message(const struct xsieve_records *records, const char **message, size_t *length);

/**
 * Writes where the record that xsieve_records_next() has just matched stands in its document, for xsieve_locate().
 * The status is XSIEVE_NOT_FOUND if that matched none, or more bytes have been fed since.
 */
enum xsieve_status xsieve_records_origin(struct xsieve_records *records, struct xsieve_origin *origin);

/**
 * How many records have been matched, which is the number of the last one.
 */
uint64_t xsieve_records_count(const struct xsieve_records *records);

/**
 * Null, unless a well-formed document has ended without a record. It then says what the document has
 * where the path fails, and is valid until this is called again.
 */
const char *xsieve_records_hint(const struct xsieve_records *records);

/**
 * Cuts messages short after the first element at `path`, which is as for xsieve_records_new().
 * Free it with xsieve_until_free().
 */
struct xsieve_until *xsieve_until_new(const struct xsieve_engine *engine, const char *path);

/**
 * Frees a cutter, which no other call may be using. Null is allowed.
 */
void xsieve_until_free(struct xsieve_until *until);

/**
 * Gives the message as if it ended with the element, for any of the calls that match. The rest is not read.
 *
 * `*start` is valid until the next cut, and must not be given to that. A message with no such element is
 * given whole: see xsieve_until_hint(). XSIEVE_INCOMPLETE says that the bytes stop before the element or the
 * document ends: call again once more have come, with all of them. XSIEVE_BAD_MESSAGE says that a fault or a
 * limit comes first.
 */
enum xsieve_status xsieve_until_cut(struct xsieve_until *until,
                                    const char *message,
                                    size_t length,
                                    const char **start,
                                    size_t *start_length);

/**
 * Null, unless the last message had no element at the path. It then says what the message has where the
 * path fails, and is valid until this is called again.
 */
const char *xsieve_until_hint(const struct xsieve_until *until);

/**
 * As xsieve_match(), but `*results` has the `*count` matches, by ascending id, each with the records of its
 * `! map{...}`, or else the nodes that it selects, its number or string, or the cost of its approximate twig.
 *
 * The status is XSIEVE_UNDECIDED also if a result has an error. The matcher owns the results and their texts,
 * which are valid until its next match or until it is freed.
 */
enum xsieve_status xsieve_results(struct xsieve_matcher *matcher,
                                  const char *message,
                                  size_t length,
                                  const struct xsieve_result **results,
                                  size_t *count);

/**
 * As xsieve_results(), with properties as for xsieve_match_with().
 */
enum xsieve_status xsieve_results_with(struct xsieve_matcher *matcher,
                                       const char *message,
                                       size_t length,
                                       const struct xsieve_property *properties,
                                       size_t property_count,
                                       const struct xsieve_result **results,
                                       size_t *count);

/**
 * Writes whether the expression ends in `! map{...}`. Its prefixes need not be bound, and a malformed one has no map.
 *
 * A host that passes on whole messages would deliver the fields that a map leaves out, and should refuse it.
 */
enum xsieve_status xsieve_has_map(const struct xsieve_engine *engine, const char *xpath, bool *has_map);

/**
 * Starts a stream, with the engine's `max_message_bytes`. White space, zero bytes or the record separators of
 * RFC 7464 may stand between its messages. Free it with xsieve_stream_free().
 */
struct xsieve_stream *xsieve_stream_new(const struct xsieve_engine *engine);

/**
 * Frees a stream, which no other call may be using. Null is allowed.
 */
void xsieve_stream_free(struct xsieve_stream *stream);

/**
 * Takes a copy of the next bytes, which may be split anywhere. After the end they are ignored.
 */
enum xsieve_status xsieve_stream_feed(struct xsieve_stream *stream, const char *chunk, size_t length);

/**
 * Says that no more bytes will come. Call xsieve_stream_next() once more: a number, or a document that is cut
 * off, ends only here.
 */
enum xsieve_status xsieve_stream_finish(struct xsieve_stream *stream);

/**
 * Gives the next message, for any of the calls that match, which alone check it. It is valid until the stream is
 * next fed, finished or asked for a message.
 *
 * XSIEVE_NOT_FOUND says that none has closed yet, or that the stream has ended. XSIEVE_BAD_MESSAGE says that the
 * message is too long, or that the stream is no text. Go on calling after that.
 */
enum xsieve_status xsieve_stream_next(struct xsieve_stream *stream, const char **message, size_t *length);

/**
 * Writes whether every message that matches `specific` is proved to match `general`. False means only "not proved".
 */
enum xsieve_status xsieve_covers(const char *general,
                                 const char *specific,
                                 const struct xsieve_namespace *namespaces,
                                 size_t namespace_count,
                                 bool *is_proved);

/**
 * An empty summary, with the options and the prefixes that `like` has now. Free it with xsieve_summary_free().
 */
struct xsieve_summary *xsieve_summary_new(const struct xsieve_engine *like);

/**
 * Null is allowed.
 */
void xsieve_summary_free(struct xsieve_summary *summary);

/**
 * From now on, a subscription that is added is left out of the lines if no XML that is valid by this DTD can match it.
 * `root` names the root element, or is null for any. A malformed DTD gives XSIEVE_BAD_MESSAGE, with its place.
 */
enum xsieve_status xsieve_summary_set_dtd(const struct xsieve_summary *summary,
                                          const char *dtd,
                                          size_t length,
                                          const char *root);

/**
 * Adds a subscription. Fails with XSIEVE_BAD_SUBSCRIPTION or XSIEVE_ID_IN_USE.
 */
enum xsieve_status xsieve_summary_add(const struct xsieve_summary *summary, uint32_t id, const char *xpath);

/**
 * As xsieve_summary_add(), with a subscriber's own prefixes in place of the summary's.
 */
enum xsieve_status xsieve_summary_add_with(const struct xsieve_summary *summary,
                                           uint32_t id,
                                           const char *xpath,
                                           const struct xsieve_namespace *namespaces,
                                           size_t namespace_count);

/**
 * Removes a subscription and brings back what only it covered, or gives XSIEVE_NOT_FOUND.
 */
enum xsieve_status xsieve_summary_remove(const struct xsieve_summary *summary, uint32_t id);

/**
 * The lines that together match just what the subscriptions do. Lines from this and the next three functions
 * belong to the summary, and are valid until one of the four is called again.
 */
enum xsieve_status xsieve_summary_lines(const struct xsieve_summary *summary,
                                        const struct xsieve_summary_line **lines,
                                        size_t *count);

/**
 * The lines that have appeared since the last call, and the keys of those that have vanished.
 * Add before removing, and no match is lost in between.
 */
enum xsieve_status xsieve_summary_take_changes(const struct xsieve_summary *summary,
                                               const struct xsieve_summary_line **added,
                                               size_t *added_count,
                                               const uint64_t **removed,
                                               size_t *removed_count);

/**
 * As xsieve_summary_lines(), but merged lines merge in their turn, so there may be fewer. The keys count from 0.
 */
enum xsieve_status xsieve_summary_compacted(const struct xsieve_summary *summary,
                                            const struct xsieve_summary_line **lines,
                                            size_t *count);

/**
 * At most `max` lines that lose no match, and add few among messages like the samples, of which there may be none.
 * The keys count from 0. A malformed sample gives XSIEVE_BAD_MESSAGE.
 */
enum xsieve_status xsieve_summary_reduced(const struct xsieve_summary *summary,
                                          size_t max,
                                          const struct xsieve_message *samples,
                                          size_t sample_count,
                                          const struct xsieve_summary_line **lines,
                                          size_t *count);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* XSIEVE_H */
