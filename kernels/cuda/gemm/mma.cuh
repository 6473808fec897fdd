// The tensor-core main loop that matmul and all three convolution passes share, for bf16 and for floats as tf32.
// Its limit is how fast the tensor cores can be fed, so each level of memory is read to be reused in the next:
//
//   block    rows x cols of the result; cp.async keeps three tiles of k on their way from global to shared memory
//   warp     up to 64 x 64 of that; ldmatrix brings it 16 x 32 bytes of an operand in one instruction
//   mma      16 x 8 sums over 32 bytes of k; a warp uses each fragment of a up to eight times, and of b up to four
//
// Depths are in bytes, and so the same for both types.
#pragma once

#include "kernels/cuda/common/ptx.cuh"
#include "kernels/cuda/gemm/epilogue.cuh"
#include "kernels/cuda/gemm/grid.cuh"
#include "kernels/cuda/gemm/operands.cuh"

namespace ringlet::cuda {

constexpr int kStages = 4;                   // Tiles of k in shared memory.
constexpr int kStepBytes = 32;               // Of k, in one mma.
constexpr int kStageBytes = 2 * kStepBytes;  // Of k, in one tile.
constexpr int kFragmentWidth = 16;           // Rows of a, or columns of b, in one ldmatrix.
constexpr int kMmaCols = 8;

template <int kTileRows, int kTileCols, int kRowsOfWarp, int kColsOfWarp, int kResidentBlocks>
struct MmaTile {
  static constexpr int kRows = kTileRows;
  static constexpr int kCols = kTileCols;
  static constexpr int kWarpRows = kRowsOfWarp;
  static constexpr int kWarpCols = kColsOfWarp;
  static constexpr int kResident = kResidentBlocks;
  static constexpr int kWarpsAcross = kCols / kWarpCols;
  static constexpr int kWarps = kRows / kWarpRows * kWarpsAcross;
  static constexpr int kThreads = kWarps * kWarpSize;

  using WarpStrips = Strip<kWarpCols>[kWarpRows / kStripRows];

  static TileShape shape(const Device& device) {
    return {kRows, kCols, static_cast<int>(kStageBytes / size_of(device.storage())),
            device.shared.resident_blocks(int64_t{kStages} * (kRows + kCols) * kStageBytes, kResident)};
  }
};

// A tensor core ignores a float's last 13 bits, which would make every product a little too small. With half of their
// range added first, it rounds to the nearest.
__device__ inline uint32_t round_to_tf32(uint32_t bits) {
  return isfinite(__uint_as_float(bits)) ? bits + (1 << 12) : bits;
}

enum class Side { a, b };

// One stage of one operand in shared memory: kWidth rows of a or columns of b. cp.async cannot transpose, so it lies
// the same way round as in global memory.
template <class T, class Operand, int kWidth>
class alignas(128) StageTile {
 public:
  // Starts to bring the tile at row or column `first` of the result and step `k` of the sum, or zeros if it is not
  // `wanted`. Neighbouring threads take neighbouring vectors. Single elements have to go through registers, and so are
  // waited for here.
  template <int kThreads>
  __device__ void fetch(const Operand& operand, int first, int k, bool wanted) {
    constexpr int kThreadsPerRow = std::min(kCols / kVector, 8);
    constexpr int kRowsPerPass = kThreads / kThreadsPerRow;
    static_assert(kRows % kRowsPerPass == 0);
    const int top = kAlongRows ? first : k;
    const int left = kAlongRows ? k : first;
    const unsigned row = threadIdx.x / kThreadsPerRow;
    if (Operand::kRead == Read::elements && !wanted) {  // Spares working out every address.
      for (unsigned i = threadIdx.x; i < sizeof(values_) / kWidestAccess; i += kThreads)
        reinterpret_cast<Vector<T>*>(values_)[i] = {};
      return;
    }
#pragma unroll
    for (int down = 0; down < kRows; down += kRowsPerPass) {
#pragma unroll
      for (int across = 0; across < kCols; across += kThreadsPerRow * kVector) {
        const unsigned col = across + threadIdx.x % kThreadsPerRow * kVector;
        if constexpr (Operand::kRead == Read::vectors) {
          const Offset from = operand.find(top + down + row, left + col);
          ptx::copy_async(&vector(down, row, col), operand.template data<T>() + from.elements, wanted && from.valid);
        } else {
          vector(down, row, col) = operand.template load<T>(top + down + row, left + col);
        }
      }
    }
  }

