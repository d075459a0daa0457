#include "RoleEmitter.h"

#include "lib/Compiler/Common/KernelInfo.h"
#include "lib/Compiler/Common/Views.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace rocmlir;
using arith::CmpIPredicate;

/// Barrier 0 is of all threads. Each group of waves has one for its turn.
static constexpr int64_t computeBarrier = 1, firstTurnBarrier = 2;
static constexpr int64_t groupThreads = 128, freeSignal = 8;
static constexpr unsigned constantAddressSpace = 4;

SmallVector<Value> RoleEmitter::fieldsOf(Value structure) {
  SmallVector<Value> fields;
  for (size_t i = 0; i < cast<LLVM::LLVMStructType>(structure.getType()).getBody().size(); ++i)
    fields.push_back(LLVM::ExtractValueOp::create(builder, structure, i));
  return fields;
}

SmallVector<Value> RoleEmitter::emitPtx(const Twine &text, ArrayRef<Type> results,
                                        ValueRange operands, size_t tied) {
  auto letter = [](Type type) { return type.isF32() ? "f" : type.isInteger(32) ? "r" : "l"; };
  std::string constraints;
  for (Type type : results)
    constraints += llvm::formatv("={},", letter(type));
  for (auto [index, operand] : llvm::enumerate(operands))
    constraints += (index < tied ? std::to_string(index) : letter(operand.getType())) + ",";
  Type type = results.size() > 1 ? LLVM::LLVMStructType::getLiteral(builder.getContext(), results)
              : results.empty()  ? Type()
                                 : results.front();
  auto call = LLVM::InlineAsmOp::create(
      builder, type, operands, text.str(), constraints + "~{memory}", /*has_side_effects=*/true,
      /*is_align_stack=*/false, LLVM::tailcallkind::TailCallKind::None, nullptr, nullptr);
  return results.size() > 1 ? fieldsOf(call.getRes()) : SmallVector<Value>(call.getResults());
}

/// The lanes meet first, and always choose the same one.
void RoleEmitter::emitOnOneLane(const Twine &text, ValueRange operands) {
  emitPtx("{ .reg .pred p; elect.sync _|p, -1; @p " + text + "; }", {}, operands);
}

Value RoleEmitter::getThread() {
  return convertElements(builder, gpu::ThreadIdOp::create(builder, gpu::Dimension::x),
                         builder.getI32Type());
}

Value RoleEmitter::getWave() {
  return firstLane(arith::DivUIOp::create(builder, getThread(), i32(chip.waveSize)));
}

Value RoleEmitter::ldsAddress(Value buffer, Value offset) {
  return LLVM::PtrToIntOp::create(builder, builder.getI32Type(), ldsPointer(buffer, offset, 0));
}

Value RoleEmitter::addressOf(LLVM::GlobalOp map) {
  return LLVM::AddrSpaceCastOp::create(builder, LLVM::LLVMPointerType::get(builder.getContext()),
                                       LLVM::AddressOfOp::create(builder, map));
}

void RoleEmitter::meetWithoutCopier() {
  if (hasCopier)
    emitPtx(llvm::formatv("bar.sync {}, {};", computeBarrier, threads).str());
  else
    gpu::BarrierOp::create(builder);
}

