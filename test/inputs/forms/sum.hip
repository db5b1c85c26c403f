// HIP without its headers, so that a plain clang compiles it.
struct dim3 {
  unsigned x, y, z;
};
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);

extern "C" __attribute__((global)) void KERNEL(float *out, const float *in, int count) {
  unsigned thread = __builtin_amdgcn_workitem_id_x();
  float sum = 0;
  for (int i = 0; i < count; i++)
    sum += in[i * 64 + thread];
  out[thread] = sum;
}
