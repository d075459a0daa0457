// rock.conv and rock.conv_bwd_data. The attributes are read here again, and not as the compiler
// reads them.

#include "Convolutions.h"
#include "RockInterpreter.h"

#include <numeric>

using namespace mlir;
using namespace rocmlir;
using namespace rocmlir::reference;

namespace {

using Shape = std::vector<int64_t>;

Shape readIntegers(Operation *op, StringRef name) {
  Shape numbers;
  for (const APInt &number : op->getAttrOfType<ArrayAttr>(name).getAsValueRange<IntegerAttr>())
    numbers.push_back(number.getSExtValue());
  return numbers;
}

/// An operand with its groups joined to the channels that they divide.
struct Arrangement {
  Shape shape;
  Offsets offsets;
  int64_t groups;
};

/// `letters` lists the first letters of the axes' names in the order that is wanted.
Arrangement arrange(Operation *op, unsigned operand, StringRef layout, StringRef letters) {
  ArrayRef<int64_t> stored = cast<ShapedType>(op->getOperand(operand).getType()).getShape();
  Shape storedStrides = getRowMajorStrides(stored), shape(stored.size()), strides(stored.size());
  for (auto [name, length, stride] :
       llvm::zip_equal(op->getAttrOfType<ArrayAttr>(layout).getAsValueRange<StringAttr>(), stored,
                       storedStrides)) {
    char letter = StringRef("yh").contains(name[0])   ? '0'
                  : StringRef("xw").contains(name[0]) ? '1'
                                                      : name[0];
    shape[letters.find(letter)] = length;
    strides[letters.find(letter)] = stride;
  }
  size_t group = letters.find('g');
  Arrangement arranged{shape, makeStridedOffsets(shape, strides), shape[group]};
  arranged.shape[group + 1] *= arranged.groups;
  arranged.shape.erase(arranged.shape.begin() + int64_t(group));
  return arranged;
}

/// Takes the positions that the first tap of `phase` never meets out of `result`.
void keepPhase(Arrangement &result, const Windows &windows, int64_t phase) {
  Shape strides = getRowMajorStrides(result.shape);
  for (size_t axis = windows.strides.size(); axis--;) {
    int64_t stride = windows.strides[axis], dilation = windows.dilations[axis];
    int64_t phases = stride / std::gcd(stride, dilation), tap = phase % phases;
    phase /= phases;
    for (auto [index, offset] : llvm::enumerate(result.offsets)) {
      int64_t at = int64_t(index) / strides[axis + 2] % result.shape[axis + 2];
      if ((at + windows.lows[axis] - tap * dilation) % stride)
        offset = outside;
    }
  }
}

} // namespace

void RockInterpreter::runConvolution(Operation *op) {
  auto backward = dyn_cast<rock::ConvBwdDataOp>(op);
  Arrangement all[] = {arrange(op, 0, "filter_layout", "gkc012"),
                       arrange(op, 1, "input_layout", "ngc012"),
                       arrange(op, 2, "output_layout", "ngk012")};
  Windows windows{bool(backward), all[0].groups, readIntegers(op, "strides"),
                  readIntegers(op, "dilations")};
  for (auto [index, side] : llvm::enumerate(readIntegers(op, "padding")))
    if (index % 2 == 0)
      windows.lows.push_back(side);
  auto readTensor = [&](unsigned operand) {
    Value value = op->getOperand(operand);
    return Tensor{all[operand].shape, read(makeView(value, all[operand].offsets)),
                  *getElementType(value.getType())};
  };
  Arrangement &result = all[backward ? 1 : 2];
  Value destination = op->getOperand(backward ? 1 : 2);
  Numbers sums = convolve(readTensor(backward ? 2 : 1), readTensor(0), result.shape, windows,
                          environment.matrixUnit);
  if (backward && backward.getUsesV4R1() == true)
    keepPhase(result, windows, backward.getKernelId() ? backward.getKernelId()->getSExtValue() : 0);
  write(makeView(destination, result.offsets), fitSums(std::move(sums), destination));
}
