// Ends the program if a call of HIP fails.
#pragma once

#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>

#define CHECK(call) check_status((call), #call)

inline void check_status(hipError_t status, const char *call)
{
	if (status != hipSuccess) {
		std::fprintf(stderr, "%s: %s\n", call, hipGetErrorString(status));
		std::exit(1);
	}
}
