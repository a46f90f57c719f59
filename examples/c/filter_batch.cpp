// As filter.c, but reads all of its input first, and matches it on every core.
#include <iostream>
#include <string>
#include <vector>

#include <xsieve.hpp>

int main(int argc, char **argv) try {
  xsieve::Engine engine;
  for (int index = 1; index < argc; index++) engine.add(static_cast<uint32_t>(index), argv[index]);

  std::vector<std::string> messages;
  for (std::string line; std::getline(std::cin, line);) messages.push_back(line);

  int exit_status = 0;
  const xsieve::Batch batch = engine.match_batch(messages);
  for (size_t number = 1; number <= batch.size(); number++) {
    try {
      const auto [ids, undecided] = batch[number - 1];
      for (uint32_t id : ids) std::cout << number << " matches " << argv[id] << '\n';
      for (uint32_t id : undecided) std::cout << number << " may match " << argv[id] << '\n';
      if (!undecided.empty()) exit_status = 1;
    } catch (const xsieve::Error &error) {
      std::cerr << "message " << number << ": " << error.what() << '\n';
      exit_status = 1;
    }
  }
  return exit_status;
} catch (const xsieve::Error &error) {
  std::cerr << error.what() << '\n';
  return 2;
}
