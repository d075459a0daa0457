#include "Vendor.h"

#include "lib/Compiler/Common/KernelInfo.h"
#include "lib/Compiler/Common/SmallFloats.h"
#include "lib/Compiler/Common/Views.h"
#include "mlir/Rock/Extents.h"

#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace rocmlir;

static int64_t sizeInBytes(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? rock::getSizeInBytes(vector) : type.getIntOrFloatBitWidth() / 8;
}

Value Emitter::i32(int64_t value) { return makeInteger(builder, builder.getI32Type(), value); }

Value Emitter::bitcast(Value value, Type type) {
  return builder.createOrFold<LLVM::BitcastOp>(type, value);
}

Type Emitter::dwordsFor(Type type) {
  int64_t bytes = sizeInBytes(type);
  return bytes <= 4 ? Type(builder.getIntegerType(bytes * 8))
                    : VectorType::get(bytes / 4, builder.getI32Type());
}

Value Emitter::offsetPointer(Value pointer, Value bytes) {
  if (matchPattern(bytes, m_Zero()))
    return pointer;
  return LLVM::GEPOp::create(builder, pointer.getType(), builder.getI8Type(), pointer, bytes);
}

Value Emitter::basePointer(Value memref) {
  Value descriptor =
      UnrealizedConversionCastOp::create(builder, types.convertType(memref.getType()), memref)
          .getResult(0);
  return builder.createOrFold<LLVM::ExtractValueOp>(descriptor, ArrayRef<int64_t>{1});
}

Value Emitter::globalPointer(Value memref, Value uniform, Value lane, int64_t constant) {
  Value pointer = builder.createOrFold<LLVM::AddrSpaceCastOp>(
      LLVM::LLVMPointerType::get(builder.getContext(), globalAddressSpace), basePointer(memref));
  return offsetPointer(offsetPointer(offsetPointer(pointer, lane), uniform),
                       makeInteger(builder, builder.getI64Type(), constant));
}

Value Emitter::ldsPointer(Value buffer, Value offset, int64_t constant) {
  // The buffer's own offset joins the constant, so that all buffers share their address registers.
  if (auto alloc = buffer.getDefiningOp<rock::AllocOp>()) {
    constant += *alloc.getOffset();
    offset = absorbFarOffset(offset, constant);
    return offsetPointer(offsetPointer(LLVM::AddressOfOp::create(builder, lds), offset),
                         i32(constant));
  }
  return offsetPointer(offsetPointer(basePointer(buffer), offset), i32(constant));
}

Value Emitter::viewLds(MemRefType type, Value pointer) {
  Value descriptor =
      MemRefDescriptor::fromStaticShape(builder, builder.getLoc(), types, type, pointer);
  return UnrealizedConversionCastOp::create(builder, type, descriptor).getResult(0);
}

Value Emitter::callIntrinsic(StringRef name, Type result, ValueRange operands) {
  return LLVM::CallIntrinsicOp::create(builder, result, builder.getStringAttr(name), operands)
      .getResult(0);
}

Value Emitter::load(rock::GlobalLoadOp op) {
  Type dwords = dwordsFor(op.getType());
  auto read = [&] {
    return LLVM::LoadOp::create(
        builder, dwords,
        globalPointer(op.getMemory(), op.getUniform(), op.getLane(), op.getConstant()),
        op.getAlignment());
  };
  if (!op.getValid())
    return bitcast(read(), op.getType());
  auto branch = scf::IfOp::create(builder, dwords, op.getValid(), /*withElseRegion=*/true);
  builder.setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(builder, read().getResult());
  builder.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(builder, makeInteger(builder, dwords, 0));
  builder.setInsertionPointAfter(branch);
  return bitcast(branch.getResult(0), op.getType());
}

void Emitter::store(rock::GlobalStoreOp op) {
  if (op.getValid())
    builder.setInsertionPointToStart(scf::IfOp::create(builder, op.getValid()).thenBlock());
  Value pointer = globalPointer(op.getMemory(), op.getUniform(), op.getLane(), op.getConstant()),
        value = op.getValue();
  if (op.getMethod() == rock::StoreMethod::Set) {
    LLVM::StoreOp::create(builder, bitcast(value, dwordsFor(value.getType())), pointer,
                          op.getAlignment());
    return;
  }
  using Kind = LLVM::AtomicBinOp;
  bool adds = op.getMethod() == rock::StoreMethod::AtomicAdd;
  Kind kind = getElementTypeOrSelf(value).isFloat() ? (adds ? Kind::fadd : Kind::fmax)
                                                    : (adds ? Kind::add : Kind::max);
  annotateAtomic(
      LLVM::AtomicRMWOp::create(builder, kind, pointer, value, LLVM::AtomicOrdering::monotonic));
}

