/* Decides whether one client gets one message.
 *
 * The broker asks once for each subscription that matches the topic. It says neither which subscription it means, nor
 * whether the message is the same as last time. Both follow from the order of its questions. Say that ann has
 * subscribed to a/b and a/#, and bob to a/b:
 *
 *   ann  a/b   Nothing is matched yet, so match the message. This is ann's first question, so it is for a/b.
 *   bob  a/b   Bob has not been asked about the matched message, so this is still that one.
 *   ann  a/b   Ann has been, so compare the message. It is the same, and her second question is for a/#.
 *   ann  a/b   Compare again. It differs, so match it, and count her questions from the first again.
 *
 * Bob's answer needs no comparison because each message on a topic goes to the same subscriptions in the same order:
 * had a new one begun, some client would have been asked again first. */
#include "state.h"

#include <string.h>

#include "packet.h"

/* The subscriptions of one session that match the topic. */
struct overlap {
  size_t count;
  /* Whether the broker asks about each of them for every message. It skips a shared subscription when it is another
   * member's turn, and one with No Local for the client's own messages. */
  bool is_regular;
  /* The topic is known to match, because the client has no other subscription. */
  bool is_sole;
};

static const struct subscription *next_match(const struct subscription *from, const struct overlap *overlap,
                                             const char *topic) {
  for (bool is_match = overlap->is_sole; from; from = from->next) {
    if (!is_match) mosquitto_topic_matches_sub(without_group(from->name), topic, &is_match);
    if (is_match) break;
  }
  return from;
}

/* It spares a client with many plain subscriptions from having them all compared with each topic. */
static bool has_filter_for(const struct session *session, const struct overlap *overlap, const char *topic) {
  bool is_match = overlap->is_sole;
  for (const struct subscription *at = session->subscriptions; at && !is_match; at = at->next)
    if (subscription_has_expression(at)) mosquitto_topic_matches_sub(without_group(at->name), topic, &is_match);
  return is_match;
}

static void measure(struct overlap *overlap, const struct session *session, const char *topic) {
  overlap->is_regular = true;
  for (const struct subscription *at = session->subscriptions; (at = next_match(at, overlap, topic)); at = at->next) {
    overlap->count++;
    if (without_group(at->name) != at->name || at->options & MQTT_SUB_OPT_NO_LOCAL) overlap->is_regular = false;
  }
}

static bool wants(const struct verdicts *verdicts, const struct subscription *subscription) {
  for (const struct filter *filter = subscription->filters; filter; filter = filter->next)
    if (!filter->expression || verdicts_want(verdicts, filter->id)) return true;
  return false;
}

static bool is_surely_matched(const struct verdicts *verdicts, const struct session *session,
                              const struct overlap *overlap, const struct mosquitto_evt_acl_check *check) {
  return verdicts->topic && overlap->is_regular && session->asked_about != verdicts->serial &&
         check->payloadlen == verdicts->message.length && strcmp(check->topic, verdicts->topic) == 0;
}

static bool passes_live(struct filters *filters, struct session *session, const struct mosquitto_evt_acl_check *check) {
  /* The broker may hold more, such as from a session that began before the plugin was installed. */
  bool knows_all = (size_t)mosquitto_client_sub_count(check->client) <= session->subscription_count;
  struct overlap overlap = {.is_sole = knows_all && session->subscription_count == 1};
  if (!has_filter_for(session, &overlap, check->topic)) return true;
  measure(&overlap, session, check->topic);

  struct verdicts *verdicts = &filters->verdicts;
  if (filters->was_retained) verdicts_forget(verdicts);
  if (!is_surely_matched(verdicts, session, &overlap, check)) verdicts_update(verdicts, check);
  filters->was_retained = false;
  if (session->asked_about != verdicts->serial) session->asked_about = verdicts->serial, session->asked = 0;
  size_t turn = session->asked++;
  if (turn >= overlap.count && !knows_all) return true;

  /* Equal messages in a row have one serial, so the turns go round. Where the turn is not known, any may want it. */
  turn %= overlap.count;
  const struct subscription *at = session->subscriptions;
  for (size_t index = 0; (at = next_match(at, &overlap, check->topic)); at = at->next, index++)
    if ((index == turn || !overlap.is_regular) && wants(verdicts, at)) return true;
  return false;
}

static bool passes_retained(struct filters *filters, const struct mosquitto_evt_acl_check *check) {
  if (filters->newest_filter_id == NO_FILTER) return true;
  verdicts_update(&filters->verdicts, check);
  filters->was_retained = true;
  return verdicts_want(&filters->verdicts, filters->newest_filter_id);
}

/* When a client reconnects, the broker checks its queue before it files the client under its id. Those messages have
 * passed the filters already. A client that is not filed has no hash, so the lookup is seldom needed. */
static bool is_filed(const struct mosquitto *client) {
  return mosquitto_client_id_hashv(client) != 0 || mosquitto_client(mosquitto_client_id(client)) == client;
}

int delivery_check(struct filters *filters, const struct mosquitto_evt_acl_check *check) {
  struct session *session = sessions_find(&filters->sessions, mosquitto_client_id(check->client));
  if (!session || session->expression_count == 0 || !is_filed(check->client)) return MOSQ_ERR_PLUGIN_IGNORE;
  if (session->in_doubt) settle_doubt(filters, session, check->client);
  bool is_retained = check->retain && packet_is_subscribe(check->client);
  bool passes = is_retained ? passes_retained(filters, check) : passes_live(filters, session, check);
  return passes ? MOSQ_ERR_PLUGIN_IGNORE : MOSQ_ERR_ACL_DENIED;
}
