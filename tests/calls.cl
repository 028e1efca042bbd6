// Kernels for the tests of editing: calls, a loop, a switch, constant and global data, and pointers in data.
constant float table[8] = {1, 2, 3, 5, 8, 13, 21, 34};
global int counter = 5;
global int *global place = &counter;

__attribute__((noinline)) float twice(float x) { return 2 * x + table[(int)x & 7]; }
__attribute__((noinline)) static float inverse(float x) { return 1 / twice(x); }

kernel void choose(global const int *kinds, global float *out) {
    unsigned index = __builtin_amdgcn_workitem_id_x();
    float x = out[index];
    switch (kinds[index]) {
    case 0: x = inverse(x); break;
    case 1: x = twice(x); break;
    case 2: x = x * x + table[3 + (index & 3)]; break;
    case 3: *place += 1; return;
    case 4: x = __builtin_sqrtf(x); break;
    }
    out[index] = x;
}

kernel void total(unsigned count, global float *out) {
    local float tile[64];
    unsigned index = __builtin_amdgcn_workitem_id_x();
    float sum = 0;
#pragma nounroll
    for (unsigned row = 0; row < count; row++) sum += out[row * 64 + index];
    tile[index] = sum;
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
    out[index] = tile[63 - index] + counter;
}
