// The windows of a convolution or a pooling.
//
// A convolution is a Dot, so that every rewrite of products serves it too. Its left operand is a
// Windows node: a view of batch x groups x channels x space as batch x groups x places x
// (channels and taps). Its right operand is 1 x groups x (channels and taps) x filters.

#pragma once

#include "TensorGraph.h"

namespace rocmlir::model {

/// Each list has an entry for each axis of space. On one axis, place p and tap t meet the element
/// p * stride + t * dilation - before.
struct Windows {
  Integers lengths, places, taps, strides, dilations, before, after;

  /// As the parameters of a node.
  Integers encode() const;
  static Windows decode(const Integers &parameters);

  bool isPadded() const;
  /// The elements that the taps from `firstTap` on meet along `axis`, as taps x places.
  Value locate(TensorGraph &graph, size_t axis, int64_t firstTap, int64_t count) const;
  /// `data` is batch x groups x channels, and then has the axes of space.
  Value view(TensorGraph &graph, Value data) const;
  /// The same elements, but computed, and with `fill` where they lie outside.
  Value unfold(TensorGraph &graph, Value data, Value fill) const;
};

/// Whether `indices` lie from `low` up to before `end`.
Value isWithin(TensorGraph &graph, Value indices, int64_t low, Value end);
/// A gather that gives `fill` outside its table.
Value gatherOrFill(TensorGraph &graph, Value data, Value indices, int64_t axis, Value fill);

} // namespace rocmlir::model
