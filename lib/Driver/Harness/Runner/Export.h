#pragma once

/// A function that code under mlir-runner calls by name.
#define RUNNER_EXPORT extern "C" __attribute__((visibility("default")))
