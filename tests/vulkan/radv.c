// The commands for what only RADV has: the statistics of pipelines, and thread traces.
#include <string.h>
#include <unistd.h>

#include "commands.h"
#include "gpu.h"

static void print_statistics(struct gpu *gpu, VkPipeline pipeline, const char *name) {
    VkPipelineExecutableInfoKHR info = {VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR, NULL, pipeline};
    VkPipelineExecutableStatisticKHR numbers[64];
    uint32_t count = 64;
    for (uint32_t index = 0; index < count; index++) {
        numbers[index] = (VkPipelineExecutableStatisticKHR){VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR};
    }
    CHECK(EXTENSION(vkGetPipelineExecutableStatisticsKHR)(gpu->device, &info, &count, numbers));
    for (uint32_t index = 0; index < count; index++) {
        printf("%s: %s: %lu\n", name, numbers[index].name, numbers[index].value.u64);
    }
}

static void print_assembly(struct gpu *gpu, VkPipeline pipeline) {
    enum { FORMS = 3, BYTES = 1 << 20 };
    static char texts[FORMS][BYTES];
    VkPipelineExecutableInfoKHR info = {VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR, NULL, pipeline};
    VkPipelineExecutableInternalRepresentationKHR forms[FORMS];
    uint32_t count = FORMS;
    for (uint32_t index = 0; index < count; index++) {
        forms[index] = (VkPipelineExecutableInternalRepresentationKHR){
            VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INTERNAL_REPRESENTATION_KHR, .dataSize = BYTES, .pData = texts[index]};
    }
    CHECK(EXTENSION(vkGetPipelineExecutableInternalRepresentationsKHR)(gpu->device, &info, &count, forms));
    for (uint32_t index = 0; index < count; index++) {
        if (strcmp(forms[index].name, "Assembly") == 0) {
            puts(texts[index]);
        }
    }
}

// statistics print|quiet: dispatches three shaders. With "print", it asks RADV itself, and prints
// the statistics of each and the assembly of the first.
void statistics(char **arguments) {
    int prints = strcmp(arguments[0], "print") == 0;
    struct gpu gpu = open_gpu(prints ? STATISTICS : PLAIN);
    const char *names[] = {"spin", "tile", "spill"};
    make_pipeline(&gpu, CODE(spin), 128, names[0], NULL);
    make_pipeline(&gpu, CODE(tile), 0, names[1], NULL);
    make_pipeline(&gpu, CODE(spill), 0, names[2], NULL);
    VkCommandBuffer commands = begin(&gpu, VK_COMMAND_BUFFER_LEVEL_PRIMARY, 0);
    for (int index = 0; index < gpu.pipeline_count; index++) {
        dispatch(&gpu, commands, gpu.pipelines[index], 1, 1);
        if (prints) {
            print_statistics(&gpu, gpu.pipelines[index], names[index]);
        }
    }
    if (prints) {
        print_assembly(&gpu, gpu.pipelines[0]);
    }
    run(&gpu, commands);
    close_gpu(&gpu);
}

struct screen {
    VkSurfaceKHR surface;
    VkSwapchainKHR swapchain;
    VkImage images[8];
    VkFence fence;
};

static struct screen open_screen(struct gpu *gpu) {
    struct screen screen;
    VkHeadlessSurfaceCreateInfoEXT surface = {VK_STRUCTURE_TYPE_HEADLESS_SURFACE_CREATE_INFO_EXT};
    CHECK(vkCreateHeadlessSurfaceEXT(instance, &surface, NULL, &screen.surface));
    VkSwapchainCreateInfoKHR swapchain = {
        VK_STRUCTURE_TYPE_SWAPCHAIN_CREATE_INFO_KHR,
        .surface = screen.surface,
        .minImageCount = 4,
        .imageFormat = VK_FORMAT_B8G8R8A8_UNORM,
        .imageExtent = {8, 8},
        .imageArrayLayers = 1,
        .imageUsage = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT,
        .preTransform = VK_SURFACE_TRANSFORM_IDENTITY_BIT_KHR,
        .compositeAlpha = VK_COMPOSITE_ALPHA_OPAQUE_BIT_KHR,
        .presentMode = VK_PRESENT_MODE_FIFO_KHR,
    };
    CHECK(vkCreateSwapchainKHR(gpu->device, &swapchain, NULL, &screen.swapchain));
    uint32_t count = 8;
    CHECK(vkGetSwapchainImagesKHR(gpu->device, screen.swapchain, &count, screen.images));
    VkFenceCreateInfo fence = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    CHECK(vkCreateFence(gpu->device, &fence, NULL, &screen.fence));
    return screen;
}

