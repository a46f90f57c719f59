/* Follows SUBSCRIBE and UNSUBSCRIBE, each of which takes two steps.
 *
 * First the broker checks access. Only there can a plugin refuse one topic of a SUBSCRIBE without ending the
 * connection, so the filter is compiled there, and waits as `pending`. If the access lists agree, the broker then sends
 * an event, and the change is made. */
#include "state.h"

#include <stdlib.h>
#include <string.h>

#include "packet.h"
#include "text.h"

/* An UNSUBSCRIBE that must leave the broker's subscription alone is turned to this topic, which has no messages. */
#define PLACEHOLDER "$SYS/xsieve/unsubscribed"

void pending_discard(struct filters *filters) {
  verdicts_remove(&filters->verdicts, filters->pending.filter_id);
  request_free(&filters->pending.request);
  filters->pending = (struct pending){0};
}

/* A SUBACK from Mosquitto has no room for a reason. A message to one client skips the lists of what it may read, so
 * the report must hold nothing but the client's own text and what is wrong with it. */
static void tell_client(const struct session *session, const char *report) {
  for (size_t index = 0; session && index < session->count; index++) {
    const char *topic = without_group(session->subscriptions[index]->name);
    if (!is_errors_topic(topic) || mosquitto_pub_topic_check(topic)) continue;
    char *payload = mosquitto_strdup(report);
    if (payload && mosquitto_broker_publish(session->client, topic, (int)strlen(payload), payload, 0, false, NULL))
      mosquitto_free(payload);
    return;
  }
}

static void report_refusal(struct filters *filters, const struct mosquitto *client, const char *topic,
                           const char *fault) {
  char *report = text_format("%s: %s", topic, fault);
  filters->tally->refused++;
  tell_client(sessions_find(&filters->sessions, mosquitto_client_id(client)), report);
  log_line(MOSQ_LOG_NOTICE, "refused a subscription of client %s to %s", mosquitto_client_id(client), report);
  free(report);
}

/* Takes the expression out of the broker's own copy of the topic filter, so that the access lists, which come next,
 * judge the topic that the client will really get. The event's later chance to change it would bypass them. */
static void strip_expression(const struct mosquitto_evt_acl_check *check, const struct request *request) {
  if (request->is_in_topic) strcpy((char *)check->topic, request->topic);
}

static const char *read_pending(struct filters *filters, const struct mosquitto_evt_acl_check *check) {
  pending_discard(filters);
  filters->pending.session = sessions_find_or_add(&filters->sessions, mosquitto_client_id(check->client));
  return request_read(&filters->pending.request, check->client, check->topic);
}

/* The broker has checked only what the client sent. A mount point or a group's hash may have spoilt the name since,
 * and a group's name with a wildcard is refused only after the plugin has been told that it is granted. */
static bool has_valid_name(const struct request *request) {
  char *name = subscription_name(request);
  bool is_valid = mosquitto_sub_topic_check(name) == MOSQ_ERR_SUCCESS;
  free(name);
  return is_valid;
}

static const char *compile_pending(struct filters *filters) {
  struct pending *pending = &filters->pending;
  const struct request *request = &pending->request;
  struct session *session = pending->session;
  struct subscription *subscription;
  const struct filter *replaced = session_find_filter(session, request, &subscription);
  if (replaced && is_shared(request->topic) && !text_equals(replaced->expression, request->expression))
    return "unsubscribe before changing the filter of a shared subscription";
  if (!request->expression) return NULL;
  if (!has_valid_name(request)) return "the topic is too long, or has a wildcard in the wrong place";
  if (!(replaced && replaced->expression) && session->expression_count >= filters->options->max_filters)
    return "the client has as many filters as plugin_opt_max_filters allows";
  if (filters->journal.path && !filters->journal.file) return "the broker cannot save filters at the moment";
  return verdicts_add(&filters->verdicts, request->expression, without_group(request->topic), session->client,
                      session->owner, &pending->filter_id);
}

