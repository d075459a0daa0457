// Draws small problems, fusions and perf_configs, as rocmlir-gen flags. A seed gives the same draws
// on every machine. Every problem is one that the compiler must accept.

#pragma once

#include <random>
#include <string>
#include <vector>

namespace rocmlir {

class CaseDrawer {
public:
  CaseDrawer(uint64_t seed, uint64_t number) : random(seed << 32 | number) {}

  std::string drawProblem(const std::string &arch);
  /// For the last problem. Its fields are drawn almost freely, so it often does not apply.
  std::string drawPerfConfig();
  /// Any kind of inputs, and then milder ones, for a result that it makes too sensitive to judge.
  std::vector<std::string> drawDataKinds();

  /// Both ends count.
  int64_t between(int64_t low, int64_t high) { return low + random() % (high - low + 1); }
  bool chance(int percent) { return between(0, 99) < percent; }

private:
  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, choices.size() - 1)];
  }
  int64_t drawLength(int64_t largest);
  void add(const std::string &flag, const std::string &value = "");
  void add(const std::string &flag, int64_t value) { add(flag, std::to_string(value)); }
  void maybeAdd(int percent, std::initializer_list<const char *> switches);
  std::string drawSteps(std::initializer_list<const char *> steps, int most);
  void drawPrologues(std::initializer_list<const char *> operands);
  void drawEpilogue(const std::string &type);
  void maybeReduce(int percent);

  std::string drawLargeTile();

  void drawGemm();
  void drawLinearLayer();
  void drawGroups(int64_t rows);
  std::string drawLayout(std::string axes);
  void drawConvolution();
  void drawGemmGemm();
  void drawAttention();
  void drawCache(bool mayShare);
  void drawMasks(int64_t batch, int64_t keys);

  std::mt19937_64 random;
  std::string flags;
  bool hasTwoProducts = false;
};

} // namespace rocmlir
