#include "Memory.h"

#include "ComputeTypes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace rocmlir;

Reindexing::Reindexing(ArrayRef<int64_t> shape, View view, ArrayRef<int64_t> sourceShape)
    : shape(shape), view(std::move(view)), inverse(invert(this->view, shape, sourceShape)) {}

Reindexing Reindexing::identity(ArrayRef<int64_t> shape) {
  return {shape, View::identity(shape), shape};
}

Reindexing Reindexing::reshape(ArrayRef<int64_t> shape, ArrayRef<int64_t> sourceShape) {
  int64_t count = ShapedType::getNumElements(shape);
  Reindexing flatten(shape, View::identity(shape).flattened(shape), count);
  return flatten.then({count, {delinearize(Expr::variable(0, count), sourceShape)}, sourceShape});
}

Reindexing Reindexing::then(const Reindexing &next) const {
  Reindexing both = *this;
  both.view = view.then(next.view);
  both.inverse = inverse && next.inverse ? next.inverse->then(*inverse) : std::optional<View>();
  return both;
}

Value Reindexing::apply(ImplicitLocOpBuilder &builder, Value source) const {
  if (ArrayRef(shape) == shapeOf(source) && view == View::identity(shape))
    return source;
  auto encode = [&](const View &map, size_t dims) {
    return AffineMapAttr::get(rock::encode(builder.getContext(), map, dims));
  };
  return rock::ReindexOp::create(
      builder, RankedTensorType::get(shape, getElementTypeOrSelf(source)), source,
      encode(view, shape.size()), inverse ? encode(*inverse, shapeOf(source).size()) : nullptr);
}

void Memory::addExternal(Value buffer, bool writable) {
  buffers[buffer] = {true, writable};
  views.try_emplace(buffer, buffer, Reindexing::identity(shapeOf(buffer)));
}

void Memory::addTemporary(Value buffer, Value content, bool writable) {
  buffers[buffer] = {false, writable};
  views.try_emplace(buffer, buffer, Reindexing::identity(shapeOf(buffer)));
  if (content)
    buffers[buffer].writes.push_back({content,
                                      Reindexing::reshape(shapeOf(content), shapeOf(buffer)),
                                      rock::StoreMethod::Set, builder.getLoc()});
}

void Memory::addView(Value view, Value source, const Reindexing &step) {
  auto [buffer, place] = views.at(source);
  Reindexing whole = step.then(place);
  // A view that runs backwards is made in steps that have no inverse of their own.
  if (!whole.inverse && llvm::any_of(whole.view.coords, runsBackwards)) {
    int64_t count = ShapedType::getNumElements(shapeOf(buffer));
    View flat = whole.view.flattened(shapeOf(buffer));
    flat.coords[0] = flat.coords[0].recombined();
    whole.inverse = Reindexing(whole.shape, flat, count)
                        .then(Reindexing::reshape(count, shapeOf(buffer)))
                        .inverse;
  }
  views.try_emplace(view, buffer, whole);
}

Value Memory::readInitial(Value buffer) {
  auto type = cast<MemRefType>(buffer.getType());
  Type declared = type.getElementType(), byte = builder.getI8Type();
  int64_t count = type.getNumElements();
  unsigned bits = declared.isIndex() ? 64 : declared.getIntOrFloatBitWidth();
  // Inputs stand at the top, since a buffer may first be read inside the region of the scores.
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointAfterValue(buffer);
  Value flat;
  if (bits == 4) {
    int64_t bytes = rock::getSizeInBytes(type);
    Value pairs = rock::InputOp::create(builder, RankedTensorType::get(bytes, byte), buffer);
    pairs =
        Reindexing(count, {{Expr::variable(0, count).floorDiv(2)}}, bytes).apply(builder, pairs);
    Value two = rock::IotaOp::create(builder, RankedTensorType::get(2, builder.getI32Type()), 0);
    Value half = Reindexing(count, {{Expr::variable(0, count).mod(2)}}, 2)
                     .apply(builder, convertElements(builder, two, byte));
    Value shift = arith::MulIOp::create(builder, half, makeInteger(builder, half.getType(), 4));
    flat = arith::AndIOp::create(builder, arith::ShRUIOp::create(builder, pairs, shift),
                                 makeInteger(builder, half.getType(), 15));
  } else {
    Type stored = bits == 1            ? byte
                  : declared.isIndex() ? builder.getI64Type()
                                       : storageType(declared);
    flat = rock::InputOp::create(builder, RankedTensorType::get(count, stored), buffer);
  }
  return Reindexing::reshape(type.getShape(), count)
      .apply(builder, convertElements(builder, flat, storageType(declared)));
}

