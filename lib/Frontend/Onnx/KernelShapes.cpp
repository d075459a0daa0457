#include "KernelShapes.h"

#include "Digits.h"

#include <algorithm>

using namespace rocmlir;
using namespace rocmlir::model;

KernelShapes::KernelShapes(Symbols &symbols, const Values &values, const Values &buffers,
                           const Packing *packing, bool mayMerge)
    : symbols(symbols), packing(packing) {
  auto isPackedBuffer = [&](Value buffer) { return packing && packing->packed.contains(buffer); };
  hasPacked = std::ranges::any_of(buffers, isPackedBuffer);
  if (symbols.empty() || !mayMerge || std::ranges::count(values, Op::Recast, &Node::op))
    return;
  Integers digits = listDigits(symbols, buffers.back()->digits);
  if (digits.size() < 2 || symbols.isFixed(digits[0]) || symbols.isFixed(digits[1]) ||
      digits[0] == digits[1] || !std::ranges::all_of(values, [&](Value value) {
        return staysTogether(value, digits[0], digits[1]);
      }))
    return;
  if (!hasPacked)
    merged = {digits[0], digits[1], symbols.join(digits[0] * digits[1])};
  else if (std::ranges::all_of(buffers, [&](Value buffer) {
             return isPackedBuffer(buffer) || symbols.isFixed(buffer->shape);
           }))
    merged = {digits[0], digits[1], symbols.getPrime(packing->tokens)};
}

bool KernelShapes::staysTogether(Value value, int64_t outer, int64_t inner) const {
  Integers digits = listDigits(symbols, value->digits);
  if (value->op == Op::Softmax && !symbols.isFixed(value->shape[value->axis()]))
    return false;
  auto first = std::ranges::find(digits, outer);
  int64_t count = std::ranges::count(digits, outer);
  return count == std::ranges::count(digits, inner) &&
         (count == 0 || (count == 1 && first + 1 != digits.end() && first[1] == inner &&
                         std::ranges::count_if(
                             digits, [&](int64_t digit) { return !symbols.isFixed(digit); }) == 2));
}

int64_t KernelShapes::use(int64_t length) {
  for (int symbol : symbols.sizes.factor(length).sizes)
    used.insert(symbol);
  return length;
}

int64_t KernelShapes::get(int64_t length) {
  if (merged && length && length % merged->inner == 0)
    length /= merged->inner;
  if (merged && length && length % merged->outer == 0)
    length = length / merged->outer * merged->both;
  return use(length);
}

Integers KernelShapes::get(const Integers &shape) {
  Integers lengths = shape;
  for (int64_t &length : lengths)
    length = get(length);
  return lengths;
}

Integers KernelShapes::getInMemory(Value value) {
  bool isPlain =
      !isPacked(value) && std::ranges::all_of(value->digits, [&](const Integers &digits) {
        return isStraight(symbols, digits);
      });
  return get(isPlain ? value->shape : listDigits(symbols, value->digits));
}
