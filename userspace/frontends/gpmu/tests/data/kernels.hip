// Kernels that are limited by nothing, by LDS and by registers, and one that needs scratch.
// They compile with clang alone, so the host gets stand-ins for HIP's runtime.
#define KERNEL(size) __attribute__((global, amdgpu_flat_work_group_size(size, size))) void
#define LANE __builtin_amdgcn_workitem_id_x()

struct dim3 { unsigned x, y, z; };
extern "C" {
int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *) { return 0; }
#ifndef __HIP_DEVICE_COMPILE__
#define STAND_IN(name) asm(".weak " #name "\n" #name ": ret");
STAND_IN(__hipRegisterFatBinary) STAND_IN(__hipRegisterFunction)
STAND_IN(__hipUnregisterFatBinary) STAND_IN(__hipPopCallConfiguration)
#endif
}

KERNEL(256) scale(float *data) {
    data[LANE] *= 3;
}

KERNEL(128) tile(float *data) {
    __attribute__((shared)) float shared[6000];
    shared[LANE] = data[LANE];
    __builtin_amdgcn_s_barrier();
    data[LANE] = shared[(int)data[0]];
}

KERNEL(64) wide(float *data) {
#ifdef __HIP_DEVICE_COMPILE__
    asm volatile("" ::: "v140");
#endif
    data[LANE] = 1;
}

KERNEL(64) lookup(float *data) {
    volatile float table[200];
    table[LANE] = data[1];
    data[LANE] = table[(int)data[0]];
}
