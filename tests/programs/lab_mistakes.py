"""What students get wrong: edits of our solutions, the checks that each loses, and words of its first message."""

import pytest


def mistake(lab, what, edits, lost, words, in_ci=False, is_right=False):
    marks = () if in_ci else pytest.mark.slow
    return pytest.param(lab, edits, lost.split(), words, is_right, id=f"{lab}: {what}", marks=marks)


def naive(*arguments, **options):
    """Its results are right, but it wastes something."""
    return mistake(*arguments, **options, is_right=True)


HALVING = """  for (unsigned half = kBlockThreads / 2; half >= blockDim.x; half /= 2) {
    if (half <= thread && thread < 2 * half) {
      for (int i = 0; i < kSize; ++i) handed[i][thread] = sum[i];
    }
    __syncthreads();
    if (thread < half) {"""
INTERLEAVED = """for (unsigned half = blockDim.x; half < kBlockThreads; half *= 2) {
    if (thread / half % 2 == 1 && thread % half < blockDim.x) {
      for (int i = 0; i < kSize; ++i) handed[i][thread] = sum[i];
    }
    __syncthreads();
    if (thread % (2 * half) < blockDim.x) {"""
TILE_COPIES = "a_tile[y][x] = a.load(row, first + x);\n    b_tile[y][x] = b.load(first + y, col);"
DOWN_COLUMNS = {"a_tile[y][x] = a.load(row, first + x)": "a_tile[x][y] = a.load(row - y + x, first + y)"}
SCATTERED_SUM = """__shared__ float sums[kBlockThreads][2];
    sums[threadIdx.x][0] = sum;
    __syncthreads();
    sum = 0;
    for (int lane = 0; lane < team; ++lane) sum += sums[threadIdx.x / team * team + lane][0];
    return {largest, argmax, logf(sum),"""

