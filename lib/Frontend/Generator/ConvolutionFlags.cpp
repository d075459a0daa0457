#include "ConvolutionFlags.h"

#include "rocmlir/Support/Try.h"

#include "llvm/ADT/StringSwitch.h"

using namespace llvm;
using namespace rocmlir;

static constexpr StringLiteral axisLetters = "hwd";

void rocmlir::addConvolutionFlags(FlagSet &flags, Problem &p) {
  flags.section("conv and conv_bwd_data, where h, w and d name the axes");
  flags.add("batchsize", p.batchSize, "Images");
  flags.add("in_channels", p.inChannels, "Of all groups together");
  flags.add("out_channels", p.outChannels, "Of all groups together");
  flags.add("fil_layout", p.filterLayout, "AXES", "The filter's axes in order (gkcyx)");
  flags.add("in_layout", p.inputLayout, "AXES", "The input's (ngchw)");
  flags.add("out_layout", p.outputLayout, "AXES", "The output's (ngkhw)");
  for (auto [letter, axis] : zip_equal(axisLetters, p.windows)) {
    auto add = [&](const Twine &name, int64_t &field, StringRef help) {
      flags.add(name.str(), field, letter == 'h' ? help : "");
    };
    add("in_" + Twine(letter), axis.input, "The input's length");
    add("fil_" + Twine(letter), axis.window, "The window's length");
    add("out_" + Twine(letter), axis.output, "The output's length, which follows from the rest");
    add("conv_stride_" + Twine(letter), axis.stride, "The step between windows (1)");
    add("dilation_" + Twine(letter), axis.dilation, "The step between taps (1)");
    add("padding_" + Twine(letter), axis.padding, "Zeros on both sides (0)");
    add("padding_" + Twine(letter) + "_l", axis.low, "Replaces that on the low side");
    add("padding_" + Twine(letter) + "_r", axis.high, "Replaces that on the high side");
  }
  flags.add("kernel_id", p.kernelId, "conv_bwd_data: computes only this phase");
  flags.add("v4r1", p.usesV4R1, "If 0, all phases are computed whatever -kernel_id says");
}

/// Keys call the filter's outputs N, and the output's channels C.
static std::string translateLayout(StringRef key, char renamed) {
  std::string layout = key.lower();
  llvm::replace(layout, renamed, 'k');
  return layout;
}

Result<std::vector<std::string>> rocmlir::translateConvolutionKey(ArrayRef<std::string> words) {
  size_t start = 0;
  while (start + 1 < words.size() &&
         !(words[start].starts_with("conv") && words[start + 1] == "-F"))
    ++start;
  if (start + 1 >= words.size())
    return words.vec();
  StringRef kind = StringRef(words[start]).drop_front(StringRef("conv").size());
  auto [data, filter] = StringSwitch<StringRef>(kind)
                            .Case("", "f32")
                            .Case("fp16", "f16")
                            .Case("bfp16", "bf16")
                            .Case("int8", "i8")
                            .Default(kind)
                            .split('_');
  std::vector<std::string> flags{"-operation", "conv", "-t",
                                 filter.empty() ? data.str() : (filter + "_" + data).str()};
  llvm::append_range(flags, words.take_front(start));
  for (size_t i = start + 1; i < words.size(); ++i) {
    StringRef word = words[i], value = i + 1 < words.size() ? StringRef(words[i + 1]) : "";
    if (word.size() != 2 || word[0] != '-' || value.empty() || word == "-h") {
      flags.push_back(word.str());
      continue;
    }
    ++i;
    // Lists of rocMLIR's problems keep these two from MIOpen's driver.
    if ((word == "-m" && value == "conv") || (word == "-t" && value == "1"))
      continue;
    if (word == "-F") {
      if (!is_contained({"1", "2", "4"}, value))
        return fail("-F: '", value.str(), "' is not 1 (forward) or 2 (backward data)");
      flags[1] = value == "1" ? "conv" : value == "2" ? "conv_bwd_data" : "conv_bwd_weight";
      continue;
    }
    flags.push_back(StringSwitch<StringRef>(word)
                        .Case("-f", "-fil_layout")
                        .Case("-I", "-in_layout")
                        .Case("-O", "-out_layout")
                        .Case("-n", "-batchsize")
                        .Case("-c", "-in_channels")
                        .Case("-k", "-out_channels")
                        .Case("-H", "-in_h")
                        .Case("-W", "-in_w")
                        .Case("-y", "-fil_h")
                        .Case("-x", "-fil_w")
                        .Case("-p", "-padding_h")
                        .Case("-q", "-padding_w")
                        .Case("-u", "-conv_stride_h")
                        .Case("-v", "-conv_stride_w")
                        .Case("-l", "-dilation_h")
                        .Case("-j", "-dilation_w")
                        .Default(word)
                        .str());
    flags.push_back(word == "-f"   ? translateLayout(value, 'n')
                    : word == "-O" ? translateLayout(value, 'c')
                                   : value.str());
  }
  return flags;
}