  // kFragmentWidth rows or columns from `first` on, over one step of k. These are 2 x 2 matrices of 8 x 16 bytes, which
  // mma wants in one order for a and in the other for b.
  template <Side kSide>
  __device__ ptx::Fragment read(unsigned first, unsigned step) {
    const auto place = [&](unsigned matrix) { return 8 * (kSide == Side::a ? matrix % 2 : matrix / 2); };
    const auto k = [&](unsigned matrix) { return kVector * (2 * step + (kSide == Side::a ? matrix / 2 : matrix % 2)); };
    const unsigned lane = threadIdx.x % kWarpSize;

    ptx::Fragment fragment;
    if constexpr (kAlongRows) {
      fragment = ptx::load_matrices(&vector(first, place(lane / 8) + lane % 8, k(lane / 8)));
    } else if constexpr (!kIsTf32) {
      fragment = ptx::load_matrices_transposed(&vector(k(lane / 8), lane % 8, first + place(lane / 8)));
    } else {  // ldmatrix can transpose only 16-bit values.
      for (int i = 0; i < kQuad; ++i)
        fragment[i] = __float_as_uint(values_[k(i) + lane % 4][first + place(i) + lane / 4]);
    }
    if constexpr (kIsTf32) {
      for (uint32_t& word : fragment.values) word = round_to_tf32(word);
    }
    return fragment;
  }

 private:
  static constexpr bool kAlongRows = Operand::kSum == Sum::along_rows;
  static constexpr bool kIsTf32 = std::is_same_v<T, float>;
  static constexpr int kVector = Vector<T>::kSize;
  static constexpr int kDepth = kStageBytes / sizeof(T);
  static constexpr int kRows = kAlongRows ? kWidth : kDepth;
  static constexpr int kCols = kAlongRows ? kDepth : kWidth;

  // A read takes the same columns of several rows, and these must lie in different banks. Long rows are padded. Rows of
  // 64 bytes are written two at a time, which padding would spoil, so each such pair has its vectors in another order.
  static constexpr bool kSwizzled = kCols * sizeof(T) == 64;
  static constexpr int kPadding = kSwizzled ? 0 : 8;

  // In row `top + row`. `top` is a multiple of 8, so that it only adds a constant to the address.
  __device__ Vector<T>& vector(unsigned top, unsigned row, unsigned col) {
    return reinterpret_cast<Vector<T>&>(values_[top + row][kSwizzled ? col ^ (row / 2 % 4 * kVector) : col]);
  }

  T values_[kRows][kCols + kPadding];
};

// A block's shared memory. The largest, 72 KiB, fits every GPU from sm_80 on.
template <class T, class Tile, class A, class B>
union MmaMemory {
  struct Stage {
    StageTile<T, A, Tile::kRows> a;
    StageTile<T, B, Tile::kCols> b;
  };

  Stage stages[kStages];
  typename Tile::WarpStrips strips[Tile::kWarps];
};

// A warp's part of the result.
template <class T, class Tile>
class WarpSums {
 public:
  static constexpr int kDown = Tile::kWarpRows / kFragmentWidth;
  static constexpr int kAcross = Tile::kWarpCols / kMmaCols;

  // The values of a and b that one step of k brings to these sums.
  struct Factors {
    ptx::Fragment a[kDown];
    ptx::Fragment b[kAcross / 2];
  };

