#include "request.h"

#include <stdlib.h>
#include <string.h>

#include "packet.h"
#include "text.h"

#define PROPERTY "filter"
#define START "$filter="
#define END "/$/"

static const char FORM[] = "write a filtered subscription as " START "EXPRESSION" END "TOPIC";

/* In the middle of a level and without an end, as in `query?$filter=x`, it is part of an ordinary topic. */
static const char *find_start(const char *topic) {
  const char *start = strstr(topic, START);
  return start && (start == topic || start[-1] == '/' || strstr(start, END)) ? start : NULL;
}

bool is_errors_topic(const char *topic) {
  size_t length = strlen(topic);
  return length >= strlen(ERRORS_TOPIC) && text_equals(topic + length - strlen(ERRORS_TOPIC), ERRORS_TOPIC);
}

static const char *read_topic(struct request *request, const char *topic, const char *start) {
  const char *expression = start + strlen(START), *end = strstr(expression, END);
  if (!end || !end[strlen(END)]) return FORM;
  request->topic = text_format("%.*s%s", (int)(start - topic), topic, end + strlen(END));
  request->expression = allocated(strndup(expression, (size_t)(end - expression)));
  if (find_start(request->topic)) return "a subscription takes one filter; join the conditions with `and`";
  if (mosquitto_sub_topic_check(request->topic)) return FORM;
  return percent_decode(request->expression) ? NULL : "in a topic, write % as %25, + as %2B and # as %23";
}

const char *request_read(struct request *request, const struct mosquitto *client, const char *topic) {
  const char *start = find_start(topic);
  *request = (struct request){.is_in_topic = start};
  /* The property holds for every topic of its SUBSCRIBE, which may also ask for the errors. */
  size_t count = is_errors_topic(topic) ? 0 : packet_subscribe_property(client, PROPERTY, &request->expression);
  if (count + request->is_in_topic > 1) return "a subscription takes one filter, in its topic or in one user property";
  if (start) return read_topic(request, topic, start);
  request->topic = text_copy(topic);
  return NULL;
}

void request_free(struct request *request) {
  free(request->topic), free(request->expression);
  *request = (struct request){0};
}
