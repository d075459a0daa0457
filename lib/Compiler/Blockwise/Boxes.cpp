// The copies of a TileBuilder that move whole boxes.

#include "TileBuilder.h"

#include "lib/Compiler/Common/TileBox.h"
#include "lib/Compiler/Planner/Copier.h"
#include "mlir/Rock/RoleOps.h"

using namespace mlir;
using namespace rocmlir;

static Block &getKernelBody(const TileBuilder &builder) {
  Operation *owner = builder.getBlock()->getParentOp();
  auto kernel = dyn_cast<func::FuncOp>(owner);
  return (kernel ? kernel : owner->getParentOfType<func::FuncOp>()).front();
}

/// For a buffer that is in use beyond the tile that it serves.
static Value allocateAtTop(TileBuilder builder, int64_t bytes) {
  builder.setInsertionPointToStart(&getKernelBody(builder));
  return builder.allocateLds(bytes);
}

/// Nothing may take the places of `buffers` before the kernel ends.
static void keepToEnd(const TileBuilder &builder, ValueRange buffers) {
  TileBuilder end = builder.in(&getKernelBody(builder));
  rock::SendWaitOp::create(end, buffers, /*pending=*/0);
}

bool TileBuilder::isBox(const Operands &bound, const SharedLayout &shared, int bits) const {
  const CopyAtom &atom = *symbols->chip->boxCopy;
  if (shared.panel * bits < atom.shortestLine * 8 ||
      llvm::any_of(ValueRange(bound.symbols).getTypes(), llvm::IsaPred<TensorType>))
    return false;
  std::optional<Box> box = findTileBox(bound.map, bound.bounds, shared, atom.grain * 8 / bits);
  return box && box->pitch <= INT32_MAX;
}

Value TileBuilder::fillRing(Value memory, const View &view, const Staging &staging) {
  Operands bound = bindIn(memory, view, {});
  SharedLayout shared = staging.sharedLayout();
  if (!isBox(bound, shared, staging.bits))
    return {};
  Value ring = allocateAtTop(*this, staging.slots * staging.bytes()),
        signals = allocateAtTop(*this, staging.slots * rock::signalBytes);
  rock::RingFillOp::create(*this, memory, ring, signals, bound.symbols, bound.map, bound.bounds,
                           rock::encode(getContext(), shared), staging.sharers,
                           staging.sharerDistance);
  return ring;
}

Value TileBuilder::loadThroughRing(TileBuilder &reader, Value memory, const View &view,
                                   RankedTensorType tile, int64_t slots, int64_t &ldsBytes) {
  Layout whole = rock::getLayout(tile);
  bool isLine = llvm::none_of(llvm::concat<const Expr>(view.coords, view.conditions),
                              [](const Expr &part) { return part.uses(0u); });
  Layout layout = isLine ? whole.withoutAxis(0) : whole;
  std::optional<Staging> staging = stageInput(*symbols->chip->boxCopy, layout.shape(),
                                              int(tile.getElementTypeBitWidth()), slots);
  if (!staging || slots * staging->bytes() > ldsBytes)
    return {};
  Value ring = fillRing(memory, view, *staging);
  if (!ring)
    return {};
  ldsBytes -= slots * staging->bytes();
  return reader.convert(
      rock::LdsReadOp::create(reader, rock::getTileType(layout, tile.getElementType()), ring,
                              rock::encode(getContext(), staging->sharedLayout())),
      whole);
}

/// Of the first `width` columns. Nothing unless each thread has some of every such panel.
static std::optional<Layout> takePanel(const Layout &layout, int64_t width) {
  auto isBeyond = [&](const Digit &digit) { return digit.axis == 1 && digit.stride >= width; };
  Layout panel{{}, layout.threads};
  for (const Digit &digit : layout.registers.primes())
    if (!isBeyond(digit))
      panel.registers.append(digit);
  return panel.shape()[1] == width ? std::optional(panel) : std::nullopt;
}

bool TileBuilder::send(Value tile, Value memory, const View &view, int64_t ldsBytes) {
  Layout layout = rock::getLayout(tile);
  Point shape = layout.shape();
  int bits = int(getElementTypeOrSelf(tile).getIntOrFloatBitWidth());
  std::optional<SharedLayout> shared = findSentPanel(*symbols->chip->boxCopy, shape, bits);
  int64_t count = shared ? countSendBuffers(*shared, shape, bits, ldsBytes) : 0;
  std::optional<Layout> panel = count ? takePanel(layout, shared->panel) : std::nullopt;
  if (!panel)
    return false;
  SmallVector<Operands> panels;
  for (int64_t first = 0; first < shape[1]; first += shared->panel) {
    View part =
        view.at({Symbols::coordinate(0, shape[0]), Symbols::coordinate(1, shared->panel) + first});
    panels.push_back(bindIn(memory, part, *panel));
    if (!isBox(panels.back(), *shared, bits))
      return false;
  }
  auto buffers = llvm::map_to_vector(llvm::seq(count), [&](int64_t) {
    return allocateAtTop(*this, shared->elements() * bits / 8);
  });
  for (auto [number, bound] : llvm::enumerate(panels))
    rock::TileSendOp::create(*this, convert(tile, *panel, int64_t(number) * shared->panel),
                             buffers[number % count], memory, bound.symbols, bound.map,
                             bound.bounds, rock::encode(getContext(), *shared), count - 1);
  keepToEnd(*this, buffers);
  return true;
}
