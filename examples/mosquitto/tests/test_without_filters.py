"""Tests a plugin that is built with the headers of Mosquitto 2.0, and so has no filters."""

from harness import HOT, BrokerTest
from loopback import Message


class WithoutFiltersTest(BrokerTest):
    def test_it_needs_rules(self):
        self.assert_does_not_start("", "name the rules file with plugin_opt_rules; clients' filters need Mosquitto 2.1")

    def test_a_filter_in_a_topic_gets_nothing_and_the_rules_apply(self):
        self.rules.write_text("hot\t/temperature > 40\n")
        self.serve(f"plugin_opt_rules {self.rules}\n")
        self.assertIn("clients' filters need Mosquitto 2.1", self.broker.log())
        client = self.broker.connect()
        client.subscribe("$filter=/temperature < 0/$/#", "hot")
        self.sender.publish(Message("in", HOT))
        self.sender.receive()
        self.assertEqual(client.receive(), [Message("hot", HOT)])
