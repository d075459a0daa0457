// The instruction families. Each `bind` fills in an Instruction from its syntax, or returns false
// if the instruction is not one that the family implements.

#pragma once

#include "lib/Sim/Code/Syntax.h"
#include "lib/Sim/Run/Wave.h"

namespace rocmlir::sim {

bool bindControl(Instruction &instruction, const Syntax &syntax);
bool bindScalar(Instruction &instruction, const Syntax &syntax);
bool bindScalarAccess(Instruction &instruction, const Syntax &syntax);
bool bindVector(Instruction &instruction, const Syntax &syntax, const Chip &chip);
bool bindLaneMove(Instruction &instruction, const Syntax &syntax);
bool bindNarrowConversion(Instruction &instruction, const Syntax &syntax, const Chip &chip);
bool bindMatrix(Instruction &instruction, const Syntax &syntax, const Chip &chip);
bool bindLds(Instruction &instruction, const Syntax &syntax);
bool bindGlobal(Instruction &instruction, const Syntax &syntax, const Chip &chip);

/// Fills sourceLanes and writableLanes.
bool bindDpp(Instruction &instruction, const Syntax &syntax);
/// Applies an SDWA selector such as src0_sel:BYTE_1.
void bindField(Operand &operand, const Syntax &syntax, std::string_view selector);

/// Compiles `Body`, and all that it calls, for the baseline host and for AVX2; `best` picks one.
template <auto Body>
struct Multiversioned;

template <typename... Arguments, void (*Body)(Arguments...)>
struct Multiversioned<Body> {
#ifdef __x86_64__
  [[gnu::target("avx2,fma,f16c,bmi,bmi2"), gnu::flatten]] static void wide(Arguments... arguments) {
    Body(arguments...);
  }
  static auto best() { return __builtin_cpu_supports("x86-64-v3") ? wide : Body; }
#else
  static auto best() { return Body; }
#endif
};

/// For the parts of a multiversioned body.
#define ROCMLIR_INLINE [[gnu::always_inline]] inline

ROCMLIR_INLINE void writeLanes(Lanes &to, const Lanes &from, uint64_t lanes) {
  if (lanes == allLanes) {
    to = from;
    return;
  }
  for (unsigned lane : LanesOf{lanes})
    to[lane] = from[lane];
}

} // namespace rocmlir::sim