void settle_doubt(struct filters *filters, struct session *session, const struct mosquitto *client) {
  struct subscription *doubted = session->in_doubt;
  /* This comes first, because a failed write is logged, and the log may be delivered to this very client. */
  session->in_doubt = NULL;
  if (doubted && mosquitto_client_sub_count(client) < session->count_before_doubt)
    journal_end_subscription(&filters->journal, &filters->sessions, session, doubted);
}

/* When a plugin kicks a client, the broker checks each of its subscriptions again, and removes those that are now
 * denied without an event. Only the client's count of subscriptions shows it. */
static void note_recheck(struct filters *filters, const struct mosquitto_evt_acl_check *check) {
  struct session *session = sessions_find(&filters->sessions, mosquitto_client_id(check->client));
  if (!session) return;
  settle_doubt(filters, session, check->client);
  session->in_doubt = session_find(session, check->topic);
  session->count_before_doubt = mosquitto_client_sub_count(check->client);
}

int subscribe_check(struct filters *filters, const struct mosquitto_evt_acl_check *check) {
  if (!packet_is_subscribe(check->client)) {
    pending_discard(filters);
    note_recheck(filters, check);
    return MOSQ_ERR_PLUGIN_IGNORE;
  }
  const char *fault = read_pending(filters, check);
  if (!fault) fault = compile_pending(filters);
  if (fault) {
    report_refusal(filters, check->client, check->topic, fault);
    pending_discard(filters);
    return MOSQ_ERR_ACL_DENIED;
  }
  strip_expression(check, &filters->pending.request);
  return MOSQ_ERR_PLUGIN_IGNORE;
}

int unsubscribe_check(struct filters *filters, const struct mosquitto_evt_acl_check *check) {
  /* No subscription has a malformed name, as the broker will find. */
  if (read_pending(filters, check)) pending_discard(filters);
  else strip_expression(check, &filters->pending.request);
  return MOSQ_ERR_PLUGIN_IGNORE;
}

static bool is_pending(const struct filters *filters, const struct mosquitto *client, const char *topic) {
  const struct pending *pending = &filters->pending;
  return pending->session && text_equals(pending->session->client, mosquitto_client_id(client)) &&
         text_equals(pending->request.topic, topic);
}

/* The broker frees the old name. */
static bool rename_subscription(struct mosquitto_subscription *subscription, const char *name) {
  if (text_equals(subscription->topic_filter, name)) return true;
  char *copy = mosquitto_strdup(name);
  if (copy) subscription->topic_filter = copy;
  return copy;
}

/* Returns why the pending filter could not be attached, or NULL. */
static const char *attach_pending(struct filters *filters, struct mosquitto_subscription *granted, char *name) {
  struct pending *pending = &filters->pending;
  struct request *request = &pending->request;
  struct session *session = pending->session;
  struct subscription *subscription;
  struct filter *replaced = session_find_filter(session, request, &subscription);
  if (!subscription) subscription = session_find(session, name);

  /* The journal comes first, so that the broker can never save a subscription whose filter is not saved. */
  struct filter filter = {subscription ? subscription->filters : NULL, request->expression, pending->filter_id,
                          request->is_in_topic};
  struct subscription changed = {&filter, request->topic, name, granted->identifier, granted->options, 0};
  if (!journal_write(&filters->journal, session->client, &changed, replaced) && request->expression)
    return "the broker cannot save the filter";
  if (!rename_subscription(granted, name)) return "the broker is out of memory";

  /* To the client this is a new subscription. The broker sends the retained messages only if it is new there too. */
  if (subscription && !replaced && MQTT_SUB_OPT_GET_RETAIN_HANDLING(granted->options) == MQTT_SUB_OPT_SEND_RETAIN_NEW)
    mosquitto_subscription_delete(session->client, name);

  if (!subscription) {
    subscription = session_find_or_add(session, request->topic, name);
    subscription->began = journal_now();
  }
  subscription->identifier = granted->identifier, subscription->options = granted->options;
  if (replaced) session_remove_filter(&filters->sessions, session, subscription, replaced);
  session_add_filter(session, subscription, filter);
  filters->newest_filter_id = pending->filter_id;
  pending->filter_id = NO_FILTER;
  return NULL;
}

