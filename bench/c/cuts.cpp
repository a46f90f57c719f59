// Usage: cuts SUBSCRIPTIONS MESSAGES whole|records|until PATH. The twin of bench/harness/src/cuts.rs.

#include <algorithm>
#include <chrono>
#include <fstream>
#include <iostream>

#include <xsieve.hpp>

int main(int count, char **arguments) {
  if (count != 5) return 2;
  const std::string way = arguments[3], path = arguments[4];
  std::ifstream subscriptions(arguments[1]), file(arguments[2]);
  xsieve::Engine engine;
  std::string line, document;
  for (uint32_t id = 1; std::getline(subscriptions, line); id++) {
    const size_t equals = line.find('=');
    if (line.rfind("xmlns:", 0) != 0) engine.add(id, line);
    else engine.bind_prefix(line.substr(6, equals - 6), line.substr(equals + 2, line.size() - equals - 3));
  }
  std::vector<std::string> messages;
  while (std::getline(file, line, '\0')) document += messages.emplace_back(line) + '\n';

  xsieve::Matcher matcher = engine.matcher();
  xsieve::Until until = engine.until(path);
  std::chrono::duration<double> best = std::chrono::hours(1);
  size_t ids = 0;
  for (int pass = 0; pass < 16; pass++) {
    const auto start = std::chrono::steady_clock::now();
    ids = 0;
    if (way == "whole") {
      for (const auto &message : messages) ids += matcher.match(message).ids.size();
    } else if (way == "until") {
      for (const auto &message : messages) ids += matcher.match(until.cut(message)).ids.size();
    } else {
      xsieve::Records records = engine.records(path);
      records.feed("<all>");
      for (size_t at = 0; at < document.size(); at += 64 << 10) {
        records.feed(std::string_view(document).substr(at, 64 << 10));
        while (auto matches = records.next(matcher)) ids += matches->ids.size();
      }
    }
    best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
  }
  std::cout << '[' << best.count() / double(messages.size()) << ',' << ids << "]\n";
}
