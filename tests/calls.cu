// Kernels for the tests of editing, written to hold every kind of code address: calls, direct and through pointers,
// a jump table, a system call, warp-wide instructions, spills, and data that names functions.
#include <cstdio>

__device__ float table[8] = {1, 2, 3, 5, 8, 13, 21, 34};
__constant__ int weights[4] = {3, 1, 4, 1};
__device__ int counter;

__device__ __noinline__ float twice(float x) { return 2 * x + table[(int)x & 7]; }
__device__ __noinline__ float inverse(float x) { return 1 / x; }
__device__ __noinline__ int depth(int n) { return n < 2 ? n : depth(n - 1) * 3 + depth(n - 2); }
__device__ float (*steps[2])(float) = {twice, inverse};

extern "C" __global__ void choose(const int *kinds, float *out) {
    float x = out[threadIdx.x];
    switch (kinds[threadIdx.x]) {
    case 0: x = sinf(x); break;
    case 1: x = twice(x); break;
    case 2: x = x * x + weights[threadIdx.x & 3]; break;
    case 3: x = sqrtf(x); break;
    case 4: x = expf(x) - 4; break;
    case 5: x = depth((int)x); break;
    case 6: atomicAdd(&counter, 1); return;
    case 7: x = logf(x); break;
    case 8: x = __cosf(x) / 7; break;
    case 9: x = out[9] - x; break;
    case 10: x = floorf(x) + out[3]; break;
    case 11: out[11] = 0; break;
    }
    out[threadIdx.x] = x;
}

extern "C" __global__ void point(int which, float *out) {
    __shared__ float tile[64];
    float (*own)(float) = which & 2 ? inverse : twice;
    tile[threadIdx.x] = steps[which & 1](own(out[threadIdx.x]));
    __syncthreads();
    float sum = tile[63 - threadIdx.x];
    for (int step = 16; step > which; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
    if (sum < 0) printf("negative %d\n", which);
    out[threadIdx.x] = sum;
}
