target_sources(${library} PRIVATE
  ladder.cpp matmul_naive.cu matmul_shared_tiles.cu matmul_register_tiles.cu matmul_vector_loads.cu
  matmul_tensor_cores.cu conv_direct.cu conv_im2col.cu conv_implicit_gemm.cu)
target_sources(ringlet_hopper PRIVATE matmul_hopper.cu)