RoleEmitter::Place RoleEmitter::advance(Value signals, Cursor cursor) {
  // LLVM turns these into registers.
  auto [entry, isNew] = cursors.try_emplace({signals.getAsOpaquePointer(), cursor});
  std::array<Value, 2> &cells = entry->second;
  Type type = builder.getI32Type();
  if (isNew) {
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(
        &builder.getBlock()->getParent()->getParentOfType<gpu::GPUFuncOp>().front());
    for (Value &cell : cells) {
      cell = LLVM::AllocaOp::create(builder, LLVM::LLVMPointerType::get(builder.getContext()), type,
                                    i32(1));
      LLVM::StoreOp::create(builder, i32(0), cell);
    }
  }
  Value slot = LLVM::LoadOp::create(builder, type, cells[0]),
        parity = LLVM::LoadOp::create(builder, type, cells[1]);
  Value wraps =
      arith::CmpIOp::create(builder, CmpIPredicate::eq, slot, i32(rock::countSlots(signals) - 1));
  Value next = arith::AddIOp::create(builder, slot, i32(1));
  LLVM::StoreOp::create(builder, arith::SelectOp::create(builder, wraps, i32(0), next), cells[0]);
  LLVM::StoreOp::create(
      builder, arith::XOrIOp::create(builder, parity, arith::ExtUIOp::create(builder, type, wraps)),
      cells[1]);
  return {slot, parity,
          ldsAddress(signals, arith::MulIOp::create(builder, slot, i32(rock::signalBytes)))};
}

Value RoleEmitter::getSlot(Value ring, MemRefType type, Value number) {
  return viewLds(
      type,
      ldsPointer(ring, arith::MulIOp::create(builder, number, i32(type.getNumElements())), 0));
}

void RoleEmitter::await(Value signal, Value parity) {
  emitPtx("{ .reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [$0], $1; @!p bra "
          "again; }",
          {}, {signal, parity});
}

LLVM::GlobalOp RoleEmitter::defineMap(const TensorMap &shape) {
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(module.getBody());
  std::array words = shape.encode();
  auto array = LLVM::LLVMArrayType::get(builder.getI32Type(), words.size());
  auto contents = DenseElementsAttr::get(RankedTensorType::get(words.size(), builder.getI32Type()),
                                         ArrayRef<uint32_t>(words));
  if (!anchor)
    anchor = LLVM::GlobalOp::create(builder, array, /*isConstant=*/false, LLVM::Linkage::Internal,
                                    "$anchor", builder.getZeroAttr(contents.getType()),
                                    TensorMap::size, globalAddressSpace);
  auto type = LLVM::LLVMStructType::getLiteral(
      builder.getContext(),
      {LLVM::LLVMPointerType::get(builder.getContext(), globalAddressSpace), array});
  auto map = LLVM::GlobalOp::create(builder, type, /*isConstant=*/true, LLVM::Linkage::Internal,
                                    "$map" + std::to_string(tensorMaps.size()), Attribute(),
                                    TensorMap::size, constantAddressSpace);
  builder.createBlock(&map.getInitializerRegion());
  Value whole = LLVM::PoisonOp::create(builder, type);
  whole = LLVM::InsertValueOp::create(builder, whole, LLVM::AddressOfOp::create(builder, anchor),
                                      ArrayRef<int64_t>{0});
  whole = LLVM::InsertValueOp::create(
      builder, whole, LLVM::ConstantOp::create(builder, array, contents), ArrayRef<int64_t>{1});
  LLVM::ReturnOp::create(builder, whole);
  return map;
}

template <typename Op>
SmallVector<Value> RoleEmitter::locateBox(Op op) {
  TensorMap shape{int64_t(op.getLines()), int64_t(op.getBytes()), int64_t(op.getPitch())};
  LLVM::GlobalOp &map = tensorMaps[shape];
  if (!map)
    map = defineMap(shape);
  Type wide = builder.getI64Type();
  auto widen = [&](Value value) { return convertElements(builder, value, wide); };
  Value column = builder.createOrFold<arith::SubIOp>(i32(shape.bytes), op.getValidBytes());
  Value line = builder.createOrFold<arith::SubIOp>(i32(shape.lines), op.getValidLines());
  Value skipped = builder.createOrFold<arith::AddIOp>(
      builder.createOrFold<arith::MulIOp>(widen(line), makeInteger(builder, wide, shape.pitch)),
      widen(column));
  Value base = arith::SubIOp::create(
      builder, LLVM::PtrToIntOp::create(builder, wide, basePointer(op.getMemory())),
      LLVM::PtrToIntOp::create(builder, wide, LLVM::AddressOfOp::create(builder, anchor)));
  Value distance = arith::AddIOp::create(
      builder, base, builder.createOrFold<arith::SubIOp>(op.getOffset(), skipped));
  auto takeBits = [&](int first) {
    Value shifted = arith::ShRUIOp::create(builder, distance, makeInteger(builder, wide, first));
    return arith::AndIOp::create(builder, convertElements(builder, shifted, builder.getI32Type()),
                                 i32((1 << TensorMap::axisBits) - 1));
  };
  return {addressOf(map), column, line, takeBits(TensorMap::lowBits),
          takeBits(TensorMap::lowBits + TensorMap::axisBits)};
}

