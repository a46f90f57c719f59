/* Gives the subscriptions that the broker restores at its start their filters again. */
#include "state.h"

#include "text.h"

static void compile(struct session *session, void *context) {
  struct filters *filters = context;
  for (size_t index = 0; index < session->count; index++) {
    const struct subscription *subscription = session->subscriptions[index];
    for (struct filter *filter = subscription->filters; filter; filter = filter->next) {
      if (!filter->expression || filters->why_off) continue;
      const char *fault = verdicts_add(&filters->verdicts, filter->expression, without_group(subscription->topic),
                                       session->client, session->owner, &filter->id);
      if (fault) log_line(MOSQ_LOG_WARNING, "a saved filter of client %s is now refused: %s", session->client, fault);
    }
  }
}

static void count_expressions(struct session *session, void *count) { *(size_t *)count += session->expression_count; }

bool restore_read(struct filters *filters) {
  struct sessions *sessions = &filters->sessions;
  if (!journal_read(&filters->journal, sessions, &filters->has_found_journal)) return false;
  size_t saved = 0;
  sessions_visit(sessions, 0, sessions->bucket_count, count_expressions, &saved);
  /* A slip in the configuration must not cost clients their sessions. */
  if (saved > 0 && filters->why_off && filters->options->max_filters > 0) {
    log_line(MOSQ_LOG_ERR, "%s holds filters, which would not apply; mend that, or end their sessions with "
                           "plugin_opt_max_filters 0", filters->journal.path);
    return false;
  }
  sessions_visit(sessions, 0, sessions->bucket_count, compile, filters);
  return true;
}

/* The broker has no call that lists subscriptions. But adding one that a client has leaves its count as it is. */
static bool broker_has(const struct mosquitto *client, struct session *session, struct subscription *subscription) {
  int before = mosquitto_client_sub_count(client);
  struct mosquitto_subscription probe = {.clientid = session->client,
                                         .topic_filter = subscription->name,
                                         .identifier = subscription->identifier,
                                         .options = subscription->options};
  if (mosquitto_subscription_add(&probe) > MOSQ_ERR_SUCCESS) return false;
  if (mosquitto_client_sub_count(client) == before) return true;
  mosquitto_subscription_delete(session->client, subscription->name);
  return false;
}

static void drop_what_broker_lacks(struct session *session, void *sessions) {
  const struct mosquitto *client = mosquitto_client(session->client);
  for (size_t index = session->count; index-- > 0;) {
    struct subscription *subscription = session->subscriptions[index];
    if (!client || !broker_has(client, session, subscription)) session_remove(sessions, session, subscription);
  }
  if (session->count == 0) sessions_remove(sessions, session);
}

static bool has_refused_filter(const struct session *session) {
  for (size_t index = 0; index < session->count; index++)
    for (const struct filter *filter = session->subscriptions[index]->filters; filter; filter = filter->next)
      if (filter->expression && filter->id == NO_FILTER) return true;
  return false;
}

/* Deleting a session does not tell a plugin that saves sessions, which would bring it back at the next start. Kicking
 * one with no time left does, but would free it while the broker's list of expiries still points to it. A will's delay
 * keeps it alive through the kick, and the deletion then takes it off that list. */
static void end_in_broker(char *client) {
  struct mosquitto_client ending = {.clientid = client, .session_expiry_interval = 0, .will_delay_interval = 1};
  mosquitto_persist_client_update(&ending);
  mosquitto_kick_client_by_clientid(client, false);
  ending.will_delay_interval = 0;
  mosquitto_persist_client_update(&ending);
  mosquitto_persist_client_delete(client);
}

/* The client then finds that it has no session, subscribes again, and is refused. That is the only way to tell it. */
static void end_if_refused(struct session *session, void *context) {
  struct filters *filters = context;
  if (!has_refused_filter(session)) return;
  end_in_broker(session->client);
  log_line(MOSQ_LOG_WARNING, "ended the saved session of client %s, whose filter cannot apply", session->client);
  journal_end_session(&filters->journal, &filters->sessions, session);
}

static int has_subscriptions(const struct mosquitto *client, void *unused) {
  (void)unused;
  return mosquitto_client_sub_count(client) > 0 && !mosquitto_client_clean_session(client);
}

void restore_finish(struct filters *filters) {
  struct sessions *sessions = &filters->sessions;
  if (filters->journal.path && !filters->has_found_journal && mosquitto_apply_on_all_clients(has_subscriptions, NULL))
    log_line(MOSQ_LOG_WARNING, "there is no %s yet, so the subscriptions that the broker has restored have no filters",
             filters->journal.path);
  sessions_visit(sessions, 0, sessions->bucket_count, drop_what_broker_lacks, sessions);
  journal_tick(&filters->journal, sessions);
  sessions_visit(sessions, 0, sessions->bucket_count, end_if_refused, filters);
}
