// C = A * transpose(B) in F16, for MI300 and MI350. One wave computes a 64 x 64 tile of C.
#include <hip/hip_runtime.h>

using half4 = _Float16 __attribute__((ext_vector_type(4)));
using float4v = float __attribute__((ext_vector_type(4)));

constexpr int TILES = 4; // of 16 x 16, along each side

extern "C" __global__ __launch_bounds__(64) void gemm(float *__restrict c,
                                                      const half4 *__restrict a,
                                                      const half4 *__restrict b, int n, int k) {
  int lane = __builtin_amdgcn_workitem_id_x();
  int row = __builtin_amdgcn_workgroup_id_y() * 16 * TILES;
  int column = __builtin_amdgcn_workgroup_id_x() * 16 * TILES;
  float4v sums[TILES][TILES] = {};

  for (int step = 0; step < k / 4; step += 4) {
    half4 left[TILES], right[TILES];
    for (int i = 0; i < TILES; i++) {
      left[i] = a[(row + 16 * i + lane % 16) * (k / 4) + step + lane / 16];
      right[i] = b[(column + 16 * i + lane % 16) * (k / 4) + step + lane / 16];
    }
    for (int i = 0; i < TILES; i++)
      for (int j = 0; j < TILES; j++)
        sums[i][j] = __builtin_amdgcn_mfma_f32_16x16x16f16(left[i], right[j], sums[i][j], 0, 0, 0);
  }

  for (int i = 0; i < TILES; i++)
    for (int j = 0; j < TILES; j++)
      for (int part = 0; part < 4; part++)
        c[(row + 16 * i + lane / 16 * 4 + part) * n + column + 16 * j + lane % 16] = sums[i][j][part];
}