/// On the barrier of the group that is `ahead` of this one.
void RoleEmitter::emitTurn(StringRef instruction, int64_t ahead) {
  Value group = arith::DivUIOp::create(builder, getThread(), i32(groupThreads));
  if (ahead)
    group = arith::RemUIOp::create(builder, arith::AddIOp::create(builder, group, i32(ahead)),
                                   i32(threads / groupThreads));
  emitPtx(instruction + " $0, " + Twine(2 * groupThreads) + ";", {},
          arith::AddIOp::create(builder, group, i32(firstTurnBarrier)).getResult());
}

scf::IfOp RoleEmitter::enter(CmpIPredicate predicate, Value value, int64_t limit) {
  auto branch =
      scf::IfOp::create(builder, arith::CmpIOp::create(builder, predicate, value, i32(limit)));
  builder.setInsertionPointToStart(branch.thenBlock());
  return branch;
}

SmallVector<RoleEmitter::Signal> RoleEmitter::listSignals(gpu::GPUFuncOp kernel) {
  SmallVector<Signal> list;
  auto offsetOf = [](Value buffer) {
    auto allocation = buffer.getDefiningOp<rock::AllocOp>();
    return allocation ? int64_t(allocation.getOffset().value_or(0)) : 0;
  };
  for (auto copier : kernel.getOps<rock::CopierOp>()) {
    for (Value signals : copier.getSignals()) {
      for (int64_t slot = 0; slot < rock::countSlots(signals); ++slot) {
        int64_t full = offsetOf(signals) + slot * rock::signalBytes;
        list.push_back({full, 1});
        list.push_back(
            {full + freeSignal, threads / chip.waveSize * sharersOfRings.lookup_or(signals, 1)});
      }
    }
  }
  return list;
}

/// No thread of the cluster goes on before all of them are ready.
void RoleEmitter::resetSignals(ArrayRef<Signal> signals) {
  scf::IfOp first = enter(CmpIPredicate::eq, getThread(), 0);
  Value base = LLVM::PtrToIntOp::create(builder, builder.getI32Type(),
                                        LLVM::AddressOfOp::create(builder, lds));
  for (auto [offset, arrivals] : signals)
    emitPtx(llvm::formatv("mbarrier.init.shared::cta.b64 [$0+{}], {};", offset, arrivals), {},
            base);
  bool isInCluster = module->hasAttr(rock::clusterSizeAttrName);
  emitPtx(isInCluster ? "fence.mbarrier_init.release.cluster;" : "fence.proxy.async.shared::cta;");
  builder.setInsertionPointAfter(first);
  gpu::BarrierOp::create(builder);
  if (isInCluster)
    emitPtx("barrier.cluster.arrive.relaxed; barrier.cluster.wait;");
}

/// In the first round this asks for the one before, which counts as over.
RoleEmitter::Place RoleEmitter::awaitFreeSlot(Value signals) {
  Place place = advance(signals, Cursor::Claim);
  await(arith::AddIOp::create(builder, place.signals, i32(freeSignal)),
        arith::XOrIOp::create(builder, place.parity, i32(1)));
  return place;
}

