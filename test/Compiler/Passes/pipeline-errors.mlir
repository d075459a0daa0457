// Loops that cannot be pipelined.
// RUN: rocmlir-opt %s --rock-pipeline --split-input-file --verify-diagnostics

func.func @f(%n: index, %x: memref<4xindex>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  // expected-error @+1 {{needs a constant trip count and a step of 1}}
  scf.for %i = %c0 to %n step %c1 {
    rock.stage { rock.yield }
  } {pipeline = #rock.pipeline<1>}
  return
}

// -----

func.func @f(%n: index, %x: memref<4xindex>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  // expected-error @+1 {{needs a constant trip count and a step of 1}}
  scf.for %i = %c0 to %c4 step %c4 {
    rock.stage { rock.yield }
  } {pipeline = #rock.pipeline<1>}
  return
}

// -----

func.func @f(%n: index, %x: memref<4xindex>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  // expected-error @+1 {{the initiation interval must be at least 1}}
  scf.for %i = %c0 to %c4 step %c1 {
    rock.stage { rock.yield }
  } {pipeline = #rock.pipeline<0>}
  return
}

// -----

func.func @f(%n: index, %x: memref<4xindex>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  scf.for %i = %c0 to %c4 step %c1 {
    // expected-error @+1 {{pipelined loops cannot nest}}
    scf.for %j = %c0 to %c4 step %c1 {} {pipeline = #rock.pipeline<1>}
  } {pipeline = #rock.pipeline<1>}
  return
}

// -----

func.func @f(%n: index, %x: memref<4xindex>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  scf.for %i = %c0 to %c4 step %c1 {
    // expected-error @+1 {{can hold only index arithmetic and barriers}}
    memref.store %i, %x[%i] : memref<4xindex>
    rock.stage { rock.yield }
  } {pipeline = #rock.pipeline<1>}
  return
}

// -----

func.func @f(%n: index, %x: memref<4xindex>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  // expected-error @+1 {{stage 1 would run before stage 0}}
  scf.for %i = %c0 to %c4 step %c1 {
    rock.stage { memref.store %i, %x[%i] : memref<4xindex> rock.yield } {lag = 1 : i32, cluster = 0 : i32}
    rock.stage { %v = memref.load %x[%i] : memref<4xindex> rock.yield } {lag = 0 : i32, cluster = 0 : i32}
  } {pipeline = #rock.pipeline<1>}
  return
}
