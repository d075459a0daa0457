// One request to the C API, begun as MIGraphX begins it.

#pragma once

#include "mlir-c/Dialect/MIGraphX.h"
#include "mlir-c/Dialect/Rock.h"

#include <string>
#include <vector>

inline MlirStringRef textRef(std::string_view text) { return {text.data(), text.size()}; }

class Request {
public:
  explicit Request(const std::string &text);
  Request(const Request &) = delete;
  ~Request();

  /// Destroys `passes`.
  bool run(MlirPassManager passes);
  bool lower();
  bool compile(const MlirMIGraphXBackendOptions *options);
  /// Empty if it fails.
  std::string compile(const char *arch = "gfx950", const char *candidate = nullptr);
  std::vector<std::string> list(RocmlirTuningParamSetKind kind = RocmlirTuningParamSetKindQuick);
  std::string key();

  MlirContext context;
  MlirModule module;
  std::string errors;
  /// What mlirMIGraphXAddBackendPipeline last returned.
  bool optionsAccepted = false;
};

/// A function of %x, a square f32 matrix of type !m, whose `body` defines the result %r.
std::string makeKernel(int size, const std::string &body, const std::string &result = "!m",
                       const std::string &attributes = "");

inline const std::string product = "%r = migraphx.dot %x, %x : !m, !m -> !m\n";
inline const std::string productAnd = "%p = migraphx.dot %x, %x : !m, !m -> !m\n";
inline const std::string attention = productAnd + "%s = migraphx.softmax %p {axis = 1} : !m -> !m\n"
                                                  "%r = migraphx.dot %s, %x : !m, !m -> !m\n";
