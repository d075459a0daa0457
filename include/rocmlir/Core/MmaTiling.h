// Repeats one matrix instruction over a workgroup's tile.
//
// Every product is C[m, n] += A[m, k] * B[n, k], oriented so that a thread's neighbouring
// accumulator registers run along n. An instruction does not care which rows, columns or k values
// it is given as long as its operands agree, so the tiling is free to renumber each axis. It uses
// that to give a thread longer runs along n, for wide stores, and along k, for wide LDS reads.
//
// Registers are ordered so that the emitter needs only counts:
//   A: instruction, k steps, m steps     B: instruction, k steps, n steps
//   C: instruction, n steps, m steps

#pragma once

#include "rocmlir/Core/Layout.h"

namespace rocmlir {

/// The layouts of one instruction, all in powers of two. Its threads are one wave or several.
struct MmaShape {
  Layout a, b, c;
  int64_t m() const { return c.shape()[0]; }
  int64_t n() const { return c.shape()[1]; }
  int64_t k() const { return a.shape()[1]; }
  int64_t threads() const { return c.threads.count(); }
};

struct MmaTiling {
  const MmaShape *instruction;
  int64_t m, n, k;
  /// How many issuers (waves, or groups of them) split each axis.
  int64_t issuersM = 1, issuersN = 1;
  /// The runs that a thread should hold; shorter ones result if the tile is too small.
  int64_t runN = 1, runK = 1;
  /// Neighbouring columns that go to as many instructions, so that one thread holds them of b.
  int64_t stepRunN = 1;
  /// The same for the rows of a.
  int64_t stepRunM = 1;

  Layout a() const;
  Layout b() const;
  Layout c() const;
};

} // namespace rocmlir