FailureOr<Value> Emitter::allocate(rock::AllocOp op) {
  if (rock::isPrivate(op.getType())) {
    builder.setInsertionPointToStart(&op->getParentOfType<gpu::GPUFuncOp>().front());
    return memref::AllocaOp::create(builder, op.getType(), builder.getI64IntegerAttr(16))
        .getResult();
  }
  return viewLds(op.getType(),
                 offsetPointer(LLVM::AddressOfOp::create(builder, lds), i32(*op.getOffset())));
}

FailureOr<Value> Emitter::replace(Operation *op) {
  auto noResult = [](auto emit) {
    return [emit](auto known) {
      emit(known);
      return Value();
    };
  };
  return llvm::TypeSwitch<Operation *, FailureOr<Value>>(op)
      .Case([&](rock::GlobalLoadOp known) { return load(known); })
      .Case<rock::GlobalStoreOp>(noResult([&](auto known) { store(known); }))
      .Case<rock::GlobalLoadToLdsOp>(noResult([&](auto known) { loadToLds(known); }))
      .Case<rock::AsyncWaitOp>(noResult([&](auto known) { waitForCopies(known); }))
      .Case<rock::LDSBarrierOp>(noResult([&](auto) { ldsBarrier(); }))
      .Case<rock::WorkgroupBarrierOp>(noResult([&](auto) { gpu::BarrierOp::create(builder); }))
      .Case<rock::ExitIfOp>(noResult([&](rock::ExitIfOp exit) {
        builder.setInsertionPointToStart(
            scf::IfOp::create(builder, exit.getCondition()).thenBlock());
        endThread();
      }))
      .Case<rock::OrderFenceOp>(noResult([&](auto) { orderFence(); }))
      .Case<rock::PriorityOp>(noResult([&](auto known) { setPriority(known.getLevel()); }))
      .Case<rock::LoadWaitOp>(noResult([&](auto known) { waitForLoads(known); }))
      .Case<rock::LdsStoreOp>(noResult([&](rock::LdsStoreOp write) {
        Value value = bitcast(write.getValue(), dwordsFor(write.getValue().getType()));
        annotateLdsAccess(LLVM::StoreOp::create(
            builder, value, ldsPointer(write.getBuffer(), write.getOffset(), write.getConstant()),
            sizeInBytes(value.getType())));
      }))
      .Case([&](rock::LdsLoadOp read) {
        Value pointer = ldsPointer(read.getBuffer(), read.getOffset(), read.getConstant());
        if (read.getMatrixRead())
          return matrixRead(*read.getMatrixRead(), read.getType(), pointer);
        auto plain = LLVM::LoadOp::create(builder, dwordsFor(read.getType()), pointer,
                                          sizeInBytes(read.getType()));
        annotateLdsAccess(plain);
        return bitcast(plain, read.getType());
      })
      .Case([&](rock::MmaOp product) -> FailureOr<Value> {
        const MmaAtom *atom = chip.findAtom(product.getAtom());
        if (!atom)
          return product.emitOpError() << "names an instruction that " << chip.name << " lacks";
        if (product.getScales().size() != (atom->scaleBlock ? 2 : 0))
          return product.emitOpError(
              "needs two scales if its instruction takes them, and else none");
        if (atom->unit == MmaAtom::Unit::Matrix) {
          auto longest = module->getAttrOfType<IntegerAttr>(matrixCyclesAttrName);
          if (!longest || rock::clampToInt64(longest.getValue()) < atom->cycles)
            module->setAttr(matrixCyclesAttrName, builder.getI32IntegerAttr(atom->cycles));
          return mma(product, *atom);
        }
        if (product.getType().isFloat())
          return Value(
              LLVM::FMAOp::create(builder, product.getA(), product.getB(), product.getC()));
        return Value(LLVM::AddOp::create(
            builder, LLVM::MulOp::create(builder, product.getA(), product.getB()), product.getC()));
      })
      .Case([&](rock::LaneReduceOp reduce) {
        auto [one, other] =
            exchange(bitcast(reduce.getValue(), builder.getI32Type()), reduce.getDistance());
        return combine(builder, reduce.getMethod(), bitcast(one, reduce.getType()),
                       bitcast(other, reduce.getType()));
      })
      .Case([&](rock::WidenOp widen) {
        return decodeSmallFloat(builder, widen.getBits(), cast<FloatType>(widen.getFormat()));
      })
      .Case([&](rock::WaveAnyOp any) { return anyLane(any.getCondition()); })
      .Case([&](rock::WaveUniformOp uniform) { return firstLane(uniform.getValue()); })
      .Case([&](rock::WorkitemIdOp) {
        return Value(gpu::ThreadIdOp::create(builder, gpu::Dimension::x));
      })
      .Case([&](rock::WorkgroupIdOp) {
        return Value(gpu::BlockIdOp::create(builder, gpu::Dimension::x));
      })
      .Case([&](rock::AllocOp alloc) { return allocate(alloc); })
      .Case([&](rock::ExtractMultiBufferOp choice) {
        Type type = choice.getIndex().getType();
        Value slot = arith::RemUIOp::create(builder, choice.getIndex(),
                                            makeInteger(builder, type, choice.getBuffers().size()));
        Value chosen = choice.getBuffers().front();
        for (auto [number, buffer] : llvm::drop_begin(llvm::enumerate(choice.getBuffers())))
          chosen =
              arith::SelectOp::create(builder,
                                      arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, slot,
                                                            makeInteger(builder, type, number)),
                                      buffer, chosen);
        return chosen;
      })
      .Default([&](Operation *) -> FailureOr<Value> {
        if (isOpTriviallyDead(op))
          return Value();
        return emitError(op->getLoc())
               << op->getName() << " cannot stand in a kernel at this stage";
      });
}

