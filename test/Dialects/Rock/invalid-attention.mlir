// What the verifier of rock.attention says.
// RUN: rocmlir-opt %s --split-input-file --verify-diagnostics

func.func @f(%q: memref<4x2x3xi8>, %k: memref<4x3x5xf16>, %v: memref<4x5x6xf16>, %o: memref<4x2x6xf16>) {
  // expected-error @+1 {{mixes integer and float Q and K}}
  rock.attention {
    qk = %q * %k : memref<4x2x3xi8>, memref<4x3x5xf16>
    %o = softmax(qk) * %v : memref<4x5x6xf16> -> memref<4x2x6xf16>
  }
  return
}

// -----

func.func @f(%q: memref<4x2x3xf16>, %k: memref<4x3x5xf16>, %v: memref<4x5x6xi8>, %o: memref<4x2x6xf16>) {
  // expected-error @+1 {{V has elements of type 'i8'}}
  rock.attention {
    qk = %q * %k : memref<4x2x3xf16>, memref<4x3x5xf16>
    %o = softmax(qk) * %v : memref<4x5x6xi8> -> memref<4x2x6xf16>
  }
  return
}

// -----

func.func @f(%q: memref<4x2x3xf16>, %k: memref<4x3x5xf16>, %v: memref<4x5x6xf16>, %o: memref<4x2x6xf16>) {
  // expected-error @+1 {{softmaxType must be f32, f16 or bf16}}
  rock.attention {
    qk = %q * %k : memref<4x2x3xf16>, memref<4x3x5xf16>
    %o = softmax(qk) * %v : memref<4x5x6xf16> -> memref<4x2x6xf16>
  } {softmaxType = i32}
  return
}

// -----