void RoleEmitter::startCopier(rock::CopierOp op) {
  int64_t waves = threads / chip.waveSize;
  Value wave = getWave();
  scf::IfOp others = enter(CmpIPredicate::uge, wave, waves);
  if (op.getRegisters())
    emitPtx("setmaxnreg.dec.sync.aligned.u32 " + Twine(chip.boxCopy->copierRegisters) + ";");
  for (auto [number, region] : llvm::enumerate(op.getWaves())) {
    scf::IfOp own = enter(CmpIPredicate::eq, wave, waves + int64_t(number));
    if (!readsOnlyConstants(region))
      awaitKernelBefore();
    llvm::SetVector<Value> rings;
    region.walk([&](rock::RingClaimOp claim) { rings.insert(claim.getSignals()); });
    own.thenBlock()->getOperations().splice(builder.getInsertionPoint(),
                                            region.front().getOperations());
    // Sharers signal to this workgroup until they have released every slot, so it must stay.
    for (Value signals : rings)
      for (int64_t slot = 0; sharersOfRings.lookup(signals) > 1 && slot < rock::countSlots(signals);
           ++slot)
        awaitFreeSlot(signals);
    builder.setInsertionPointAfter(own);
  }
  endThread();
  builder.setInsertionPointAfter(others);
  if (op.getRegisters())
    emitPtx("setmaxnreg.inc.sync.aligned.u32 " + Twine(*op.getRegisters()) + ";");
  awaitKernelBefore();
}

FailureOr<Value> RoleEmitter::replace(Operation *op) {
  if (auto copier = dyn_cast<rock::CopierOp>(op)) {
    startCopier(copier);
  } else if (auto claim = dyn_cast<rock::RingClaimOp>(op)) {
    Place place = awaitFreeSlot(claim.getSignals());
    MemRefType type = claim.getSlot().getType();
    emitOnOneLane("mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], " +
                      Twine(type.getNumElements()),
                  place.signals);
    claim.getSignal().replaceAllUsesWith(place.signals);
    return getSlot(claim.getRing(), type, place.slot);
  } else if (auto acquire = dyn_cast<rock::RingAcquireOp>(op)) {
    Place place = advance(acquire.getSignals(), Cursor::Acquire);
    await(place.signals, place.parity);
    return getSlot(acquire.getRing(), acquire.getSlot().getType(), place.slot);
  } else if (auto release = dyn_cast<rock::RingReleaseOp>(op)) {
    Value signal = arith::AddIOp::create(
        builder, advance(release.getSignals(), Cursor::Release).signals, i32(freeSignal));
    if (release.getSharers() > 1)
      releaseToSharers(release, signal);
    else
      emitOnOneLane("mbarrier.arrive.shared::cta.b64 _, [$0]", signal);
  } else if (auto load = dyn_cast<rock::BoxLoadOp>(op)) {
    SmallVector<Value> operands = locateBox(load);
    operands.append({ldsAddress(load.getBuffer(), load.getStart()), load.getSignal()});
    if (load.getSharers() > 1)
      loadForSharers(load, operands);
    else
      emitOnOneLane("cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes "
                    "[$5], [$0, {$1, $2, $3, $4}], [$6]",
                    operands);
  } else if (auto store = dyn_cast<rock::BoxStoreOp>(op)) {
    SmallVector<Value> operands = locateBox(store);
    operands.push_back(ldsAddress(store.getBuffer(), store.getStart()));
    emitPtx("fence.proxy.async.shared::cta; bar.warp.sync -1;");
    emitOnOneLane(
        "cp.async.bulk.tensor.4d.global.shared::cta.bulk_group [$0, {$1, $2, $3, $4}], [$5]",
        operands);
    if (store.getLast())
      emitPtx("cp.async.bulk.commit_group;");
  } else if (auto wait = dyn_cast<rock::SendWaitOp>(op)) {
    emitPtx("cp.async.bulk.wait_group.read " + Twine(wait.getPending()) + "; bar.warp.sync -1;");
  } else if (auto turn = dyn_cast<rock::TurnOp>(op)) {
    emitTurn(turn.getPasses() ? "bar.arrive" : "bar.sync", turn.getPasses());
  } else if (isa<rock::WorkgroupBarrierOp>(op)) {
    meetWithoutCopier();
  } else if (isa<rock::WorkitemIdOp>(op) && hasCopier) {
    // The copier passes for the first wave.
    return arith::IndexCastUIOp::create(builder, builder.getIndexType(),
                                        arith::RemUIOp::create(builder, getThread(), i32(threads)))
        .getResult();
  } else {
    return Emitter::replace(op);
  }
  return Value();
}

