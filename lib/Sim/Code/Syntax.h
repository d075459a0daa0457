// One line of LLVM's disassembly, split into its parts. Text is the only form in which LLVM
// publishes what each operand and modifier of an AMDGPU instruction means.

#pragma once

#include "Instruction.h"

#include <optional>
#include <string_view>

namespace rocmlir::sim {

/// How an instruction reads an operand; it decides the bits of a constant.
enum class Type : uint8_t { None, Mask, B16, B32, B64, I64, F16, BF16, F32, F64 };

inline bool isWide(Type type) {
  return type == Type::B64 || type == Type::I64 || type == Type::F64;
}

class Syntax {
public:
  explicit Syntax(std::string_view line);

  /// Without _e32, _e64, _sdwa or _dpp.
  std::string_view name;
  bool isSdwa = false, isDpp = false;

  size_t size() const { return operands.size(); }
  /// `off`, and an operand past the last, are the constant 0.
  Operand operand(size_t position, Type type = Type::B32) const;
  bool has(std::string_view modifier) const { return text(modifier).has_value(); }
  /// What follows the colon or stands in the brackets.
  std::optional<std::string_view> text(std::string_view modifier) const;
  int64_t number(std::string_view modifier, int64_t otherwise = 0) const;
  /// A list such as op_sel:[0,1,1], with the first entry in the lowest `width` bits.
  unsigned list(std::string_view modifier, unsigned otherwise = 0, unsigned width = 1) const;

private:
  struct Parsed {
    Operand operand;
    std::optional<double> real;
    bool isLiteral = false;
  };
  static std::optional<Parsed> parseOperand(std::string_view token);

  std::vector<Parsed> operands;
  std::vector<std::pair<std::string_view, std::string_view>> modifiers;
};

/// Removes `prefix` or `suffix` from `text` if it is there.
bool consume(std::string_view &text, std::string_view prefix);
bool consumeBack(std::string_view &text, std::string_view suffix);
/// Removes a leading decimal or hexadecimal integer; 0 if there is none.
int64_t consumeNumber(std::string_view &text);

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != text.npos;
}

/// The row of a table that has this name, or null.
template <typename Table>
auto findRow(const Table &table, std::string_view name) -> decltype(&*std::begin(table)) {
  for (const auto &row : table)
    if (row.name == name)
      return &row;
  return nullptr;
}

} // namespace rocmlir::sim
