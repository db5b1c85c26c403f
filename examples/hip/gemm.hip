// C = A * transpose(B) in F16, for MI300 and MI350. A workgroup of four waves computes a 128 x 128
// tile of C. It loads the next slice of A and B while it multiplies the one in LDS.
#include <hip/hip_runtime.h>

using half4 = _Float16 __attribute__((ext_vector_type(4)));
using half8 = _Float16 __attribute__((ext_vector_type(8)));
using float4v = float __attribute__((ext_vector_type(4)));

#ifdef __gfx950__
using fragment = half8;
#define MFMA __builtin_amdgcn_mfma_f32_16x16x32_f16
#else
using fragment = half4;
#define MFMA __builtin_amdgcn_mfma_f32_16x16x16f16
#endif

constexpr int FRAGMENT = sizeof(fragment) / 2;
constexpr int TILES = 4;  // of 16 x 16, along each side of a wave's part
constexpr int SLICE = 64; // of k

extern "C" __global__ __launch_bounds__(256) void gemm(float *__restrict c,
                                                       const half8 *__restrict a,
                                                       const half8 *__restrict b, int n, int k) {
  __shared__ union {
    half8 wide[SLICE / 8 + 1]; // padded against bank conflicts
    fragment parts[SLICE / FRAGMENT];
  } rows[2][128];
  int thread = threadIdx.x, lane = thread % 64;
  int down = thread / 128 * 64, across = thread / 64 % 2 * 64;
  a += (blockIdx.y * 128 + thread / 8) * (k / 8) + thread % 8;
  b += (blockIdx.x * 128 + thread / 8) * (k / 8) + thread % 8;

  half8 next[2][4];
  auto load = [&](int start) {
    for (int i = 0; i < 4; i++) {
      next[0][i] = a[(32 * i * k + start) / 8];
      next[1][i] = b[(32 * i * k + start) / 8];
    }
  };

  float4v sums[TILES][TILES] = {};
  load(0);
  for (int start = 0; start < k; start += SLICE) {
    __syncthreads();
    for (int side = 0; side < 2; side++)
      for (int i = 0; i < 4; i++)
        rows[side][32 * i + thread / 8].wide[thread % 8] = next[side][i];
    __syncthreads();
    load(start + SLICE < k ? start + SLICE : start);
#pragma unroll
    for (int step = 0; step < SLICE / FRAGMENT; step += 4)
      for (int i = 0; i < TILES; i++)
        for (int j = 0; j < TILES; j++)
          sums[i][j] = MFMA(
              rows[0][down + 16 * i + lane % 16].parts[step + lane / 16],
              rows[1][across + 16 * j + lane % 16].parts[step + lane / 16], sums[i][j], 0, 0, 0);
  }

  c += (blockIdx.y * 128 + down + lane / 16 * 4) * n + blockIdx.x * 128 + across + lane % 16;
  for (int i = 0; i < TILES; i++)
    for (int j = 0; j < TILES; j++)
      for (int part = 0; part < 4; part++)
        c[(16 * i + part) * n + 16 * j] = sums[i][j][part];
}