/// `letters` names the axes in their logical order, and `older` those of space once more.
static Result<Convolution::Shape> readLayout(StringRef flag, StringRef text, StringRef letters,
                                             StringRef older, size_t spaceAxes) {
  using enum Convolution::Axis;
  letters = letters.take_front(FirstSpace + spaceAxes);
  Convolution::Shape order;
  for (char letter : text.lower())
    order.push_back(
        int64_t(older.contains(letter) ? FirstSpace + older.find(letter) : letters.find(letter)));
  auto supply = [&](int64_t axis, int64_t *place) {
    if (!is_contained(order, axis))
      order.insert(std::min(place, order.end()), axis);
  };
  supply(Group, letters[Batch] == 'k' ? order.begin() : find(order, Batch) + 1);
  if (spaceAxes > 2)
    supply(FirstSpace + 2, find(order, FirstSpace + 1) + 1);
  auto all = seq<int64_t>(letters.size());
  if (!std::is_permutation(order.begin(), order.end(), all.begin(), all.end()))
    return fail("-", flag.str(), ": '", text.str(), "' does not hold each of '", letters.str(),
                "' once");
  return order;
}

Result<Convolution> rocmlir::describeConvolution(const Problem &p) {
  for (auto [flag, channels] :
       {std::pair("in_channels", p.inChannels), {"out_channels", p.outChannels}})
    if (channels % p.g)
      return fail("the ", p.g, " groups do not divide -", flag, " ", channels);
  Convolution convolution{p.operation == "conv_bwd_data", p.batchSize, p.g, p.inChannels / p.g,
                          p.outChannels / p.g};
  const WindowFlags &depth = p.windows.back();
  bool hasDepth = depth.input || depth.window;
  if (!hasDepth && (depth.output > 1 || depth.stride != 1 || depth.dilation != 1 || depth.padding ||
                    depth.low > 0 || depth.high > 0))
    return fail("a flag of the axis d needs -in_d and -fil_d");
  for (auto [letter, axis] : zip(axisLetters.take_front(2 + hasDepth), p.windows)) {
    if (!axis.input || !axis.window)
      return fail("-in_", letter, " and -fil_", letter, " must be given");
    convolution.axes.push_back({axis.input, axis.window, axis.stride, axis.dilation,
                                axis.low == -1 ? axis.padding : axis.low,
                                axis.high == -1 ? axis.padding : axis.high});
  }
  if (convolution.isBackward && p.usesV4R1 && p.kernelId != -1)
    convolution.phase = p.kernelId;
  if (std::string fault = convolution.findFault(); !fault.empty())
    return fail("the convolution ", fault);
  for (auto [letter, given, axis] : zip(axisLetters, p.windows, convolution.axes))
    if (given.output && given.output != axis.getOutput())
      return fail("-out_", letter, " is ", given.output, ", but the other flags make it ",
                  axis.getOutput());

  size_t count = convolution.axes.size();
  Result<Convolution::Shape> orders[] = {
      readLayout("fil_layout", p.filterLayout, "gkc012", "yxz", count),
      readLayout("in_layout", p.inputLayout, "gnc012", "hwd", count),
      readLayout("out_layout", p.outputLayout, "gnk012", "hwd", count)};
  for (auto [order, read] : zip_equal(convolution.orders, orders)) {
    ROCMLIR_TRY(read);
    order = *read;
  }
  return convolution;
}
