// An unsigned a is s + 128, where s is a with its top bit flipped. 128 is no signed byte, but
// 128 b = -128 (~b) - 128. So with a signed b, and then with an unsigned one that is t + 128:
//
//   a b = s b + -128 (~b) + -128 * 1
//   a b = s t + (~s) -128 + -128 (~t) + -128 * -126
//
// The constant stays a term, so that a convolution's padding leaves it out with the others.

#include "SignedBytes.h"

using namespace mlir;

namespace rocmlir::frontend {
namespace {

/// (x & kept) ^ flipped
struct Piece {
  int kept, flipped;
};
constexpr Piece itself{-1, 0}, inverted{-1, -1}, centred{-1, -128}, centredInverted{-1, 127},
    least{0, -128};

Scalar spellOut(ScalarGraph &g, Factor factor, int64_t depth, ArrayRef<Piece> pieces) {
  using enum Opcode;
  Type byte = g.getSignedType(8);
  int64_t count = std::ssize(pieces), inner = depth * factor.inner;
  Scalar number =
      g.ramp(g.getSignedType(32), IndexMap({{factor.outer, 0}, {count, 1}, {inner, 0}}));
  auto lookUp = [&](int Piece::*field) {
    Scalar value = g.constant(byte, pieces.front().*field);
    for (int64_t next = 1; next < count; ++next)
      if (pieces[next].*field != pieces[next - 1].*field)
        value = g.apply(Select, {g.apply(Less, number, double(next)), value,
                                 g.constant(byte, pieces[next].*field)});
    return value;
  };
  Scalar bytes = g.view(g.cast(factor.value, byte), IndexMap::repeat(factor.outer, count, inner));
  return g.apply(Xor, {g.apply(And, {bytes, lookUp(&Piece::kept)}), lookUp(&Piece::flipped)});
}

} // namespace

int64_t makeBytesSigned(ScalarGraph &graph, Factor left, Factor right, int64_t depth) {
  if (!left.value->type.isUnsignedInteger(8))
    return right.value->type.isUnsignedInteger(8) ? makeBytesSigned(graph, right, left, depth)
                                                  : depth;
  SmallVector<Piece> ofLeft{centred, least, least}, ofRight{itself, inverted, {0, 1}};
  if (right.value->type.isUnsignedInteger()) {
    ofLeft = {centred, centredInverted, least, least};
    ofRight = {centred, least, centredInverted, {0, -126}};
  }
  left.value = spellOut(graph, left, depth, ofLeft);
  right.value = spellOut(graph, right, depth, ofRight);
  return depth * std::ssize(ofLeft);
}

} // namespace rocmlir::frontend
