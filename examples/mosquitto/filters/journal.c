#include "broker.h"

#include "journal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "text.h"

#define HEADER "xsieve subscriptions 1\n"
#define FILE_NAME "xsieve.state"
/* The file may grow this much, beyond doubling, before it is written anew. */
#define SLACK_BYTES 65536
/* A plugin that saves for the broker is taken to have done so after this long. That for SQLite takes 5 seconds. */
#define PLUGIN_SAVE_MILLISECONDS 3600000
/* The time of a file may be this far behind, on the coarsest file systems. */
#define FILE_TIME_MILLISECONDS 2000

enum field { ENDED, CLIENT, TOPIC, NAME, OPTIONS, IDENTIFIER, FIELD_COUNT };

static long long milliseconds(struct timespec time) { return time.tv_sec * 1000LL + time.tv_nsec / 1000000; }

long long journal_now(void) {
  struct timespec time;
  clock_gettime(CLOCK_REALTIME, &time);
  return milliseconds(time);
}

static char *beside_database(const char *name) {
  const char *directory = mosquitto_persistence_location();
  return directory && *directory ? text_format("%s/%s", directory, name) : text_copy(name);
}

void journal_configure(struct journal *journal, const struct config *config, const char *state_file) {
  bool has_database = config_is_true(config, "persistence") || config_is_true(config, "retained_persistence");
  if (journal->path || !(has_database || state_file || config_find_plugin(config, "persist"))) return;
  journal->path = state_file ? text_copy(state_file) : beside_database(FILE_NAME);
  const char *name = config_value(config, "persistence_file");
  if (has_database) journal->database = beside_database(name ? name : "mosquitto.db");
}

static void close_file(struct journal *journal) {
  if (journal->file) fdatasync(fileno(journal->file)), fclose(journal->file);
  journal->file = NULL;
}

void journal_free(struct journal *journal) {
  close_file(journal);
  free(journal->path), free(journal->database);
}

static bool read_line(struct sessions *sessions, char *line) {
  char *fields[FIELD_COUNT];
  for (int index = 0; index < FIELD_COUNT; index++)
    if (!(fields[index] = strsep(&line, "\t")) || !percent_decode(fields[index])) return false;
  uint64_t ended, options, identifier;
  if (!line || !text_to_number(fields[ENDED], &ended) || !text_to_number(fields[OPTIONS], &options) ||
      !text_to_number(fields[IDENTIFIER], &identifier) || !*fields[NAME])
    return false;
  struct session *session = sessions_find_or_add(sessions, fields[CLIENT]);
  struct subscription *subscription = session_find_or_add(session, fields[TOPIC], fields[NAME]);
  subscription->options = (uint8_t)options, subscription->identifier = (uint32_t)identifier;
  while (subscription->filters) session_remove_filter(sessions, session, subscription, subscription->filters);
  for (char *field; (field = strsep(&line, "\t"));) {
    bool has_expression = *field == 't' || *field == 'p';
    if (has_expression ? !percent_decode(field) : !text_equals(field, "-")) return false;
    struct filter filter = {.expression = has_expression ? field + 1 : NULL, .is_in_topic = *field == 't'};
    session_add_filter(session, subscription, filter);
  }
  return true;
}

/* A last line without its end was cut by a crash, before the client had its answer. */
static bool next_line(FILE *file, char **line, size_t *capacity) {
  ssize_t length = getline(line, capacity, file);
  return length > 0 && (*line)[length - 1] == '\n';
}

bool journal_read(const struct journal *journal, struct sessions *sessions, bool *is_found) {
  FILE *file = journal->path ? fopen(journal->path, "re") : NULL;
  *is_found = file || (journal->path && errno != ENOENT);
  if (!*is_found) return true;
  char *line = NULL;
  size_t capacity = 0, number = 1;
  bool is_good = file && next_line(file, &line, &capacity) && text_equals(line, HEADER);
  for (; is_good && next_line(file, &line, &capacity); number++) {
    line[strcspn(line, "\n")] = '\0';
    is_good = read_line(sessions, line);
  }
  bool is_readable = file && !ferror(file);
  if (!is_readable) log_line(MOSQ_LOG_ERR, "cannot read the saved filters in %s: %s", journal->path, strerror(errno));
  else if (!is_good)
    log_line(MOSQ_LOG_ERR, "%s:%zu: the saved filters are damaged; restore the file, or remove it together with the "
                           "broker's saved sessions", journal->path, number);
  free(line);
  if (file) fclose(file);
  return is_readable && is_good;
}