/// The sums before `branch` that only code after it uses. LLVM would move their products behind it
/// too, and keep all the operands until then.
static SmallVector<Value> findLatestSums(Operation *branch) {
  auto isEarlier = [&](Operation *op) {
    return op->getBlock() == branch->getBlock() && op->isBeforeInBlock(branch);
  };
  SmallVector<Value> sums;
  for (Operation &op : llvm::make_range(branch->getBlock()->begin(), branch->getIterator()))
    if (isa<rock::MmaOp, math::FmaOp>(op) && llvm::none_of(op.getUsers(), isEarlier))
      sums.push_back(op.getResult(0));
  return sums;
}

LogicalResult Emitter::run() {
  selectConversions();
  SmallVector<Operation *> ops;
  WalkResult walk = module.walk([&](Operation *op) {
    if (isa_and_nonnull<rock::RockDialect>(op->getDialect()))
      ops.push_back(op);
    auto alloc = dyn_cast<rock::AllocOp>(op);
    if (alloc && rock::isLds(alloc.getType()) &&
        (!alloc.getOffset() || !module->hasAttr(ldsBytesAttrName)))
      return WalkResult(alloc.emitOpError("has no place in LDS: run rock-allocate-lds first"));
    return WalkResult::advance();
  });
  if (walk.wasInterrupted())
    return failure();
  module.walk([&](scf::IfOp branch) {
    builder.setInsertionPoint(branch);
    bool holdsLoop = !branch.thenBlock()->getOps<scf::ForOp>().empty();
    if (branch->hasAttr(rareAttrName) && (holdsLoop || branch->getParentOfType<scf::ForOp>()))
      branch.getConditionMutable().assign(expectFalse(branch.getCondition()));
    if (branch->hasAttr(rock::interludeAttrName))
      for (Value sum : findLatestSums(branch))
        pin(sum);
  });
  builder.setInsertionPointToStart(module.getBody());
  if (auto bytes = module->getAttrOfType<IntegerAttr>(ldsBytesAttrName))
    lds = declareLds(rock::clampToInt64(bytes.getValue()));
  // Users go first, so that they still see which buffer they access.
  for (Operation *op : llvm::reverse(ops)) {
    builder.setInsertionPoint(op);
    builder.setLoc(op->getLoc());
    FailureOr<Value> result = replace(op);
    if (failed(result))
      return failure();
    if (*result)
      op->getResult(0).replaceAllUsesWith(*result);
    op->erase();
  }
  expandHotMath(module, *this);
  return success();
}
