// The command that measures what the layer costs.
#include <string.h>
#include <time.h>

#include "commands.h"
#include "gpu.h"

static double now_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

static int compare(const void *first, const void *second) {
    double difference = *(const double *)first - *(const double *)second;
    return (difference > 0) - (difference < 0);
}

// bench SUBMITS DISPATCHES ROUNDS again|anew: submits a chain of dispatches and waits for it, and
// prints the median microseconds that a dispatch took. With "anew", it records the chain each time.
void bench(char **arguments) {
    int submits = atoi(arguments[0]);
    int dispatches = atoi(arguments[1]);
    int records_anew = strcmp(arguments[3], "anew") == 0;
    struct gpu gpu = open_gpu(PLAIN);
    VkPipeline pipeline = make_pipeline(&gpu, CODE(spin), 32, "link", NULL);
    VkCommandBuffer commands = begin(&gpu, VK_COMMAND_BUFFER_LEVEL_PRIMARY, 0);
    CHECK(vkEndCommandBuffer(commands));
    VkFenceCreateInfo fence_info = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    VkFence fence;
    CHECK(vkCreateFence(gpu.device, &fence_info, NULL, &fence));

    double *times = calloc(submits, sizeof(double));
    for (int turn = 0; turn < submits; turn++) {
        double start = now_us();
        if (turn == 0 || records_anew) {
            VkCommandBufferBeginInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
            CHECK(vkBeginCommandBuffer(commands, &info));
            for (int index = 0; index < dispatches; index++) {
                dispatch(&gpu, commands, pipeline, 64, atoi(arguments[2]));
            }
            CHECK(vkEndCommandBuffer(commands));
        }
        submit(gpu.queue, 1, &commands, fence);
        CHECK(vkWaitForFences(gpu.device, 1, &fence, VK_TRUE, UINT64_MAX));
        CHECK(vkResetFences(gpu.device, 1, &fence));
        times[turn] = (now_us() - start) / dispatches;
    }
    qsort(times, submits, sizeof(double), compare);
    printf("%.3f\n", times[submits / 2]);
    free(times);
    vkDestroyFence(gpu.device, fence, NULL);
    close_gpu(&gpu);
}
