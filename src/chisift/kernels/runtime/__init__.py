"""What the kernels run on: the compiler, its cache, threads and memory."""
