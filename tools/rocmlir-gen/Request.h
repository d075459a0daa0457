// All that rocmlir-gen's command line asks for.

#pragma once

#include "rocmlir/Compiler/Queries.h"
#include "rocmlir/Driver/Harness.h"
#include "rocmlir/Frontend/Problem.h"

namespace rocmlir {

struct Request {
  /// If set, print this and do nothing else.
  std::optional<std::string> help;
  /// Empty to generate the problem.
  std::string input;
  std::string output = "-";
  Problem problem;

  bool cloneHarness = false;
  bool addHarness = false;
  HarnessOptions harness;
  bool verifierKeepsPerfConfig = false;

  std::optional<TuningSpace> tuningSpace;
  bool tuningKey = false;
  std::optional<std::string> fusibilityFor;
  bool splitKLikelihood = false;
  bool indexRanges = false;

  int countQueries() const {
    return tuningSpace.has_value() + tuningKey + fusibilityFor.has_value() + splitKLikelihood +
           indexRanges;
  }
};

Result<Request> parseRequest(llvm::ArrayRef<std::string> words);

} // namespace rocmlir
