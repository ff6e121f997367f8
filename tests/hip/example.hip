// hip-example WORKGROUPS: launches the kernel saxpy once, with that many workgroups of 256.
//
// Its arrays are in host memory, so the runtime launches no kernel of its own to fill or copy them.

#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>

#include "check.h"

constexpr unsigned WORKGROUP_SIZE = 256;
constexpr unsigned long MAX_WORKGROUPS = 1 << 23;
// Work-items share the elements, so that a large grid needs no more memory than a small one.
constexpr unsigned ELEMENTS = 1 << 16;

extern "C" __global__ void saxpy(float a, const float *x, const float *y, float *result)
{
	unsigned i = (blockIdx.x * blockDim.x + threadIdx.x) % ELEMENTS;
	result[i] = a * x[i] + y[i];
}

int main(int argc, char **argv)
{
	char *end = nullptr;
	unsigned long workgroups = argc == 2 ? std::strtoul(argv[1], &end, 10) : 0;
	if (workgroups == 0 || workgroups > MAX_WORKGROUPS || *end != '\0') {
		std::fprintf(stderr, "usage: hip-example WORKGROUPS (1 to %lu)\n", MAX_WORKGROUPS);
		return 2;
	}

	hipDeviceProp_t device;
	CHECK(hipGetDeviceProperties(&device, 0));
	float *x = nullptr;
	CHECK(hipHostMalloc(&x, 3 * ELEMENTS * sizeof(float)));
	float *y = x + ELEMENTS;
	float *result = y + ELEMENTS;
	for (unsigned i = 0; i < ELEMENTS; i++) {
		x[i] = i;
		y[i] = 1;
	}

	saxpy<<<workgroups, WORKGROUP_SIZE>>>(2, x, y, result);
	CHECK(hipGetLastError());
	CHECK(hipDeviceSynchronize());
	CHECK(hipHostFree(x));

	unsigned long waves = workgroups * WORKGROUP_SIZE / device.warpSize;
	std::printf("saxpy on %s: %lu workgroups, %lu waves\n", device.gcnArchName, workgroups, waves);
	return 0;
}
