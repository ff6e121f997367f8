// A kernel that is loaded at run time. It is built twice, with different numbers of VALUES, as a
// compiler that tunes a kernel would. All values are live at once, so each takes a register.

#include <hip/hip_runtime.h>

extern "C" __global__ __launch_bounds__(256) void tuned(volatile float *memory)
{
	float values[VALUES];
#pragma unroll
	for (unsigned i = 0; i < VALUES; i++) {
		values[i] = memory[threadIdx.x];
	}
#pragma unroll
	for (unsigned i = 0; i < VALUES; i++) {
		memory[threadIdx.x] = values[i];
	}
}