/* For a subscription that subscribe_check() has not read. Returns why it cannot be granted, or NULL. */
static const char *fault_of_unchecked(const struct filters *filters, const struct mosquitto *client,
                                      const char *topic) {
  struct request request;
  bool has_filter = request_read(&request, client, topic) || request.expression;
  request_free(&request);
  if (has_filter && filters->why_off) return filters->why_off;
  if (packet_is_subscribe(client)) return has_filter ? "the broker checks no access on this connection" : NULL;
  if (filters->options->max_filters == 0) return NULL;
  /* The layout is unknown, so the subscription is not mirrored. Filters from before a restart would withhold its
   * messages. */
  const struct session *session = sessions_find(&filters->sessions, mosquitto_client_id(client));
  if (!has_filter && !packet_has_properties(client) && !(session && session->expression_count > 0)) return NULL;
  return "the plugin cannot read a SUBSCRIBE in this version of Mosquitto; update it, or set plugin_opt_max_filters 0";
}

/* A failure here ends the connection, which is better than a subscription without its filter. */
int on_subscribe(int event, void *event_data, void *user_data) {
  (void)event;
  struct mosquitto_evt_subscribe *subscribe = event_data;
  struct filters *filters = user_data;
  const char *topic = subscribe->data.topic_filter, *fault;
  filters->newest_filter_id = NO_FILTER;
  if (is_pending(filters, subscribe->client, topic)) {
    char *name = subscription_name(&filters->pending.request);
    fault = attach_pending(filters, &subscribe->data, name);
    free(name);
  } else {
    fault = fault_of_unchecked(filters, subscribe->client, topic);
  }
  pending_discard(filters);
  verdicts_forget(&filters->verdicts);
  if (fault) report_refusal(filters, subscribe->client, topic, fault);
  return fault ? MOSQ_ERR_UNKNOWN : MOSQ_ERR_SUCCESS;
}

/* Takes the pending request's filter off its subscription, and tells the broker what to remove. */
static bool detach_pending(struct filters *filters, struct mosquitto_subscription *ending) {
  struct session *session = filters->pending.session;
  const struct request *request = &filters->pending.request;
  struct subscription *subscription;
  struct filter *filter = session_find_filter(session, request, &subscription);
  if (!filter) {
    /* The broker's subscription of that topic, if it has one, stands for other names. */
    bool is_other = request->is_in_topic || session_find(session, request->topic);
    return !is_other || rename_subscription(ending, PLACEHOLDER);
  }
  if (!subscription->filters->next) {
    if (!rename_subscription(ending, subscription->name)) return false;
    journal_end_subscription(&filters->journal, &filters->sessions, session, subscription);
    return true;
  }
  /* The other filters still need the subscription. The broker removes one that is made for it, and reports success. */
  if (!rename_subscription(ending, PLACEHOLDER)) return false;
  struct mosquitto_subscription placeholder = {.clientid = session->client, .topic_filter = PLACEHOLDER};
  mosquitto_subscription_add(&placeholder);
  session_remove_filter(&filters->sessions, session, subscription, filter);
  journal_write(&filters->journal, session->client, subscription, NULL);
  return true;
}

int on_unsubscribe(int event, void *event_data, void *user_data) {
  (void)event;
  struct mosquitto_evt_unsubscribe *unsubscribe = event_data;
  struct filters *filters = user_data;
  bool is_done = !is_pending(filters, unsubscribe->client, unsubscribe->data.topic_filter) ||
                 detach_pending(filters, &unsubscribe->data);
  pending_discard(filters);
  verdicts_forget(&filters->verdicts);
  return is_done ? MOSQ_ERR_SUCCESS : MOSQ_ERR_NOMEM;
}
