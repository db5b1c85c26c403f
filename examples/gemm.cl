// A matrix multiply fed from double-buffered LDS: WMMA on gfx1250, MFMA on gfx950.
// gemm.ll is this file as IR, and gemm.gfx950.ll the same with -mcpu=gfx950:
//   clang-22 -target amdgcn-amd-amdhsa -mcpu=gfx1250 -nogpulib -cl-std=CL2.0 -O3 -fno-ident \
//     -S -emit-llvm -o - gemm.cl |
//     opt-22 -S -passes=internalize,globaldce -internalize-public-api-list=gemm -o gemm.ll
#ifdef __gfx1250__
typedef _Float16 fragment __attribute__((ext_vector_type(16)));
typedef float tile __attribute__((ext_vector_type(8)));
#define MULTIPLY(a, b, c) __builtin_amdgcn_wmma_f32_16x16x32_f16(0, a, 0, b, 0, c, 0, 0)
#define ROWS 8
#define COLUMNS 4
#else
typedef _Float16 fragment __attribute__((ext_vector_type(8)));
typedef float tile __attribute__((ext_vector_type(16)));
#define MULTIPLY(a, b, c) __builtin_amdgcn_mfma_f32_32x32x16_f16(a, b, (c) * scale, 0, 0, 0)
#define ROWS 2
#define COLUMNS 2
#endif
#define THREADS 128
#define STAGED ((ROWS + COLUMNS) / 2)
#define EACH(i, n) _Pragma("unroll") for (int i = 0; i < (n); ++i)

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void
gemm(global const fragment *in, global tile *out, float scale, int steps) {
  local fragment lds[2][STAGED * THREADS];
  unsigned thread = __builtin_amdgcn_workitem_id_x(), lane = thread % 32;
  unsigned row = thread / 64, column = thread / 32 % 2;
  tile sum[ROWS][COLUMNS] = {};
  EACH(i, STAGED) lds[0][i * THREADS + thread] = in[i * THREADS + thread];
#pragma nounroll
  for (int step = 0; step < steps; ++step) {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup", "local");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup", "local");
    local fragment *a = lds[step & 1] + row * ROWS * 32 + lane;
    local fragment *b = lds[step & 1] + (2 * ROWS + column * COLUMNS) * 32 + lane;
    EACH(i, ROWS) EACH(j, COLUMNS) sum[i][j] = MULTIPLY(a[i * 32], b[j * 32], sum[i][j]);
    in += STAGED * THREADS;
    EACH(i, STAGED) lds[~step & 1][i * THREADS + thread] = in[i * THREADS + thread];
  }
  EACH(i, ROWS) EACH(j, COLUMNS) out[(i * COLUMNS + j) * THREADS + thread] = sum[i][j];
}
