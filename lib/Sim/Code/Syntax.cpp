#include "Syntax.h"

#include "lib/Sim/Ops/Formats.h"

#include <algorithm>
#include <charconv>

namespace rocmlir::sim {
namespace {

struct NamedOperand {
  std::string_view name;
  Registers registers;
  uint64_t value = 0;
};
constexpr NamedOperand namedOperands[] = {
    {"vcc", {reg::vcc, 2}},
    {"vcc_lo", {reg::vcc, 1}},
    {"vcc_hi", {reg::vcc + 1, 1}},
    {"exec", {reg::exec, 2}},
    {"exec_lo", {reg::exec, 1}},
    {"exec_hi", {reg::exec + 1, 1}},
    {"m0", {reg::m0, 1}},
    {"src_scc", {reg::scc, 1}},
    {"flat_scratch", {reg::flatScratch, 2}},
    {"flat_scratch_lo", {reg::flatScratch, 1}},
    {"flat_scratch_hi", {reg::flatScratch + 1, 1}},
    {"src_shared_base", {}, uint64_t(sharedAperture) << 32},
    {"src_private_base", {}, uint64_t(privateAperture) << 32},
    {"off", {}},
};

/// For a token that is no operand of ours. Read as a modifier, it would shift the operands after
/// it.
bool isForeignRegister(std::string_view token) {
  constexpr std::string_view names[] = {"ttmp", "xnack_mask", "src_", "null", "tba", "tma"};
  token.remove_prefix(std::min(token.find_first_not_of("-|"), token.size()));
  consume(token, "neg(") || consume(token, "sext(");
  return std::ranges::any_of(names, [&](std::string_view name) { return token.starts_with(name); });
}

bool startsWithDigit(std::string_view text) {
  return !text.empty() && text[0] >= '0' && text[0] <= '9';
}

/// Removes the next token, which ends at a space or comma outside all brackets.
std::string_view consumeToken(std::string_view &line) {
  line.remove_prefix(std::min(line.find_first_not_of(" \t,"), line.size()));
  size_t end = 0;
  for (int depth = 0; end < line.size() && (depth || (line[end] != ' ' && line[end] != ',')); ++end)
    depth += (line[end] == '(' || line[end] == '[') - (line[end] == ')' || line[end] == ']');
  std::string_view token = line.substr(0, end);
  line.remove_prefix(end);
  return token;
}

} // namespace

bool consume(std::string_view &text, std::string_view prefix) {
  bool found = text.starts_with(prefix);
  text.remove_prefix(found ? prefix.size() : 0);
  return found;
}

bool consumeBack(std::string_view &text, std::string_view suffix) {
  bool found = text.ends_with(suffix);
  text.remove_suffix(found ? suffix.size() : 0);
  return found;
}

int64_t consumeNumber(std::string_view &text) {
  bool negative = consume(text, "-");
  int base = consume(text, "0x") ? 16 : 10;
  uint64_t value = 0;
  const char *end = std::from_chars(text.data(), text.data() + text.size(), value, base).ptr;
  text.remove_prefix(end - text.data());
  return negative ? -value : value;
}

std::optional<Syntax::Parsed> Syntax::parseOperand(std::string_view token) {
  Parsed parsed;
  Operand &operand = parsed.operand;
  auto unwrap = [&](std::string_view open, std::string_view close) {
    return consume(token, open) && consumeBack(token, close);
  };
  operand.negate =
      unwrap("neg(", ")") || (!startsWithDigit(token.substr(1)) && consume(token, "-"));
  operand.absolute = unwrap("|", "|");
  operand.signExtend = unwrap("sext(", ")");
  unwrap("lit(", ")");

  if (const NamedOperand *named = findRow(namedOperands, token)) {
    static_cast<Registers &>(operand) = named->registers;
    operand.value = named->value;
    return parsed;
  }
  if (startsWithDigit(token.substr(token.starts_with('-')))) {
    parsed.isLiteral = token.starts_with("0x");
    if (contains(token, "."))
      std::from_chars(token.data(), token.data() + token.size(), parsed.real.emplace());
    else
      operand.value = consumeNumber(token);
    return parsed;
  }
  unsigned base = consume(token, "v")   ? reg::firstVector
                  : consume(token, "a") ? reg::firstAccumulator
                  : consume(token, "s") ? 0
                                        : reg::count;
  consume(token, "[");
  if (base == reg::count || !startsWithDigit(token))
    return std::nullopt;
  int64_t first = consumeNumber(token);
  operand.first = base + first;
  operand.count = consume(token, ":") ? consumeNumber(token) - first + 1 : 1;
  return parsed;
}

Syntax::Syntax(std::string_view line) : name(consumeToken(line)) {
  consumeBack(name, "_e32") || consumeBack(name, "_e64");
  isSdwa = consumeBack(name, "_sdwa");
  isDpp = consumeBack(name, "_dpp");
  for (std::string_view token; !(token = consumeToken(line)).empty();) {
    if (std::optional<Parsed> parsed = parseOperand(token)) {
      operands.push_back(*parsed);
      continue;
    }
    // Nothing binds an instruction with no name, so it is refused if it runs.
    if (isForeignRegister(token))
      name = {};
    size_t split = std::min(token.find_first_of(":("), token.size());
    modifiers.emplace_back(token.substr(0, split), token.substr(std::min(split + 1, token.size())));
  }
}

Operand Syntax::operand(size_t position, Type type) const {
  if (position >= operands.size())
    return {};
  auto [operand, real, isLiteral] = operands[position];
  if (real) {
    // The one inline constant that is printed rounded is 1 / (2 pi).
    bool isInverseTurn = *real > 0.15 && *real < 0.16;
    uint32_t single = bitsOf(float(*real));
    operand.value = isWide(type)         ? (isInverseTurn ? 0x3fc45f306dc9c882 : bitsOf(*real))
                    : type == Type::F16  ? bitsOf(Half(*real))
                    : type == Type::BF16 ? single >> 16
                                         : single;
  } else if (isLiteral && type == Type::F64 && operand.value >> 32 == 0) {
    operand.value <<= 32;
  } else if (isLiteral && type == Type::I64) {
    operand.value = int64_t(int32_t(operand.value));
  } else if (!isWide(type) && type != Type::Mask) {
    operand.value = uint32_t(operand.value);
  }
  return operand;
}

std::optional<std::string_view> Syntax::text(std::string_view modifier) const {
  for (auto [key, value] : modifiers)
    if (key == modifier)
      return value;
  return std::nullopt;
}

int64_t Syntax::number(std::string_view modifier, int64_t otherwise) const {
  std::optional<std::string_view> value = text(modifier);
  return value ? consumeNumber(*value) : otherwise;
}

unsigned Syntax::list(std::string_view modifier, unsigned otherwise, unsigned width) const {
  std::optional<std::string_view> value = text(modifier);
  if (!value)
    return otherwise;
  unsigned packed = 0;
  for (unsigned shift = 0; consume(*value, "[") || consume(*value, ","); shift += width)
    packed |= consumeNumber(*value) << shift;
  return packed;
}

void Instruction::listRegisters() {
  auto add = [](Registers *list, uint8_t &count, Registers registers) {
    if (registers.count && std::find(list, list + count, registers) == list + count)
      list[count++] = registers;
  };
  readCount = writeCount = 0;
  for (Registers registers : src)
    add(readList, readCount, registers);
  for (Registers registers : implicitReads)
    add(readList, readCount, registers);
  for (Registers registers :
       std::initializer_list<Registers>{dst, flagOut, implicitWrites[0], implicitWrites[1]})
    add(writeList, writeCount, registers);
}

std::string registerName(unsigned number) {
  for (const NamedOperand &named : namedOperands)
    if (named.registers == Registers{uint16_t(number), 1})
      return std::string(named.name);
  if (number >= reg::firstAccumulator)
    return "a" + std::to_string(number - reg::firstAccumulator);
  if (number >= reg::firstVector)
    return "v" + std::to_string(number - reg::firstVector);
  return "s" + std::to_string(number);
}

} // namespace rocmlir::sim
