// The ordinary build's stand-in for libFuzzer: prints what the target makes of each given input.

#include "test/fuzz/Input.h"

#include <fstream>
#include <iostream>
#include <span>
#include <sstream>

int main(int argc, char **argv) {
  using namespace ingot::fuzz;
  for (const char *path : std::span(argv, argc).subspan(1)) {
    std::ifstream file(path);
    require(file.is_open(), "the input exists");
    std::stringstream input;
    input << file.rdbuf();
    std::string refusal = read(split(input.str()));
    std::cout << path << (refusal.empty() ? ": read" : ": refused: ") << refusal << '\n';
  }
}