func.func @f(%q: memref<4x2x3xf16>, %k: memref<4x3x5xf16>, %v: memref<4x5x6xf16>, %o: memref<4x2x6xf16>) {
  // expected-error @+1 {{only allows the store method 'set'}}
  rock.attention {
    qk = %q * %k : memref<4x2x3xf16>, memref<4x3x5xf16>
    %o = softmax(qk) * %v : memref<4x5x6xf16> -> memref<4x2x6xf16>
  } {storeMethod = #rock<StoreMethod atomic_add>}
  return
}

// -----

func.func @f(%q: memref<4x2x3xf16>, %k: memref<4x3x5xf16>, %v: memref<4x5x6xf16>, %o: memref<4x2x6xf16>) {
  // expected-error @+1 {{numHeadsKV (3) must divide numHeadsQ (4)}}
  rock.attention {
    qk = %q * %k : memref<4x2x3xf16>, memref<4x3x5xf16>
    %o = softmax(qk) * %v : memref<4x5x6xf16> -> memref<4x2x6xf16>
  } {numHeadsQ = 4 : i32, numHeadsKV = 3 : i32}
  return
}

// -----

func.func @f(%q: memref<4x2x3xf16>, %k: memref<4x3x5xf16>, %v: memref<4x5x6xf16>, %o: memref<4x2x6xf16>) {
  // expected-error @+1 {{numHeadsQ (3) must divide the batch of Q (4)}}
  rock.attention {
    qk = %q * %k : memref<4x2x3xf16>, memref<4x3x5xf16>
    %o = softmax(qk) * %v : memref<4x5x6xf16> -> memref<4x2x6xf16>
  } {numHeadsQ = 3 : i32}
  return
}

// -----

func.func @f(%q: memref<4x2x3xf16>, %k: memref<4x3x5xf16>, %v: memref<4x5x6xf16>, %o: memref<4x2x6xf16>) {
  // expected-error @+1 {{the batch of K is 4, but must be 2}}
  rock.attention {
    qk = %q * %k : memref<4x2x3xf16>, memref<4x3x5xf16>
    %o = softmax(qk) * %v : memref<4x5x6xf16> -> memref<4x2x6xf16>
  } {numHeadsQ = 2 : i32}
  return
}

// -----

func.func @f(%q: memref<4x2x3xf16>, %k: memref<4x3x5xf16>, %v: memref<2x5x6xf16>, %o: memref<4x2x6xf16>) {
  // expected-error @+1 {{the batch is 4 in K but 2 in V}}
  rock.attention {
    qk = %q * %k : memref<4x2x3xf16>, memref<4x3x5xf16>
    %o = softmax(qk) * %v : memref<2x5x6xf16> -> memref<4x2x6xf16>
  }
  return
}

// -----

func.func @f(%q: memref<4x2x3xf16>, %k: memref<4x7x5xf16>, %v: memref<4x5x6xf16>, %o: memref<4x2x6xf16>) {
  // expected-error @+1 {{the head size is 3 in Q but 7 in K}}
  rock.attention {
    qk = %q * %k : memref<4x2x3xf16>, memref<4x7x5xf16>
    %o = softmax(qk) * %v : memref<4x5x6xf16> -> memref<4x2x6xf16>
  }
  return
}

// -----

func.func @f(%q: memref<4x2x3xf16>, %k: memref<4x3x5xf16>, %v: memref<4x7x6xf16>, %o: memref<4x2x6xf16>) {
  // expected-error @+1 {{the key length is 5 in K but 7 in V}}
  rock.attention {
    qk = %q * %k : memref<4x2x3xf16>, memref<4x3x5xf16>
    %o = softmax(qk) * %v : memref<4x7x6xf16> -> memref<4x2x6xf16>
  }
  return
}

// -----

func.func @f(%q: memref<4x2x3xf16>, %k: memref<4x3x5xf16>, %v: memref<4x5x6xf16>, %o: memref<4x7x6xf16>) {
  // expected-error @+1 {{the query length is 2 in Q but 7 in the output}}
  rock.attention {
    qk = %q * %k : memref<4x2x3xf16>, memref<4x3x5xf16>
    %o = softmax(qk) * %v : memref<4x5x6xf16> -> memref<4x7x6xf16>
  }
  return
}

// -----

func.func @f(%q: memref<4x2x3xf16>, %k: memref<4x3x5xf16>, %v: memref<4x5x6xf16>, %o: memref<4x2x7xf16>) {
  // expected-error @+1 {{the head size is 6 in V but 7 in the output}}
  rock.attention {
    qk = %q * %k : memref<4x2x3xf16>, memref<4x3x5xf16>
    %o = softmax(qk) * %v : memref<4x5x6xf16> -> memref<4x2x7xf16>
  }
  return
}

// -----

func.func @f(%q: memref<4x2x3xf16>, %k: memref<4x3x5xf16>, %v: memref<4x5x6xf16>, %o: memref<4x2x6xf16>) {
  // expected-error @+1 {{needs lse with splitKV above 1}}
  rock.attention {
    qk = %q * %k : memref<4x2x3xf16>, memref<4x3x5xf16>
    %o = softmax(qk) * %v : memref<4x5x6xf16> -> memref<4x2x6xf16>
  } {splitKV = 2 : i32}
  return
}

// -----

func.func @f(%q: memref<4x2x3xf16>, %k: memref<4x3x5xf16>, %v: memref<4x5x6xf16>, %o: memref<4x2x6xf16>, %l: memref<8x2xf32>) {
  // expected-error @+1 {{the batch of the output is 4, but must be 8}}
  rock.attention {
    qk = %q * %k : memref<4x2x3xf16>, memref<4x3x5xf16>
    lse = %l : memref<8x2xf32>
    %o = softmax(qk) * %v : memref<4x5x6xf16> -> memref<4x2x6xf16>
  } {splitKV = 2 : i32}
  return
}

// -----

func.func @f(%q: memref<4x2x3xf16>, %k: memref<4x3x5xf16>, %v: memref<4x5x6xf16>, %o: memref<4x2x6xf16>, %l: memref<4x5xf32>) {
  // expected-error @+1 {{lse has shape [4, 5], but must have [4, 2]}}
  rock.attention {
    qk = %q * %k : memref<4x2x3xf16>, memref<4x3x5xf16>
    lse = %l : memref<4x5xf32>
    %o = softmax(qk) * %v : memref<4x5x6xf16> -> memref<4x2x6xf16>
  }
  return
}

// -----

func.func @f(%q: memref<4x2x3xf16>, %k: memref<4x3x5xf16>, %v: memref<4x5x6xf16>, %o: memref<4x2x6xf16>, %n: memref<1xi32>) {
  // expected-error @+1 {{currentSeqLen has shape [1], but must have [4]}}
  rock.attention {
    qk = %q * %k : memref<4x2x3xf16>, memref<4x3x5xf16>
    currentSeqLen = (%n : memref<1xi32>)
    %o = softmax(qk) * %v : memref<4x5x6xf16> -> memref<4x2x6xf16>
  }
  return
}

// -----

func.func @f(%q: memref<4x2x3xf16>, %k: memref<4x3x5xf16>, %v: memref<4x5x6xf16>, %o: memref<4x2x6xf16>, %n: memref<4xi64>) {
  // expected-error @+1 {{currentSeqLen has elements of type 'i64', but must be i32}}
  rock.attention {
    qk = %q * %k : memref<4x2x3xf16>, memref<4x3x5xf16>
    currentSeqLen = (%n : memref<4xi64>)
    %o = softmax(qk) * %v : memref<4x5x6xf16> -> memref<4x2x6xf16>
  }
  return
}

// -----

func.func @f(%q: memref<4x2x3xf16>, %k: memref<4x3x5xf16>, %v: memref<4x5x6xf16>, %o: memref<4x2x6xf16>, %p: memref<4xi32>) {
  // expected-error @+1 {{needs 'causal' with prefixOffset}}
  rock.attention {
    qk = %q * %k : memref<4x2x3xf16>, memref<4x3x5xf16>
    prefixOffset = (%p : memref<4xi32>)
    %o = softmax(qk) * %v : memref<4x5x6xf16> -> memref<4x2x6xf16>
  }
  return
}

// -----

func.func @f(%q: memref<4x2x3xf16>, %k: memref<4x3x5xf16>, %v: memref<4x5x6xf16>, %o: memref<4x2x6xf16>, %p: memref<2xi32>) {
  // expected-error @+1 {{prefixOffset has shape [2], but must have [4]}}
  rock.attention {
    qk = %q * %k : memref<4x2x3xf16>, memref<4x3x5xf16>
    prefixOffset = (%p : memref<2xi32>)
    causal
    %o = softmax(qk) * %v : memref<4x5x6xf16> -> memref<4x2x6xf16>
  }
  return
}

// -----

func.func @f(%q: memref<4x2x3xf16>, %k: memref<4x3x5xf16>, %v: memref<4x5x6xf16>, %o: memref<4x2x6xf16>) {
  // expected-error @+1 {{needs currentSeqLen with slidingWindowSize}}
  rock.attention {
    qk = %q * %k : memref<4x2x3xf16>, memref<4x3x5xf16>
    slidingWindowSize = 2
    %o = softmax(qk) * %v : memref<4x5x6xf16> -> memref<4x2x6xf16>
  }
  return
}

// -----

func.func @f(%q: memref<4x2x3xf16>, %k: memref<4x3x5xf16>, %v: memref<4x5x6xf16>, %o: memref<4x2x6xf16>, %n: memref<4xi32>) {
  // expected-error @+1 {{slidingWindowSize must be positive}}
  rock.attention {
    qk = %q * %k : memref<4x2x3xf16>, memref<4x3x5xf16>
    currentSeqLen = (%n : memref<4xi32>)
    slidingWindowSize = -2
    %o = softmax(qk) * %v : memref<4x5x6xf16> -> memref<4x2x6xf16>
  }
  return
}

// -----

func.func @f(%q: memref<4x2x3xf16>, %k: memref<4x3x5xf16>, %v: memref<4x5x6xf16>, %o: memref<4x2x6xf16>) {
  // expected-error @+1 {{has 'causal' twice}}
  rock.attention {
    qk = %q * %k : memref<4x2x3xf16>, memref<4x3x5xf16>
    causal
    causal
    %o = softmax(qk) * %v : memref<4x5x6xf16> -> memref<4x2x6xf16>
  }
  return
}

// -----

func.func @f(%q: memref<4x2x3xf16>, %k: memref<4x3x5xf16>, %v: memref<4x5x6xf16>, %o: memref<4x2x6xf16>) {
  // expected-error @+1 {{region has 1 arguments, but needs 2}}
  rock.attention {
    qk = %q * %k : memref<4x2x3xf16>, memref<4x3x5xf16>
    qk = elementwise {
    ^bb0(%r0: memref<4x2x5xf16>):
      memref.copy %r0, %r0 : memref<4x2x5xf16> to memref<4x2x5xf16>
      rock.yield
    }
    %o = softmax(qk) * %v : memref<4x5x6xf16> -> memref<4x2x6xf16>
  }
  return
}

// -----

func.func @f(%q: memref<4x2x3xf16>, %k: memref<4x3x5xf16>, %v: memref<4x5x6xf16>, %o: memref<4x2x6xf16>) {
  // expected-error @+1 {{region argument 1 has 8 elements, but the first product has 40}}
  rock.attention {
    qk = %q * %k : memref<4x2x3xf16>, memref<4x3x5xf16>
    qk = elementwise {
    ^bb0(%r0: memref<4x2x5xf16>, %r1: memref<4x2xf16>):
      memref.copy %r0, %r0 : memref<4x2x5xf16> to memref<4x2x5xf16>
      rock.yield
    }
    %o = softmax(qk) * %v : memref<4x5x6xf16> -> memref<4x2x6xf16>
  }
  return
}

// -----

func.func @f(%q: memref<4x2x3xi8>, %k: memref<4x3x5xi8>, %v: memref<4x5x6xf16>, %o: memref<4x2x6xf16>) {
  // expected-error @+1 {{region argument 0 must hold i32}}
  rock.attention {
    qk = %q * %k : memref<4x2x3xi8>, memref<4x3x5xi8>
    qk = elementwise {
    ^bb0(%r0: memref<4x2x5xf16>, %r1: memref<4x2x5xf16>):
      memref.copy %r0, %r0 : memref<4x2x5xf16> to memref<4x2x5xf16>
      rock.yield
    }
    %o = softmax(qk) * %v : memref<4x5x6xf16> -> memref<4x2x6xf16>
  }
  return
}

// -----

func.func @f(%q: memref<4x2x3xf16>, %k: memref<4x3x5xf16>, %v: memref<4x5x6xf16>, %o: memref<4x2x6xf16>) {
  // expected-error @+1 {{region argument 1 is}}
  rock.attention {
    qk = %q * %k : memref<4x2x3xf16>, memref<4x3x5xf16>
    qk = elementwise otherIns(%q : memref<4x2x3xf16>) {
    ^bb0(%r0: memref<4x2x5xf16>, %r1: memref<4x2x5xf16>, %r2: memref<4x2x5xf16>):
      memref.copy %r0, %r0 : memref<4x2x5xf16> to memref<4x2x5xf16>
      rock.yield
    }
    %o = softmax(qk) * %v : memref<4x5x6xf16> -> memref<4x2x6xf16>
  }
  return
}

// -----

func.func @f(%q: memref<4x2x3xf16>, %k: memref<4x3x5xf16>, %v: memref<4x5x6xf16>, %o: memref<4x2x6xf16>) {
  // expected-error @+1 {{region must end in a rock.yield with no operands}}
  rock.attention {
    qk = %q * %k : memref<4x2x3xf16>, memref<4x3x5xf16>
    qk = elementwise {
    ^bb0(%r0: memref<4x2x5xf16>, %r1: memref<4x2x5xf16>):
      memref.copy %r0, %r0 : memref<4x2x5xf16> to memref<4x2x5xf16>
      rock.yield %r0 : memref<4x2x5xf16>
    }
    %o = softmax(qk) * %v : memref<4x5x6xf16> -> memref<4x2x6xf16>
  }
  return
}

// -----

func.func @f(%q: memref<4x2x3xf16>, %k: memref<4x3x5xf16>, %v: memref<4x5x6xf16>, %o: memref<4x2x6xf16>) {
  // expected-error @+1 {{has otherIns, but no region that uses them}}
  rock.attention {
    qk = %q * %k : memref<4x2x3xf16>, memref<4x3x5xf16>
    qk = elementwise otherIns(%q : memref<4x2x3xf16>) {}
    %o = softmax(qk) * %v : memref<4x5x6xf16> -> memref<4x2x6xf16>
  }
  return
}

// -----

func.func @f(%x: tensor<3x3xf32>) {
  %last = arith.constant dense<3> : tensor<1xi32>
  // expected-error @+1 {{currentSeqLen 3 is the index of the last valid key, but there are only 3 keys}}
  %r = rock.attention {
    qk = %x * %x : tensor<3x3xf32>, tensor<3x3xf32>
    currentSeqLen = (%last : tensor<1xi32>)
    %x = softmax(qk) * %x : tensor<3x3xf32> -> tensor<3x3xf32>
  } -> tensor<3x3xf32>
  return
}

// -----

func.func @f(%q: memref<1x4x4xf32>, %s: memref<3xf32>, %o: memref<1x4x4xf32>) {
  // expected-error @+1 {{sinks has shape [3], but must have [1]}}
  rock.attention {
    qk = %q * %q : memref<1x4x4xf32>, memref<1x4x4xf32>
    sinks = (%s : memref<3xf32>)
    %o = softmax(qk) * %q : memref<1x4x4xf32> -> memref<1x4x4xf32>
  }
  return
}

// -----

func.func @f(%q: memref<1x4x4xf32>, %s: memref<3xf32>, %o: memref<1x4x4xf32>) {
  // expected-error @+1 {{needs 'causal' with causalWindow}}
  rock.attention {
    qk = %q * %q : memref<1x4x4xf32>, memref<1x4x4xf32>
    causalWindow = 2
    %o = softmax(qk) * %q : memref<1x4x4xf32> -> memref<1x4x4xf32>
  }
  return
}

// -----

func.func @f(%q: memref<1x4x4xf32>, %s: memref<3xf32>, %o: memref<1x4x4xf32>) {
  // expected-error @+1 {{causalWindow must be a positive i32}}
  rock.attention {
    qk = %q * %q : memref<1x4x4xf32>, memref<1x4x4xf32>
    causal causalWindow = 0
    %o = softmax(qk) * %q : memref<1x4x4xf32> -> memref<1x4x4xf32>
  }
  return
}

// -----

func.func @f(%q: memref<1x4x4xf32>, %n: memref<1xi32>, %o: memref<1x4x4xf32>) {
  // expected-error @+1 {{needs 'causal' with causalQueries}}
  rock.attention {
    qk = %q * %q : memref<1x4x4xf32>, memref<1x4x4xf32>
    causalQueries = (%n : memref<1xi32>)
    %o = softmax(qk) * %q : memref<1x4x4xf32> -> memref<1x4x4xf32>
  }
  return
}