# fmt: off
MISTAKES = [
    mistake("tape", "runs dead ends",
            {"if (std::exchange(entry.output->written, false))": "entry.output->written = false;"},
            "dead_ends on_ready", "without a gradient for its output"),
    mistake("tape", "ready at the first use", {"input->uses == 0 && ": ""},
            "on_ready second_step", "expected the order"),
    mistake("tape", "keeps gradients", {"std::exchange(entry.output->value, {})": "entry.output->value"},
            "memory", "still has its memory"),

    mistake("softmax", "does not subtract the largest",
            {"expf(logit - largest)": "expf(logit)", "(sum, team)),": "(sum, team)) - largest,"},
            "large_logits", "got inf"),
    naive("softmax", "gives each lane a run of columns",
            {"int col = first_col(); col < logits.cols; col += col_step()":
             "int packets = (logits.cols + col_step() - 1) / col_step(), col = first_col() * packets;"
             "packets-- > 0 && col < logits.cols; col += P::kSize"},
            "coalescing", "unused: expected at most 25, got"),
    naive("softmax", "sums through strided shared memory",
            {"return {largest, argmax, logf(warp_sum(sum, team)),": SCATTERED_SUM},
            "bank_conflicts", "loss.cu:"),
    mistake("softmax", "does not wait for the kernel before",
            {"Matrix<P> dlogits) {\n  follow_previous_kernel();": "Matrix<P> dlogits) {"},
            "gradient large_logits awkward_sizes unlabelled_rows coalescing bank_conflicts",
            "early start without a wait"),
    mistake("softmax", "loads past the last row", {"if (row() >= logits.rows) return;": ""},
            "awkward_sizes", "out of bounds"),
    mistake("softmax", "lets the last of equals win", {"col < argmax": "col > argmax"},
            "accuracy", "argmax is the label: expected"),

    mistake("matmul", "has one barrier", {"__syncthreads();  // Nobody": "// Nobody"},
            "many_tiles ragged_edges coalescing reuse bank_conflicts", "at kernels/cuda/ladder/matmul_shared_tiles.cu"),
    naive("matmul", "has no tiles", {TILE_COPIES: "", "a_tile[y][k] * b_tile[k][x]":
                                       "a.load(row, first + k) * b.load(first + k, col)"},
            "reuse", "global loads: expected at most"),
    naive("matmul", "copies down columns", DOWN_COLUMNS, "coalescing bank_conflicts", "at most 25, got", in_ci=True),
    naive("matmul", "copies down padded columns", {**DOWN_COLUMNS, "a_tile[kSide][kSide]": "a_tile[kSide][33]"},
            "coalescing", "unused: expected at most 25, got"),
    naive("matmul", "transposes a tile", {"b_tile[y][x]": "b_tile[x][y]", "b_tile[k][x]": "b_tile[x][k]"},
            "bank_conflicts", "bank conflicts: expected at most 0"),
    mistake("matmul", "reads past the edge", {"b.load(first + y, col)": "b.data[(first + y) * b.cols + col]"},
            "ragged_edges", "out of bounds"),

    mistake("conv_backward", "forgets the stride", {"y + window.pad.h - p * window.stride.h": "y + window.pad.h - p"},
            "dx_stride dx_oblong", "dx[0, 2, 0, 0]: expected"),
    mistake("conv_backward", "always overwrites", {"define(dw,": "define(overwrite(dw.view),"},
            "slots", "accumulated, dw["),

    mistake("ring", "leaves each sum with a neighbour",
            {"int turn = 1; turn < size(); ++turn": "int turn = 0; turn < size() - 1; ++turn"},
            "reduce_scatter any_size traffic late_sums", " of 2, buffer[", in_ci=True),
    naive("ring", "takes a turn too many", {"turn < size() - 1": "turn < size()"},
            "traffic", "expected 6, got 7"),
    mistake("ring", "does not wait for the sums", {"  wait_for_sums();": ""}, "late_sums", "of 3, buffer["),
    mistake("ring", "waits for the sums only before gathering",
            {"  wait_for_sums();\n}": "}", "all_gather(View buffer) {": "all_gather(View buffer) { wait_for_sums();"},
            "late_sums", "of 3, buffer["),
    mistake("ring", "has a negative neighbour", {"rank() + size() - 1": "rank() - 1"},
            "reduce_scatter all_gather any_size traffic late_sums", "and -1"),

    mistake("sharded_adam", "clips by its own slices' norm", {"collectives_.all_reduce(squared_norm_.view());": ""},
            "clipping overlap", "the norm: expected"),
    mistake("sharded_adam", "never clips",
            {"clipped_gradient(update, i);": "update.gradients.row()[i];", ".squared_norm = squared_norm,": ""},
            "clipping overlap", "expected"),
    mistake("sharded_adam", "shares moments between buckets", {"bucket.begin / collectives_.size());": "0);"},
            "one_rank many_buckets clipping overlap bf16", "after step 1"),
    mistake("sharded_adam", "reads sums that are under way", {"wait_for(last_sent_);\n  side_.zero": "side_.zero"},
            "overlap", "expected"),
    mistake("sharded_adam", "corrects the bias for one step", {"std::pow(adam.beta2, t)": "adam.beta2"},
            "later_steps weight_decay", "after step 3 of Adam"),

    mistake("vectors", "drops the tail of a sum",
            {"  for (; i < count; ++i) sum += GetLane(term(CappedTag<float, 1>(), i));": ""},
            "any_count sum_squares width", "the sum of"),
    mistake("vectors", "adds as the tasks come",
            {"blocks[i] = HWY": "blocks[0] += HWY", "blocks + count,": "blocks + 1,",
             "    threads_.run(count,": "blocks[0] = 0; threads_.run(count,"},
            "same_bits", "one thread gave"),
    naive("vectors", "uses single lanes", {"  for (; i + kLanes <= count; i += kLanes) body(Floats(), i);": "",
                                           "  for (; i + kFew <= count; i += kFew) body(few, i);": ""},
          "width", "calls for"),

    mistake("first_kernel", "forgets the block", {"blockIdx.x * blockDim.x + threadIdx.x": "threadIdx.x"},
            "many_blocks any_size memory neighbours whole_gpu", "sum[256] of 2048"),
    mistake("first_kernel", "has no spare threads in mind", {"if (i < count) ": ""},
            "any_size memory", "out of bounds"),
    mistake("first_kernel", "does not check the launch", {'check(cudaGetLastError(), "the launch");': ""},
            "errors", "nothing was thrown"),
    mistake("first_kernel", "ignores the stream", {", 0, stream>>>": ">>>"}, "stream", "expected 1, got 0"),
    naive("first_kernel", "has one block, with a run for each thread",
          {"<<<blocks,": "<<<1,", "if (i < count) sum[i] = a[i] + b[i];":
           "for (int run = (count - 1) / blockDim.x + 1, j = i * run; j < min(count, (i + 1) * run); ++j)"
           " sum[j] = a[j] + b[j];"},
          "neighbours whole_gpu", "is from examples/first_kernel/add.cu:"),

    mistake("reduce", "gives the sum to lane 0 alone", {"__shfl_xor_sync": "__shfl_down_sync"},
            "warp_sum teams block_sum block_sum_again shuffles", "the result in thread ["),
    mistake("reduce", "has one barrier", {"__syncthreads();  // The next": "// The next"},
            "block_sum_again", "shared-memory race"),
    naive("reduce", "lets every second thread work", {HALVING: INTERLEAVED}, "divergence",
          "is from kernels/cuda/common/reduce.cuh:"),
    naive("reduce", "keeps a thread's floats together",
          {"handed[kSize][kBlockThreads]": "handed[kBlockThreads][kSize + 2]", "handed[i][thread]": "handed[thread][i]",
           "handed[i][thread + half]": "handed[thread + half][i]"}, "bank_conflicts", "expected at most 0"),

    mistake("atomics", "has no fence", {"__threadfence();  // This": "// This"},
            "hand_over sum any_size same_bits few_atomics coalescing", "global-memory race"),
    mistake("atomics", "leaves the counter full", {"atomicInc(counter, others)": "atomicAdd(counter, 1)"},
            "next_launch same_bits", "blocks that got true: expected 1, got 0"),
    mistake("atomics", "adds its own part first",
            {"  sum = 0;\n": "", "sum += __ldcg(block_sums + block);\n  sum = block_sum(sum);": ";"
             "for (unsigned b = 0; b < gridDim.x; ++b) sum += b == blockIdx.x ? 0 : __ldcg(block_sums + b);"},
            "same_bits", "launch 1 gave"),
    naive("atomics", "counts every warp", {"  if (threadIdx.x == 0 && threadIdx.y == 0) {":
            "if (threadIdx.x % 32 == 0) {",
                                           "= blocks - 1;": "= blocks * blockDim.x * blockDim.y / 32 - 1;"},
          "few_atomics", "is from kernels/cuda/common/arrival.cuh:"),

    mistake("register_tiles", "has one barrier", {"    }\n    __syncthreads();\n  }": "}}"},
            "many_tiles ragged_edges intensity register_reuse in_registers bank_conflicts occupancy",
            "shared-memory race"),
    mistake("register_tiles", "swaps the block's place", {"top = blockIdx.x": "top = blockIdx.y", "left = blockIdx.y":
            "left = blockIdx.x"},
            "many_tiles ragged_edges", "c[0, 256]"),
    naive("register_tiles", "gives a thread neighbouring rows and columns",
          {"y + i * kAcross": "y * kOwn + i", "x + i * kAcross": "x * kOwn + i", "x + j * kAcross": "x * kOwn + j"},
          "bank_conflicts", "is from kernels/cuda/ladder/matmul_register_tiles.cu:"),
    naive("register_tiles", "does not unroll its stores", {"#pragma unroll\n  for (int i":
            "#pragma unroll 1\n  for (int i"},
          "in_registers", "local requests: expected at most 0"),
    naive("register_tiles", "sums in double",
          {"float sums[": "double sums[", "sums[i][j]);": "float(sums[i][j]));",
            "add_outer_product(from_a, from_b, sums);":
           "\n#pragma unroll\nfor (int i = 0; i < 64; ++i) sums[i / 8][i % 8] += from_a[i / 8] * from_b[i % 8];"},
          "occupancy", "limited by registers"),

    mistake("tensor_cores", "orders the words of a along k first",
            {"two_of_a(8, k), two_of_a(0, k + 8)": "two_of_a(0, k + 8), two_of_a(8, k)"},
            "one_fragment many_fragments ragged_edges plain_instructions", "c[0, "),
    mistake("tensor_cores", "does not transpose b", {"load_matrices_transposed": "load_matrices"},
            "one_tile many_tiles ragged_edges tiled_instructions fragment_reuse bank_conflicts", "c[0, "),
    naive("tensor_cores", "loads b again for every row of fragments",
          {"          ptx::multiply_add<__nv_bfloat16>(sums[i][2 * j], ": "from_b[j] = ptx::load_matrices_transposed("
           "b_tile.lanes_row(k, warp_left + j * 16)); ptx::multiply_add<__nv_bfloat16>(sums[i][2 * j], "},
          "fragment_reuse", "is from kernels/cuda/ladder/matmul_tensor_cores.cu:"),

    mistake("mpi", "sends before it receives",
            {"    for_pieces(receive,": "start_pieces(send, to, channel, requests); wait_for(requests, vitals());"
             "for_pieces(receive,", "    start_pieces(send, to, channel, requests);\n": ""},
            "no_deadlock", "still running"),
    mistake("mpi", "receives any tag", {"from, tag,": "from, MPI_ANY_TAG,"}, "channels", "on the channel `sums`"),
    mistake("mpi", "reduces in place", {"(buffer.data, sum.data,": "(MPI_IN_PLACE, buffer.data,",
            "backend().copy(sum, own);": ""},
            "reduce_scatter no_detours", "expected"),
    naive("mpi", "reduces everything for one slice", {"    const View own = own_slice(buffer);":
            "return all_reduce(buffer);"
                                                      "const View own = own_slice(buffer);"},
          "no_detours", "expected 0, got 1"),

    mistake("batch_norm", "forgets the gap", {" + gap * (gap * count * share)": ""},
            "merge far_from_zero ranks running_statistics forward backward", "squares: expected"),
    mistake("batch_norm", "divides by an empty count", {"std::max(count + other.count, 1.0F)": "(count + other.count)"},
            "empty_sets ranks forward", "nan"),
    mistake("batch_norm", "keeps the biased variance", {"squares / (count - 1)": "squares / count"},
            "running_statistics", "the running variance: expected"),
]
# fmt: on
