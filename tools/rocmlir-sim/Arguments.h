// A kernel's arguments as the command line gives them, and its buffers as files.

#pragma once

#include "rocmlir/Runtime/ElementTypes.h"
#include "rocmlir/Sim/Sim.h"
#include "rocmlir/Support/Files.h"

namespace rocmlir {

class SimArguments {
public:
  SimArguments(const sim::KernelInfo &kernel, sim::Memory &memory);

  /// Takes I=VALUE.
  Status set(std::string_view binding);
  /// Takes I=PATH, after all calls of `set`.
  Status addOutput(std::string_view binding);
  /// The argument bytes. Every argument must have been set, unless `inventBuffers` lets a missing
  /// buffer be zeros without end.
  Result<std::vector<uint8_t>> pack(bool inventBuffers);
  Status writeOutputs(FileBatch &files) const;

private:
  struct Value {
    std::string bytes;
    /// For a buffer: its contents, and how a .npy file shows them.
    std::optional<std::string_view> contents;
    const ElementType *type = nullptr;
    std::vector<int64_t> shape;
  };

  Result<std::pair<size_t, std::string>> split(std::string_view flag,
                                               std::string_view binding) const;
  Result<Value> parse(const std::string &text);
  Result<Value> makeBuffer(uint64_t bytes, std::string_view data = {},
                           const ElementType *type = nullptr, std::vector<int64_t> shape = {});

  const sim::KernelInfo &kernel;
  sim::Memory &memory;
  std::vector<std::optional<Value>> values;
  std::vector<std::pair<size_t, std::string>> outputs;
};

} // namespace rocmlir