  template <class Stage>
  __device__ static Factors read(Stage& stage, int step) {
    Factors factors;
#pragma unroll
    for (int i = 0; i < kDown; ++i) factors.a[i] = stage.a.template read<Side::a>(top() + i * kFragmentWidth, step);
#pragma unroll
    for (int j = 0; j < kAcross / 2; ++j)
      factors.b[j] = stage.b.template read<Side::b>(left() + j * kFragmentWidth, step);
    return factors;
  }

  __device__ void multiply_add(const Factors& factors) {
#pragma unroll
    for (int i = 0; i < kDown; ++i) {
#pragma unroll
      for (int j = 0; j < kAcross; ++j) {
        const ptx::Fragment& b = factors.b[j / 2];
        ptx::multiply_add<T>(sums_[i * kAcross + j], factors.a[i], b[j % 2 * 2], b[j % 2 * 2 + 1]);
      }
    }
  }

  __device__ void finish(const GemmGrid& grid, const BlockWork& work, const Epilogue& epilogue,
                         typename Tile::WarpStrips* of_warps) {
    if (!grid.join_splits<Tile::kThreads>(sums_)) return;
    auto& strips = of_warps[warp()];
#pragma unroll
    for (int i = 0; i < kDown * kAcross; ++i) strips[i / kAcross].put_fragment(i % kAcross * kMmaCols, sums_[i]);
#pragma unroll 1
    for (int i = 0; i < kDown; ++i) epilogue.finish(strips[i], work.top + top() + i * kStripRows, work.left + left());
  }

 private:
  __device__ static unsigned warp() { return threadIdx.x / kWarpSize; }
  __device__ static unsigned top() { return warp() / Tile::kWarpsAcross * Tile::kWarpRows; }
  __device__ static unsigned left() { return warp() % Tile::kWarpsAcross * Tile::kWarpCols; }

  Quad sums_[kDown * kAcross] = {};
};

// The stages are a ring: while one is multiplied, the others fill. A tile has two steps, and each is read from shared
// memory while the one before is multiplied. The one barrier says both that the next stage is full and that this one
// may be filled again.
template <class T, class Tile, class A, class B>
__global__ void __launch_bounds__(Tile::kThreads, Tile::kResident)
    mma_gemm_kernel(A a, B b, GemmGrid grid, Epilogue epilogue) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
  __trap();  // choose_tier() keeps older GPUs from here, but the kernel must exist for every architecture.
#else
  constexpr int kDepth = kStageBytes / sizeof(T);
  extern __shared__ __align__(128) std::byte mma_memory[];
  auto& memory = reinterpret_cast<MmaMemory<T, Tile, A, B>&>(mma_memory);
  const BlockWork work = grid.work();
  WarpSums<T, Tile> sums;

  // Past the end it fills stages with zeros that nobody multiplies, so that the loop needs no branch.
  const auto fetch = [&](unsigned stage, int k) {
    memory.stages[stage].a.template fetch<Tile::kThreads>(a, work.top, k, k < work.end);
    memory.stages[stage].b.template fetch<Tile::kThreads>(b, work.left, k, k < work.end);
    ptx::commit_copies();
  };
  const auto open = [&](unsigned stage) {
    ptx::wait_for_copies<kStages - 2>();
    __syncthreads();
    return sums.read(memory.stages[stage], 0);
  };

  follow_previous_kernel();
#pragma unroll 1
  for (int stage = 0; stage < kStages - 1; ++stage) fetch(stage, work.begin + stage * kDepth);
  unsigned stage = 0;
  auto first_step = open(stage);
#pragma unroll 1
  for (int k = work.begin; k < work.end; k += kDepth) {
    const auto second_step = sums.read(memory.stages[stage], 1);
    fetch((stage + kStages - 1) % kStages, k + (kStages - 1) * kDepth);
    sums.multiply_add(first_step);
    stage = (stage + 1) % kStages;
    first_step = open(stage);
    sums.multiply_add(second_step);
  }

  ptx::wait_for_copies<0>();
  __syncthreads();  // The strips take the place of the stages.
  sums.finish(grid, work, epilogue, memory.strips);
#endif
}

}  // namespace ringlet::cuda
