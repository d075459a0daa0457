; I10: LLVM reads a vector at a run-time place in a register array with one extract, not sixteen.
; RUN: opt -S -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 -passes=amdgpu-promote-alloca %s | FileCheck %s

; CHECK-NOT: alloca [
; CHECK: bitcast <64 x i8> {{.*}} to <4 x i128>
; CHECK: extractelement <4 x i128>
; CHECK-NEXT: bitcast i128 {{.*}} to <16 x i8>
; CHECK-NOT: extractelement
define amdgpu_kernel void @pick(<64 x i8> %all, i32 %which, ptr addrspace(1) %out) #0 {
  %registers = alloca [4 x <16 x i8>], align 16, addrspace(5)
  store <64 x i8> %all, ptr addrspace(5) %registers, align 16
  %place = getelementptr <16 x i8>, ptr addrspace(5) %registers, i32 %which
  %one = load <16 x i8>, ptr addrspace(5) %place, align 16
  store <16 x i8> %one, ptr addrspace(1) %out
  ret void
}

attributes #0 = { "amdgpu-promote-alloca-to-vector-max-regs"="64" }
