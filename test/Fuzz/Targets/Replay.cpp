// Stands in for libFuzzer: runs a target once on each file, and says which were accepted.

#include "Fuzz.h"
#include "rocmlir/Support/Files.h"

#include <iostream>

using namespace rocmlir;

int main(int argc, char **argv) {
  for (int i = 1; i < argc; ++i) {
    Result<std::string> input = readFile(argv[i]);
    if (!input) {
      std::cerr << input.message() << '\n';
      return 1;
    }
    std::cout << argv[i] << ": " << std::flush;
    std::cout << (fuzz::tryInput(*input) ? "accepted\n" : "refused\n");
  }
}
