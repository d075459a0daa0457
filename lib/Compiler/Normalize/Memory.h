// Follows what each buffer holds while a kernel's ops are read in order, so that reads and writes
// of memrefs become uses and definitions of tensors.

#pragma once

#include "lib/Compiler/Common/Views.h"

#include "llvm/ADT/MapVector.h"

namespace rocmlir {

/// A view from `shape` into something else, with its inverse if it has one.
struct Reindexing {
  llvm::SmallVector<int64_t> shape;
  View view;
  std::optional<View> inverse;

  Reindexing(llvm::ArrayRef<int64_t> shape, View view, llvm::ArrayRef<int64_t> sourceShape);
  static Reindexing identity(llvm::ArrayRef<int64_t> shape);
  static Reindexing reshape(llvm::ArrayRef<int64_t> shape, llvm::ArrayRef<int64_t> sourceShape);
  /// Follows `next`, which starts where this one ends.
  Reindexing then(const Reindexing &next) const;
  mlir::Value apply(mlir::ImplicitLocOpBuilder &builder, mlir::Value source) const;
};

class Memory {
public:
  explicit Memory(mlir::ImplicitLocOpBuilder &builder) : builder(builder) {}

  /// A buffer that outlives the kernel: an argument or a constant.
  void addExternal(mlir::Value buffer, bool writable);
  /// A buffer that will not exist; it starts with `content` if that is not null.
  void addTemporary(mlir::Value buffer, mlir::Value content = {}, bool writable = true);
  void addView(mlir::Value view, mlir::Value source, const Reindexing &step);
  bool knows(mlir::Value memref) const { return views.contains(memref); }

  /// These report an error at the builder's location, and return null or failure.
  mlir::Value read(mlir::Value memref);
  mlir::LogicalResult write(mlir::Value tensor, mlir::Value memref,
                            mlir::rock::StoreMethod method = mlir::rock::StoreMethod::Set,
                            std::optional<Reindexing> through = std::nullopt);

  /// Emits a rock.output for each write to an argument that no later one replaces.
  mlir::LogicalResult emitOutputs();

private:
  struct Write {
    mlir::Value tensor;
    Reindexing place;
    mlir::rock::StoreMethod method;
    mlir::Location loc;
  };
  struct Buffer {
    bool external, writable;
    std::vector<Write> writes;
  };

  mlir::Value readInitial(mlir::Value buffer);

  mlir::ImplicitLocOpBuilder &builder;
  llvm::MapVector<mlir::Value, Buffer> buffers;
  llvm::DenseMap<mlir::Value, std::pair<mlir::Value, Reindexing>> views;
};

} // namespace rocmlir
