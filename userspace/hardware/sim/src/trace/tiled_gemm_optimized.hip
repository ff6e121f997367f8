// The source of gpmu's synthetic trace with --optimized. It is an illustration, never compiled.
__shared__ Tile tile;

__device__ void load_tile(Tile& tile, Ahead& ahead, const half8* a, const half8* b, int next) {
    marker::enter("load_tile");
    tile.a[threadIdx.x] = ahead.a;
    tile.b[threadIdx.x] = ahead.b;
    ahead.a = a[next];
    ahead.b = b[next];
    __syncthreads();
}

__device__ void multiply(const Tile& tile, float4& sum) {
    marker::replace("multiply");
    half8 b = tile.b[column()];
    for (int k = 0; k < 4; k++) {
        half8 a = tile.a[row(k)];
        sum = matrix_multiply_add(a, b, sum);
    }
    marker::leave();
}

__global__ void tiled_gemm(const half8* a, const half8* b, float4* c, int tiles) {
    Ahead ahead = load_first_tile(a, b);
    float4 sum = {};
    for (int t = 0, at = first_element(); t < tiles; t++, at += 256) {
        load_tile(tile, ahead, a, b, at + 256);
        multiply(tile, sum);
    }
    c[first_element()] = sum * scale();
}