/// A box's coordinates drop the low bits of its address, so it would silently lie beside its place.
void RoleEmitter::trapOnMisalignedBoxes(gpu::GPUFuncOp kernel) {
  llvm::SetVector<Value> buffers;
  kernel.walk([&](rock::BoxLoadOp load) { buffers.insert(load.getMemory()); });
  kernel.walk([&](rock::BoxStoreOp store) { buffers.insert(store.getMemory()); });
  for (Value buffer : buffers) {
    builder.setInsertionPointAfterValue(buffer);
    Value address = LLVM::PtrToIntOp::create(builder, builder.getI32Type(), basePointer(buffer));
    emitPtx(
        "{ .reg .pred p; setp.ne.b32 p, $0, 0; @p trap; }", {},
        arith::AndIOp::create(builder, address, i32((1 << TensorMap::lowBits) - 1)).getResult());
  }
}

LogicalResult RoleEmitter::run() {
  auto kernels = module.getOps<gpu::GPUFuncOp>();
  gpu::GPUFuncOp kernel = *kernels.begin();
  if (auto size = module->getAttrOfType<IntegerAttr>(blockSizeAttrName))
    threads = int64_t(size.getValue().getLimitedValue(INT32_MAX));
  for (auto copier : kernel.getOps<rock::CopierOp>()) {
    if (copier.getWaves().size() * chip.waveSize > copier.getThreads())
      return copier.emitOpError("has more regions than waves");
    threads -= int64_t(copier.getThreads());
    hasCopier = true;
  }
  bool takesTurns =
      kernel.walk([](rock::TurnOp) { return WalkResult::interrupt(); }).wasInterrupted();
  if ((hasCopier || takesTurns) && (threads < groupThreads || threads % groupThreads))
    return emitError(kernel.getLoc(),
                     "a copier and turns need whole groups of four waves that compute");
  if (failed(formClusters(kernel)))
    return failure();
  trapOnMisalignedBoxes(kernel);
  if (takesTurns) {
    // The last group gives the first its first turn, and the first takes one more at the end.
    auto onlyIn = [&](int64_t group, StringRef instruction, int64_t ahead) {
      Value own = arith::DivUIOp::create(builder, getThread(), i32(groupThreads));
      builder.setInsertionPointToStart(
          scf::IfOp::create(builder,
                            arith::CmpIOp::create(builder, CmpIPredicate::eq, own, i32(group)))
              .thenBlock());
      emitTurn(instruction, ahead);
    };
    Block &body = kernel.front();
    builder.setInsertionPointToStart(&body);
    for (Operation &op : body)
      if (isa<rock::CopierOp, rock::ExitIfOp>(op))
        builder.setInsertionPointAfter(&op);
    onlyIn(threads / groupThreads - 1, "bar.arrive", 1);
    builder.setInsertionPoint(body.getTerminator());
    onlyIn(0, "bar.sync", 0);
  }
  for (gpu::GPUFuncOp each : kernels) {
    builder.setInsertionPointToStart(&each.front());
    if (each != kernel || !hasCopier)
      awaitKernelBefore();
  }
  SmallVector<Signal> signals = listSignals(kernel);
  if (failed(Emitter::run()))
    return failure();
  builder.setInsertionPointToStart(&kernel.front());
  // LLVM looks for these in the first block only.
  for (Operation &op : kernel.front())
    if (isa<LLVM::AllocaOp, memref::AllocaOp>(op))
      builder.setInsertionPointAfter(&op);
  prefetch(kernel);
  if (!signals.empty())
    resetSignals(signals);
  return success();
}
