"""rocmlir-bench: our kernels against Triton's under one cycle model, and the gate on BERT."""
