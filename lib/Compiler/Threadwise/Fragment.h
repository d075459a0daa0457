// One thread's share of a tile. Elements stay inside the vectors that instructions produced until
// something needs them apart or grouped otherwise, so a tile that only moves costs no shuffles.

#pragma once

#include "mlir/IR/Builders.h"

namespace rocmlir {

struct Element {
  mlir::Value source;
  /// The place in `source` if that is a vector.
  int index = 0;
};
using Fragment = llvm::SmallVector<Element>;

void appendElements(Fragment &fragment, mlir::Value scalarOrVector);

class Packer {
public:
  mlir::Value scalar(Element element);
  /// A vector, or a scalar if there is one element.
  mlir::Value pack(mlir::ImplicitLocOpBuilder &builder, llvm::ArrayRef<Element> elements);

  /// The elements, which must fill whole dwords, as i32 values.
  llvm::SmallVector<mlir::Value> toDwords(mlir::ImplicitLocOpBuilder &builder,
                                          llvm::ArrayRef<Element> elements);

private:
  llvm::DenseMap<mlir::Value, mlir::ValueRange> unpacked;
};

Fragment fromDwords(mlir::ImplicitLocOpBuilder &builder, llvm::ArrayRef<mlir::Value> dwords,
                    mlir::Type element);

/// `element` itself if `count` is 1.
mlir::Type vectorOf(mlir::Type element, int64_t count);

} // namespace rocmlir
