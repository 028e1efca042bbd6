// Two small kernels that need no ROCm headers. `make example` compiles them into saxpy.bundle.
#define KERNEL __attribute__((global))
#define INDEX (__builtin_amdgcn_workgroup_id_x() * 256 + __builtin_amdgcn_workitem_id_x())

extern "C" KERNEL void saxpy(unsigned count, float a, const float *x, float *y) {
    if (INDEX < count) y[INDEX] += a * x[INDEX];
}

KERNEL void row_sums(unsigned columns, const float *matrix, float *sums) {
    float sum = 0;
#pragma nounroll
    for (unsigned column = 0; column < columns; column++) sum += matrix[INDEX * columns + column];
    sums[INDEX] = sum;
}