Value Memory::read(Value memref) {
  const auto &[buffer, place] = views.at(memref);
  Buffer &state = buffers[buffer];
  // Padding reads as 0, which no byte of E8M0 stands for.
  Type declared = getElementTypeOrSelf(memref);
  bool widens = isa<Float8E8M0FNUType>(declared) && !place.view.conditions.empty();
  auto paddable = [&](Value tensor) {
    return widens ? toComputeType(builder, tensor, declared) : tensor;
  };
  if (state.writes.empty()) {
    if (state.external)
      return place.apply(builder, paddable(readInitial(buffer)));
    builder.emitError("cannot fuse this op: it reads a buffer that nothing has written");
    return {};
  }
  const Write &last = state.writes.back();
  if (last.method == rock::StoreMethod::Set && last.place.inverse) {
    Reindexing content = Reindexing::identity(shapeOf(buffer));
    content.view = *last.place.inverse;
    content.inverse = last.place.view;
    // Only the points that the write reached may be read.
    if (Reindexing seen = place.then(content); seen.view.conditions == place.view.conditions)
      return seen.apply(builder, paddable(last.tensor));
  }
  builder.emitError("cannot fuse this op: it reads a buffer that was written only in part, or "
                    "atomically");
  return {};
}

LogicalResult Memory::write(Value tensor, Value memref, rock::StoreMethod method,
                            std::optional<Reindexing> through) {
  auto [buffer, place] = views.at(memref);
  Buffer &state = buffers[buffer];
  if (!state.writable)
    return builder.emitError("cannot write to a constant, a gather or an input of a region");
  if (through)
    place = through->then(place);
  Type declared = getElementTypeOrSelf(memref);
  if (isSmallFloat(declared))
    tensor = toStorageType(builder, tensor, declared);
  if (method == rock::StoreMethod::Set)
    std::erase_if(state.writes, [&](const Write &earlier) {
      return earlier.place.view == place.view ||
             (place.inverse && place.inverse->conditions.empty());
    });
  state.writes.push_back({tensor, place, method, builder.getLoc()});
  return success();
}

/// Whether some point of one view could be a point of the other.
static bool mayOverlap(const Reindexing &a, const Reindexing &b) {
  if (!b.inverse)
    return true;
  return !llvm::is_contained(a.view.then(*b.inverse).conditions, Expr(-1));
}

LogicalResult Memory::emitOutputs() {
  for (auto &[buffer, state] : buffers) {
    if (!state.external)
      continue;
    for (const Write &write : state.writes) {
      builder.setLoc(write.loc);
      Type declared = getElementTypeOrSelf(buffer);
      if (declared.isIndex() || declared.getIntOrFloatBitWidth() == 4)
        return builder.emitError("cannot store elements of type ") << declared;
      if (write.method != rock::StoreMethod::Set && declared.getIntOrFloatBitWidth() < 16)
        return builder.emitError("cannot combine atomically into elements of type ") << declared;
      for (const Write &earlier : ArrayRef(state.writes.data(), &write))
        if (mayOverlap(earlier.place, write.place) &&
            (write.method == rock::StoreMethod::Set || write.method != earlier.method))
          return builder.emitError("cannot fuse this op: it overwrites part of an earlier result");
      Value stored = toStorageType(builder, write.tensor, declared);
      if (declared.isInteger(1))
        stored = arith::ExtUIOp::create(builder, withElement(stored.getType(), builder.getI8Type()),
                                        stored);
      View flat = write.place.view.flattened(shapeOf(buffer));
      if (write.method == rock::StoreMethod::Set && !write.place.inverse &&
          !invert(flat, write.place.shape, ShapedType::getNumElements(shapeOf(buffer))))
        return builder.emitError("cannot store through a view that repeats elements");
      rock::OutputOp::create(builder, stored, buffer,
                             rock::encode(builder.getContext(), flat, write.place.shape.size()),
                             write.method);
    }
  }
  return success();
}
