/*
 * A small broker with connections, tenants, a swap of all rules and a restart. It has no table and no lock of its own:
 *
 * - A connection is the owner of its subscriptions, so a match gives the connections to deliver to.
 * - A tenant is a scope, so its subscriptions never see another tenant's messages.
 * - A tenant's rules have names, and are swapped in one set of changes while two threads publish.
 * - Visitors come and go meanwhile. Each takes the id of the one before, and still gets only its own tenant's orders.
 */

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xsieve.h>

enum { ORDERS = 2000, SWAPS = 200, ANY_ID = 0, VISITOR_ID = 1000000 };

/* Its address is its owner. A match may still give that just after it has closed, so it outlives the publishers. */
struct connection {
  const char *user, *tenant, *filter;
  atomic_int received;
};

static struct connection visitors[SWAPS];

static xsieve_engine *engine;
static atomic_int well_ruled, misdelivered;

static void check(bool has_worked) {
  if (has_worked) return;
  fprintf(stderr, "%s\n", xsieve_last_error());
  exit(1);
}

static void open_connection(struct connection *connection, uint32_t id) {
  xsieve_entry entry = {.xpath = connection->filter, .owner = (uintptr_t)connection, .scope = connection->tenant};
  entry.id = id;
  check(xsieve_subscribe(engine, &entry, NULL) == XSIEVE_OK);
}

static void close_connection(struct connection *connection) {
  check(xsieve_remove_owner(engine, (uintptr_t)connection, NULL) == XSIEVE_OK);
}

/* All rules have the owner 1, which is no address. Whatever the limit, each order is either small or large. */
static const uint64_t OPERATOR = 1;

static void swap_rules(int limit) {
  char small[64], large[64];
  snprintf(small, sizeof small, "/order/total < %d", limit);
  snprintf(large, sizeof large, "/order/total >= %d", limit);
  xsieve_changes *changes = xsieve_changes_new(engine);
  check(xsieve_changes_remove_owner(changes, OPERATOR) == XSIEVE_OK);
  for (int tenant = 0; tenant < 2; tenant++) {
    xsieve_entry entry = {.xpath = small, .name = "small", .owner = OPERATOR, .scope = tenant ? "init" : "acme"};
    check(xsieve_changes_add(changes, &entry, NULL) == XSIEVE_OK);
    entry.xpath = large, entry.name = "large";
    check(xsieve_changes_add(changes, &entry, NULL) == XSIEVE_OK);
  }
  check(xsieve_changes_commit(changes) == XSIEVE_OK);
  xsieve_changes_free(changes);
}

static void *publish(void *tenant) {
  xsieve_matcher *matcher = xsieve_matcher_new(engine);
  check(xsieve_matcher_set_scope(matcher, tenant) == XSIEVE_OK);
  for (int total = 0; total < ORDERS; total++) {
    char order[64];
    const int length = snprintf(order, sizeof order, "{\"order\": {\"total\": %d}}", total);
    const uint32_t *ids;
    const uint64_t *owners;
    const char *const *names;
    size_t count;
    const xsieve_status status = xsieve_match(matcher, order, (size_t)length, &ids, &count);
    /* A subscription that is too costly stays undecided, and holds up no other. */
    check(status == XSIEVE_OK || status == XSIEVE_UNDECIDED);
    check(xsieve_owners(matcher, &owners, &count) == XSIEVE_OK);
    for (size_t at = 0; at < count; at++) {
      if (owners[at] == OPERATOR) continue;
      struct connection *connection = (struct connection *)(uintptr_t)owners[at];
      connection->received++;
      misdelivered += strcmp(connection->tenant, tenant) != 0;
    }
    check(xsieve_names(matcher, &names, &count) == XSIEVE_OK);
    well_ruled += count == 1;
  }
  xsieve_matcher_free(matcher);
  return NULL;
}

/* The connections have closed by now, so only the rules are saved. */
static void restart(void) {
  check(xsieve_engine_save(engine, "broker.xsieve") == XSIEVE_OK);
  xsieve_engine_free(engine);
  check((engine = xsieve_engine_load("broker.xsieve")) != NULL);
  remove("broker.xsieve");

  xsieve_matcher *matcher = xsieve_matcher_new(engine);
  const char order[] = "<order><total>0</total><total>99999</total></order>", *const *names;
  const uint32_t *ids;
  size_t count;
  check(xsieve_matcher_set_scope(matcher, "acme") == XSIEVE_OK);
  check(xsieve_match(matcher, order, sizeof order - 1, &ids, &count) == XSIEVE_OK);
  check(xsieve_names(matcher, &names, &count) == XSIEVE_OK);
  printf("after the restart, acme has the rules:");
  for (size_t at = 0; at < count; at++) printf(" %s", names[at]);
  printf("\n");
  xsieve_matcher_free(matcher);
}

int main(void) {
  engine = xsieve_engine_new();
  struct connection connections[] = {
      {"ann", "acme", "/order/total >= 1000", 0},
      {"bob", "acme", "/order", 0},
      {"cy", "init", "/order", 0},
  };
  for (int at = 0; at < 3; at++) open_connection(&connections[at], ANY_ID);
  close_connection(&connections[1]);
  swap_rules(0);

  pthread_t publishers[2];
  for (int at = 0; at < 2; at++)
    if (pthread_create(&publishers[at], NULL, publish, at ? "init" : "acme")) return 1;
  for (int swap = 0; swap < SWAPS; swap++) {
    struct connection *visitor = &visitors[swap];
    visitor->tenant = swap % 2 ? "init" : "acme", visitor->filter = "/order";
    open_connection(visitor, VISITOR_ID);
    swap_rules(10 * swap);
    close_connection(visitor);
  }
  for (int at = 0; at < 2; at++) pthread_join(publishers[at], NULL);

  for (int at = 0; at < 3; at++) {
    close_connection(&connections[at]);
    printf("%s of %s got %d orders\n", connections[at].user, connections[at].tenant, connections[at].received);
  }
  printf("%d of %d orders met exactly one rule, over %d swaps\n", well_ruled, 2 * ORDERS, SWAPS);
  printf("%d visitors came and went, and %d orders went astray\n", SWAPS, misdelivered);
  restart();
  xsieve_engine_free(engine);
}
