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
 * had a new one begun, some client would have been asked again first. That does not hold for a subscription that the
 * broker may skip, nor after a retained message, which goes to one client alone. It also needs each message to be
 * matched at its first question, and not again halfway: ann would then seem not to have been asked about it. */
#include "state.h"

#include <string.h>

#include "packet.h"
#include "text.h"

#define LOG_TOPICS "$SYS/broker/log/"

static bool wants(const struct verdicts *verdicts, const struct subscription *subscription) {
  for (const struct filter *filter = subscription->filters; filter; filter = filter->next)
    if (!filter->expression || verdicts_want(verdicts, filter->id)) return true;
  return false;
}

static bool is_surely_matched(const struct verdicts *verdicts, const struct session *session,
                              const struct mosquitto_evt_acl_check *check) {
  return verdicts->topic && !session->overlap.may_be_skipped && session->asked_about != verdicts->serial &&
         check->payloadlen == verdicts->message.length && strcmp(check->topic, verdicts->topic) == 0;
}

static bool passes_live(struct filters *filters, struct session *session, const struct mosquitto_evt_acl_check *check) {
  /* The broker may hold more, such as from a session that began before the plugin was installed. */
  bool knows_all = (size_t)mosquitto_client_sub_count(check->client) <= session->count;
  const struct overlap *overlap = overlap_find(session, check->topic, knows_all);
  if (!overlap->has_expression) return true;

  struct verdicts *verdicts = &filters->verdicts;
  if (filters->was_retained) verdicts_forget(verdicts);
  if (!is_surely_matched(verdicts, session, check)) verdicts_update(verdicts, check);
  filters->was_retained = false;
  if (session->asked_about != verdicts->serial) session->asked_about = verdicts->serial, session->asked = 0;
  size_t turn = session->asked++;
  if (turn >= overlap->count && !knows_all) return true;

  /* Equal messages in a row have one serial, so the turns go round. */
  if (!overlap->may_be_skipped) return wants(verdicts, overlap->list[turn % overlap->count]);
  /* The question may be for any of them, and a message too many is better than one too few. */
  for (size_t index = 0; index < overlap->count; index++)
    if (wants(verdicts, overlap->list[index])) return true;
  return false;
}

static bool passes_retained(struct filters *filters, const struct mosquitto_evt_acl_check *check) {
  if (filters->newest_filter_id == NO_FILTER) return true;
  verdicts_update(&filters->verdicts, check);
  filters->was_retained = true;
  return verdicts_want(&filters->verdicts, filters->newest_filter_id);
}

/* With `log_dest topic`, the broker may publish a line in the middle of another delivery, as when a queue is full. */
static bool passes_logged(struct filters *filters, struct session *session,
                          const struct mosquitto_evt_acl_check *check) {
  const struct overlap *overlap = overlap_find(session, check->topic, false);
  if (!overlap->has_expression) return true;
  struct answer answer = verdicts_match_aside(&filters->verdicts, check);
  for (size_t index = 0; index < overlap->count; index++)
    for (const struct filter *filter = overlap->list[index]->filters; filter; filter = filter->next)
      if (!filter->expression || answer_wants(&answer, filter->id)) return true;
  return false;
}

static bool passes(struct filters *filters, struct session *session, const struct mosquitto_evt_acl_check *check) {
  if (check->retain && packet_is_subscribe(check->client)) return passes_retained(filters, check);
  if (*check->topic == '$' && text_starts_with(check->topic, LOG_TOPICS)) return passes_logged(filters, session, check);
  return passes_live(filters, session, check);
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
  return passes(filters, session, check) ? MOSQ_ERR_PLUGIN_IGNORE : MOSQ_ERR_ACL_DENIED;
}