static void write_line(FILE *out, long long ended, const char *client, const struct subscription *subscription,
                       const struct filter *skipped) {
  const char *texts[] = {client, subscription->topic, subscription->name};
  fprintf(out, "%lld\t", ended);
  for (size_t index = 0; index < sizeof texts / sizeof *texts; index++)
    percent_encode(out, texts[index]), putc('\t', out);
  fprintf(out, "%d\t%lu", subscription->options, (unsigned long)subscription->identifier);
  for (const struct filter *filter = subscription->filters; filter; filter = filter->next) {
    if (filter == skipped) continue;
    fputs(!filter->expression ? "\t-" : filter->is_in_topic ? "\tt" : "\tp", out);
    if (filter->expression) percent_encode(out, filter->expression);
  }
  putc('\n', out);
}

static void fail(struct journal *journal) {
  const char *cause = strerror(errno);
  close_file(journal);
  if (!journal->has_complained)
    log_line(MOSQ_LOG_ERR, "cannot write %s, so new filters are refused until that works: %s", journal->path, cause);
  journal->has_complained = true;
}

static bool append(struct journal *journal, long long ended, const char *client,
                   const struct subscription *subscription, const struct filter *skipped) {
  if (!journal->file) return !journal->path;
  write_line(journal->file, ended, client, subscription, skipped);
  journal->needs_sync |= subscription_has_expression(subscription);
  if (fflush(journal->file) != 0 || ferror(journal->file)) fail(journal);
  return journal->file;
}

bool journal_write(struct journal *journal, const char *client, const struct subscription *subscription,
                   const struct filter *skipped) {
  return append(journal, 0, client, subscription, skipped);
}

/* The broker cannot bring back a subscription that ended before this time. It is 0 if that is not known. */
static long long last_save(const struct journal *journal) {
  struct stat status;
  if (!journal->database) return journal_now() - PLUGIN_SAVE_MILLISECONDS;
  return stat(journal->database, &status) == 0 ? milliseconds(status.st_mtim) : errno == ENOENT ? journal_now() : 0;
}

/* Whether the broker may have saved it. Without this test, the file would keep every filter that came and went between
 * two saves. */
static bool may_be_saved(const struct journal *journal, const struct subscription *subscription) {
  long long saved = journal->database ? last_save(journal) : 0;
  return saved == 0 || subscription->began <= saved + FILE_TIME_MILLISECONDS;
}

void journal_end_subscription(struct journal *journal, struct sessions *sessions, struct session *session,
                              struct subscription *subscription) {
  if (subscription_has_expression(subscription) && may_be_saved(journal, subscription))
    append(journal, journal_now(), session->client, subscription, NULL);
  session_remove(sessions, session, subscription);
}

void journal_end_session(struct journal *journal, struct sessions *sessions, struct session *session) {
  while (session->count)
    journal_end_subscription(journal, sessions, session, session->subscriptions[session->count - 1]);
  sessions_remove(sessions, session);
}

static void copy_unsaved_ends(const struct journal *journal, FILE *out) {
  FILE *old = fopen(journal->path, "re");
  if (!old) return;
  char *line = NULL;
  size_t capacity = 0;
  for (long long saved = last_save(journal); next_line(old, &line, &capacity);) {
    long long ended = atoll(line);
    if (ended > 0 && ended >= saved) fputs(line, out);
  }
  free(line);
  fclose(old);
}

static void write_session(struct session *session, void *out) {
  for (size_t index = 0; index < session->count; index++)
    write_line(out, 0, session->client, session->subscriptions[index], NULL);
}

void journal_rewrite(struct journal *journal, const struct sessions *sessions) {
  char *draft = text_format("%s.new", journal->path);
  int descriptor = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
  FILE *out = descriptor < 0 ? NULL : allocated(fdopen(descriptor, "w"));
  if (out) {
    fputs(HEADER, out);
    copy_unsaved_ends(journal, out);
    sessions_visit(sessions, 0, sessions->bucket_count, write_session, out);
  }
  if (out && fflush(out) == 0 && !ferror(out) && fsync(descriptor) == 0 && rename(draft, journal->path) == 0) {
    if (journal->file) fclose(journal->file);
    journal->file = out, journal->rewritten_bytes = ftell(out);
    journal->needs_sync = journal->has_complained = false;
  } else {
    fail(journal);
    if (out) fclose(out), unlink(draft);
  }
  free(draft);
}

void journal_tick(struct journal *journal, const struct sessions *sessions) {
  if (!journal->path) return;
  bool is_due = !journal->file || ftell(journal->file) > 2 * journal->rewritten_bytes + SLACK_BYTES;
  if (is_due) journal_rewrite(journal, sessions);
  else if (journal->needs_sync && fdatasync(fileno(journal->file)) != 0) fail(journal);
  journal->needs_sync = false;
}