static void present(struct gpu *gpu, struct screen *screen) {
    uint32_t index;
    CHECK(vkAcquireNextImageKHR(gpu->device, screen->swapchain, UINT64_MAX, VK_NULL_HANDLE, screen->fence, &index));
    CHECK(vkWaitForFences(gpu->device, 1, &screen->fence, VK_TRUE, UINT64_MAX));
    CHECK(vkResetFences(gpu->device, 1, &screen->fence));
    VkImageMemoryBarrier layout = {
        VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
        .newLayout = VK_IMAGE_LAYOUT_PRESENT_SRC_KHR,
        .image = screen->images[index],
        .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1},
    };
    VkPipelineStageFlags all = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    VkCommandBuffer commands = begin(gpu, VK_COMMAND_BUFFER_LEVEL_PRIMARY, 0);
    vkCmdPipelineBarrier(commands, all, all, 0, 0, NULL, 0, NULL, 1, &layout);
    run(gpu, commands);
    vkFreeCommandBuffers(gpu->device, gpu->pool, 1, &commands);
    VkPresentInfoKHR info = {
        VK_STRUCTURE_TYPE_PRESENT_INFO_KHR, .swapchainCount = 1, .pSwapchains = &screen->swapchain, .pImageIndices = &index};
    CHECK(vkQueuePresentKHR(gpu->queue, &info));
}

static void write_number(const char *path, int number) {
    FILE *file = fopen(path, "w");
    fprintf(file, "%d\n", number);
    fclose(file);
}

// Without a screen, nothing is presented.
static void submit_in_rounds(struct gpu *gpu, struct screen *screen, char **arguments) {
    write_number("pid", getpid());
    VkCommandBuffer commands = begin(gpu, VK_COMMAND_BUFFER_LEVEL_PRIMARY, 0);
    dispatch(gpu, commands, make_pipeline(gpu, CODE(spin), 32, "served", NULL), 1, 1);
    dispatch(gpu, commands, make_pipeline(gpu, CODE(tile), 0, NULL, NULL), 1, 1);
    CHECK(vkEndCommandBuffer(commands));
    for (int round = 1; round <= atoi(arguments[0]); round++) {
        if (access("silent", F_OK) != 0) {
            submit(gpu->queue, 1, &commands, VK_NULL_HANDLE);
            CHECK(vkQueueWaitIdle(gpu->queue));
        }
        if (screen) {
            present(gpu, screen);
        }
        write_number("submits", round);
        usleep(1000 * atoi(arguments[1]));
    }
}

// serve ROUNDS PAUSE_MS: submits two dispatches in each round, unless a file "silent" exists. The
// file "submits" has the number of rounds so far, and "pid" the process's id.
void serve(char **arguments) {
    struct gpu gpu = open_gpu(PLAIN);
    submit_in_rounds(&gpu, NULL, arguments);
    close_gpu(&gpu);
}

// show ROUNDS PAUSE_MS: does what "serve" does, and presents in each round. It then just exits.
void show(char **arguments) {
    struct gpu gpu = open_gpu(SWAPCHAIN);
    struct screen screen = open_screen(&gpu);
    submit_in_rounds(&gpu, &screen, arguments);
    exit(0);
}
