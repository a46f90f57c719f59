/* Starts and stops clients' filters, passes the broker's events on, and notices when sessions end. */
#include "state.h"

#include <stdlib.h>

#include "position.h"
#include "text.h"

/* Each second, the search for ended sessions covers this many buckets, or this part of them if that is more. */
#define SWEPT_BUCKETS 4096
#define SWEPT_PART 16

static int on_access_check(int event, void *event_data, void *user_data) {
  (void)event;
  const struct mosquitto_evt_acl_check *check = event_data;
  struct filters *filters = user_data;
  /* An http_api listener checks its requests on a thread of its own, which must not touch the sessions. */
  if (!pthread_equal(pthread_self(), filters->main_thread)) return MOSQ_ERR_PLUGIN_IGNORE;
  switch (check->access) {
  case MOSQ_ACL_READ: return delivery_check(filters, check);
  case MOSQ_ACL_SUBSCRIBE: return subscribe_check(filters, check);
  case MOSQ_ACL_UNSUBSCRIBE: return unsubscribe_check(filters, check);
  /* A new message is coming. If it equals the last one, this spares comparing them for each client. */
  case MOSQ_ACL_WRITE: verdicts_forget(&filters->verdicts); break;
  }
  return MOSQ_ERR_PLUGIN_IGNORE;
}

/* The broker has no event for a session that expires or is replaced, unless a plugin saves its sessions. So the mirror
 * of a session ends when the broker has no such client, or one without subscriptions. */
static void end_if_over(struct session *session, void *context) {
  struct filters *filters = context;
  const struct mosquitto *client = mosquitto_client(session->client);
  if (client && mosquitto_client_sub_count(client) > 0) settle_doubt(filters, session, client);
  else journal_end_session(&filters->journal, &filters->sessions, session);
}

static int on_connect(int event, void *event_data, void *user_data) {
  (void)event;
  const struct mosquitto_evt_connect *connect = event_data;
  struct filters *filters = user_data;
  struct session *session = sessions_find(&filters->sessions, mosquitto_client_id(connect->client));
  pending_discard(filters);
  if (session) end_if_over(session, filters);
  return MOSQ_ERR_SUCCESS;
}

/* The broker unregisters these itself, straight after it has stopped the plugin. */
static bool listen_to_broker(struct filters *filters, mosquitto_plugin_id_t *plugin) {
  /* Even while filters are off, a client that asks for one must not get every message. */
  if (mosquitto_callback_register(plugin, MOSQ_EVT_SUBSCRIBE, on_subscribe, NULL, filters)) return false;
  if (filters->why_off) return true;
  position_take();
  return !mosquitto_callback_register(plugin, MOSQ_EVT_ACL_CHECK, on_access_check, NULL, filters) &&
         !mosquitto_callback_register(plugin, MOSQ_EVT_UNSUBSCRIBE, on_unsubscribe, NULL, filters) &&
         !mosquitto_callback_register(plugin, MOSQ_EVT_CONNECT, on_connect, NULL, filters);
}

bool filters_start(struct filters **started, mosquitto_plugin_id_t *plugin, const struct options *options,
                   const struct config *config, struct tally *tally) {
  if (position_is_taken()) return true;
  struct filters *filters = *started = allocated(calloc(1, sizeof *filters));
  filters->options = options, filters->tally = tally, filters->main_thread = pthread_self();
  sessions_start(&filters->sessions, &filters->verdicts);
  if (options->max_filters == 0) {
    filters->why_off = "plugin_opt_max_filters is 0";
  } else if ((filters->why_off = position_fault(config))) {
    log_line(options->rules ? MOSQ_LOG_WARNING : MOSQ_LOG_ERR, "clients cannot have filters, because %s",
             filters->why_off);
    if (!options->rules) return false;
  }
  journal_configure(&filters->journal, config, options->state_file);
  if (!verdicts_start(&filters->verdicts, options->engine, tally) || !restore_read(filters)) return false;
  if (!filters->why_off) log_line(MOSQ_LOG_NOTICE, "each client may have %zu filter(s)", options->max_filters);
  return listen_to_broker(filters, plugin);
}

void filters_stop(struct filters *filters) {
  pending_discard(filters);
  /* The broker has just saved its sessions, so the subscriptions that have ended can leave the file. */
  if (filters->is_restored && filters->journal.path) journal_rewrite(&filters->journal, &filters->sessions);
  journal_free(&filters->journal);
  sessions_free(&filters->sessions);
  verdicts_free(&filters->verdicts);
  free(filters);
}

void filters_tick(struct filters *filters) {
  /* While filters are off, a file is needed only to end the sessions that had some. */
  if (filters->why_off && (filters->is_restored || !filters->has_found_journal)) return;
  if (!filters->is_restored) restore_finish(filters);
  filters->is_restored = true;
  pending_discard(filters);

  size_t all = filters->sessions.bucket_count, count = all < SWEPT_BUCKETS ? all : SWEPT_BUCKETS;
  if (all / SWEPT_PART > count) count = all / SWEPT_PART;
  sessions_visit(&filters->sessions, filters->next_bucket, count, end_if_over, filters);
  filters->next_bucket += count;

  journal_tick(&filters->journal, &filters->sessions);
  verdicts_tick(&filters->verdicts);
}

/* A reload can turn the broker's persistence on. */
void filters_reload(struct filters *filters, const struct config *config) {
  if (filters->why_off) return;
  journal_configure(&filters->journal, config, filters->options->state_file);
  journal_tick(&filters->journal, &filters->sessions);
}
