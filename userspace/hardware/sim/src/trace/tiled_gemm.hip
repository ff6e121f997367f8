// The source of gpmu's synthetic thread trace. It is an illustration, and was never compiled.
#include <hip/hip_runtime.h>

__device__ void load_tile(Tile& tile, const half8* a, const half8* b, int at) {
    marker::enter("load_tile");
    half8 from_a = a[at];
    half8 from_b = b[at];
    tile.a[threadIdx.x] = from_a;
    tile.b[threadIdx.x] = from_b;
    __syncthreads();
}

__device__ void multiply(const Tile& tile, float4& sum) {
    marker::replace("multiply");
    #pragma unroll
    for (int k = 0; k < 4; k++) {
        half8 a = tile.a[row(k)], b = tile.b[column(k)];
        sum = matrix_multiply_add(a, b, sum);
    }
    marker::leave();
}

__global__ void tiled_gemm(const half8* a, const half8* b, float4* c, int tiles) {
    __shared__ Tile tile;
    float4 sum = {};
    for (int t = 0, at = first_element(); t < tiles; t++, at += 256) {
        load_tile(tile, a, b, at);
        multiply(tile, sum);
    }
    c[first_element()] = sum * scale();
}
