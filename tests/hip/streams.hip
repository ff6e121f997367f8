// hip-streams: uses HIP as larger programs do, with device memory, copies, two streams that wait for
// each other, events, a graph and a kernel with scratch memory. It prints the least number of waves
// that it has launched. The runtime's own kernels add to those.

#include <hip/hip_runtime.h>

#include <cstdio>
#include <vector>

#include "check.h"

constexpr unsigned WORKGROUP_SIZE = 128;
constexpr unsigned WORKGROUPS = 64;
constexpr unsigned ELEMENTS = WORKGROUPS * WORKGROUP_SIZE;
constexpr unsigned ROUNDS = 100;
constexpr unsigned GRAPH_LAUNCHES = 5;

__global__ void scale(float *values)
{
	values[blockIdx.x * blockDim.x + threadIdx.x] *= 2;
}

// The array is indexed at run time and is too large for registers, so it needs scratch memory.
__global__ void shuffle(float *values, unsigned step)
{
	float local[1024];
	for (unsigned i = 0; i < 1024; i++) {
		local[i * step % 1024] = values[i];
	}
	values[threadIdx.x] = local[threadIdx.x * step % 1024];
}

int main()
{
	hipDeviceProp_t device;
	CHECK(hipGetDeviceProperties(&device, 0));
	std::vector<float> host(ELEMENTS, 1);
	size_t bytes = ELEMENTS * sizeof(float);
	float *values = nullptr;
	CHECK(hipMalloc(&values, bytes));
	CHECK(hipMemset(values, 0, bytes));
	CHECK(hipMemcpy(values, host.data(), bytes, hipMemcpyHostToDevice));

	hipStream_t first;
	hipStream_t second;
	hipEvent_t start;
	hipEvent_t middle;
	hipEvent_t end;
	CHECK(hipStreamCreate(&first));
	CHECK(hipStreamCreate(&second));
	CHECK(hipEventCreate(&start));
	CHECK(hipEventCreate(&middle));
	CHECK(hipEventCreate(&end));

	CHECK(hipEventRecord(start, first));
	for (unsigned round = 0; round < ROUNDS; round++) {
		scale<<<WORKGROUPS, WORKGROUP_SIZE, 0, first>>>(values);
	}
	CHECK(hipEventRecord(middle, first));
	CHECK(hipStreamWaitEvent(second, middle, 0));
	shuffle<<<WORKGROUPS, WORKGROUP_SIZE, 0, second>>>(values, 7);
	CHECK(hipEventRecord(end, second));
	CHECK(hipEventSynchronize(end));
	float milliseconds = 0;
	CHECK(hipEventElapsedTime(&milliseconds, start, end));
	if (!(milliseconds > 0)) {
		std::fprintf(stderr, "the kernels took %g ms\n", milliseconds);
		return 1;
	}

	hipGraph_t graph;
	hipGraphExec_t executable;
	CHECK(hipStreamBeginCapture(first, hipStreamCaptureModeGlobal));
	scale<<<WORKGROUPS, WORKGROUP_SIZE, 0, first>>>(values);
	CHECK(hipStreamEndCapture(first, &graph));
	CHECK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
	for (unsigned launch = 0; launch < GRAPH_LAUNCHES; launch++) {
		CHECK(hipGraphLaunch(executable, first));
	}
	CHECK(hipStreamSynchronize(first));
	CHECK(hipMemcpy(host.data(), values, bytes, hipMemcpyDeviceToHost));
	CHECK(hipFree(values));

	std::printf("%u\n", (ROUNDS + 1 + GRAPH_LAUNCHES) * ELEMENTS / device.warpSize);
	return 0;
}
