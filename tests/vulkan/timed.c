// The commands whose dispatches and copies the tests look for in a recording.
#include <pthread.h>
#include <time.h>
#include <unistd.h>

#include "commands.h"
#include "gpu.h"

static const VkCommandBufferLevel PRIMARY = VK_COMMAND_BUFFER_LEVEL_PRIMARY;
static const VkCommandBufferLevel SECONDARY = VK_COMMAND_BUFFER_LEVEL_SECONDARY;
static const VkCommandBufferUsageFlags SIMULTANEOUS = VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT;

// Opens or closes a scope of this thread, as docs/recording.md describes.
static void host_scope(const char *type, const char *name) {
    FILE *events = getenv("GPMU_EVENTS") ? fopen(getenv("GPMU_EVENTS"), "a") : NULL;
    if (events) {
        struct timespec now;
        clock_gettime(CLOCK_BOOTTIME, &now);
        fprintf(events, "{\"type\":\"%s\",\"name\":\"%s\",\"ns\":%lld,\"pid\":%d,\"tid\":%d}\n", type, name,
                now.tv_sec * 1000000000LL + now.tv_nsec, getpid(), getpid());
        fclose(events);
    }
}

static void dispatch_shader_object(struct gpu *gpu) {
    VkShaderCreateInfoEXT info = {
        VK_STRUCTURE_TYPE_SHADER_CREATE_INFO_EXT,
        .stage = VK_SHADER_STAGE_COMPUTE_BIT,
        .codeType = VK_SHADER_CODE_TYPE_SPIRV_EXT,
        .codeSize = sizeof(tile),
        .pCode = tile,
        .pName = "main",
        .setLayoutCount = 1,
        .pSetLayouts = &gpu->set_layout,
        .pushConstantRangeCount = 1,
        .pPushConstantRanges = &push_range,
    };
    VkShaderEXT shader;
    CHECK(EXTENSION(vkCreateShadersEXT)(gpu->device, 1, &info, NULL, &shader));
    set_name(gpu, VK_OBJECT_TYPE_SHADER_EXT, shader, "object");
    VkCommandBuffer commands = begin(gpu, PRIMARY, 0);
    EXTENSION(vkCmdBindShadersEXT)(commands, 1, &info.stage, &shader);
    dispatch(gpu, commands, VK_NULL_HANDLE, 7, 1);
    run(gpu, commands);
    EXTENSION(vkDestroyShaderEXT)(gpu->device, shader, NULL);
}

// Has a dispatch for each way to get a name. The dispatch of number N has N workgroups.
void names(char **arguments) {
    (void)arguments;
    struct gpu gpu = open_gpu(SHADER_OBJECTS);
    VkPipeline named = make_pipeline(&gpu, CODE(spin), 32, "named <b>\"&'", "hidden");
    VkPipeline of_module = make_pipeline(&gpu, CODE(spin_1_3), 16, NULL, "module");
    VkPipeline first = make_pipeline(&gpu, CODE(spin), 8, NULL, NULL);
    VkPipeline second = make_pipeline(&gpu, CODE(spin), 4, NULL, NULL);

    VkCommandBuffer start = begin(&gpu, PRIMARY, 0);
    begin_label(start, "outer");
    begin_label(start, "inner");
    dispatch(&gpu, start, named, 1, 1);
    end_label(start);
    dispatch(&gpu, start, of_module, 2, 1);
    CHECK(vkEndCommandBuffer(start));
    // The outer label goes on in another command buffer and another submit.
    VkCommandBuffer rest = begin(&gpu, PRIMARY, 0);
    begin_label(rest, "alone");
    dispatch(&gpu, rest, first, 3, 1);
    end_label(rest);
    begin_label(rest, "shared");
    dispatch(&gpu, rest, first, 4, 1);
    dispatch(&gpu, rest, second, 5, 1);
    end_label(rest);
    end_label(rest);
    VkDebugUtilsLabelEXT point = label("point");
    EXTENSION(vkCmdInsertDebugUtilsLabelEXT)(rest, &point);
    dispatch(&gpu, rest, second, 6, 1);

    VkDebugUtilsLabelEXT of_queue = label("graph");
    EXTENSION(vkQueueBeginDebugUtilsLabelEXT)(gpu.queue, &of_queue);
    host_scope("begin", "host");
    submit(gpu.queue, 1, &start, VK_NULL_HANDLE);
    host_scope("end", "");
    run(&gpu, rest);
    EXTENSION(vkQueueEndDebugUtilsLabelEXT)(gpu.queue);

    dispatch_shader_object(&gpu);
    VkCommandBuffer last = begin(&gpu, PRIMARY, 0);
    dispatch(&gpu, last, first, 8, 1);
    run(&gpu, last);
    print_checksum(&gpu);
    close_gpu(&gpu);
}

static VkQueryPool make_queries(struct gpu *gpu, VkQueryType type, uint32_t count) {
    VkQueryPoolCreateInfo info = {VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO, .queryType = type, .queryCount = count};
    if (type == VK_QUERY_TYPE_PIPELINE_STATISTICS) {
        info.pipelineStatistics = VK_QUERY_PIPELINE_STATISTIC_COMPUTE_SHADER_INVOCATIONS_BIT;
    }
    VkQueryPool pool;
    CHECK(vkCreateQueryPool(gpu->device, &info, NULL, &pool));
    return pool;
}

// times ROUNDS: has 15 steps, each with "light" and then "heavy", which does ten times the work.
// It prints what its own queries say of each heavy one.
void times(char **arguments) {
    uint32_t rounds = atoi(arguments[0]);
    struct gpu gpu = open_gpu(PLAIN);
    VkPhysicalDeviceProperties properties;
    vkGetPhysicalDeviceProperties(gpu.physical, &properties);
    VkPipeline light = make_pipeline(&gpu, CODE(spin), 32, "light", NULL);
    VkPipeline heavy = make_pipeline(&gpu, CODE(spin), 32, "heavy", NULL);
    VkQueryPool clock = make_queries(&gpu, VK_QUERY_TYPE_TIMESTAMP, 2);
    VkQueryPool counter = make_queries(&gpu, VK_QUERY_TYPE_PIPELINE_STATISTICS, 1);

    VkCommandBuffer commands = begin(&gpu, PRIMARY, 0);
    vkCmdResetQueryPool(commands, clock, 0, 2);
    vkCmdResetQueryPool(commands, counter, 0, 1);
    begin_label(commands, "step");
    dispatch(&gpu, commands, light, 64, rounds);
    vkCmdBeginQuery(commands, counter, 0, 0);
    vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, clock, 0);
    dispatch(&gpu, commands, heavy, 64, 10 * rounds);
    vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, clock, 1);
    vkCmdEndQuery(commands, counter, 0);
    end_label(commands);
    CHECK(vkEndCommandBuffer(commands));

    for (int step = 0; step < 15; step++) {
        host_scope("begin", "wait");
        submit(gpu.queue, 1, &commands, VK_NULL_HANDLE);
        uint64_t ticks[2];
        uint64_t invocations;
        VkQueryResultFlags flags = VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT;
        CHECK(vkQueueWaitIdle(gpu.queue));
        host_scope("end", "");
        CHECK(vkGetQueryPoolResults(gpu.device, clock, 0, 2, sizeof(ticks), ticks, 8, flags));
        CHECK(vkGetQueryPoolResults(gpu.device, counter, 0, 1, 8, &invocations, 8, flags));
        printf("%.0f %lu\n", (ticks[1] - ticks[0]) * (double)properties.limits.timestampPeriod, invocations);
    }
    vkDestroyQueryPool(gpu.device, clock, NULL);
    vkDestroyQueryPool(gpu.device, counter, NULL);
    close_gpu(&gpu);
}

// Fills and copies in several ways, and has one blit if the queue can.
void copies(char **arguments) {
    (void)arguments;
    struct gpu gpu = open_gpu(PLAIN);
    VkBufferUsageFlags usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
    struct buffer other = make_buffer(&gpu, 65538, usage, VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT);
    VkImageCreateInfo image_info = {
        VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
        .imageType = VK_IMAGE_TYPE_2D,
        .format = VK_FORMAT_R8G8B8A8_UNORM,
        .extent = {8, 8, 1},
        .mipLevels = 1,
        .arrayLayers = 1,
        .samples = VK_SAMPLE_COUNT_1_BIT,
        .usage = VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT,
    };
    VkImage image;
    CHECK(vkCreateImage(gpu.device, &image_info, NULL, &image));
    VkMemoryRequirements needs;
    vkGetImageMemoryRequirements(gpu.device, image, &needs);
    VkDeviceMemory memory = allocate(&gpu, needs, 0);
    CHECK(vkBindImageMemory(gpu.device, image, memory, 0));

    VkCommandBuffer commands = begin(&gpu, PRIMARY, 0);
    vkCmdFillBuffer(commands, other.handle, 1024, VK_WHOLE_SIZE, 7);
    barrier(commands);
    uint32_t words[] = {1, 2, 3};
    vkCmdUpdateBuffer(commands, other.handle, 1024, sizeof(words), words);
    barrier(commands);
    VkBufferCopy regions[] = {{1024, 0, 100}, {2048, 1000, 200}};
    vkCmdCopyBuffer(commands, other.handle, gpu.data.handle, 2, regions);
    barrier(commands);
    VkBufferCopy2 region = {VK_STRUCTURE_TYPE_BUFFER_COPY_2, .size = 4096};
    VkCopyBufferInfo2 back = {VK_STRUCTURE_TYPE_COPY_BUFFER_INFO_2, NULL, gpu.data.handle, other.handle, 1, &region};
    vkCmdCopyBuffer2(commands, &back);

    VkImageMemoryBarrier layout = {
        VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
        .dstAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
        .newLayout = VK_IMAGE_LAYOUT_GENERAL,
        .image = image,
        .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1},
    };
    VkPipelineStageFlags stage = VK_PIPELINE_STAGE_TRANSFER_BIT;
    vkCmdPipelineBarrier(commands, stage, stage, 0, 0, NULL, 0, NULL, 1, &layout);
    VkImageSubresourceLayers layer = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1};
    VkBufferImageCopy pixels = {.imageSubresource = layer, .imageExtent = image_info.extent};
    vkCmdCopyBufferToImage(commands, gpu.data.handle, image, VK_IMAGE_LAYOUT_GENERAL, 1, &pixels);
    barrier(commands);
    // Only the drivers that have a single queue are sure to have given one for graphics.
    if (gpu.queue == gpu.other_queue) {
        VkImageBlit blit = {layer, {{0, 0, 0}, {4, 4, 1}}, layer, {{4, 4, 0}, {8, 8, 1}}};
        vkCmdBlitImage(
            commands, image, VK_IMAGE_LAYOUT_GENERAL, image, VK_IMAGE_LAYOUT_GENERAL, 1, &blit, VK_FILTER_NEAREST);
    }
    run(&gpu, commands);

    print_checksum(&gpu);
    vkDestroyImage(gpu.device, image, NULL);
    vkFreeMemory(gpu.device, memory, NULL);
    free_buffer(&gpu, other);
    close_gpu(&gpu);
}

static VkCommandBuffer with_one_dispatch(
    struct gpu *gpu, VkCommandBufferLevel level, VkCommandBufferUsageFlags flags, const char *name) {
    VkCommandBuffer commands = begin(gpu, level, flags);
    dispatch(gpu, commands, make_pipeline(gpu, CODE(spin), 32, name, NULL), 4, 100);
    CHECK(vkEndCommandBuffer(commands));
    return commands;
}

static VkSemaphore make_timeline(struct gpu *gpu) {
    VkSemaphoreTypeCreateInfo type = {VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, NULL, VK_SEMAPHORE_TYPE_TIMELINE};
    VkSemaphoreCreateInfo info = {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type};
    VkSemaphore semaphore;
    CHECK(vkCreateSemaphore(gpu->device, &info, NULL, &semaphore));
    return semaphore;
}

// Submits a command buffer twice, to run when the host has signalled a semaphore.
static void submit_twice_after(VkQueue queue, VkCommandBuffer commands, VkSemaphore semaphore) {
    VkSemaphoreSubmitInfo wait = {
        VK_STRUCTURE_TYPE_SEMAPHORE_SUBMIT_INFO, NULL, semaphore, 1, VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT};
    VkCommandBufferSubmitInfo buffer = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_SUBMIT_INFO, NULL, commands};
    VkSubmitInfo2 batch = {VK_STRUCTURE_TYPE_SUBMIT_INFO_2, NULL, 0, 1, &wait, 1, &buffer};
    VkSubmitInfo2 batches[] = {batch, batch};
    CHECK(vkQueueSubmit2(queue, 2, batches, VK_NULL_HANDLE));
}

static void signal_and_wait(struct gpu *gpu, VkSemaphore semaphore) {
    VkSemaphoreSignalInfo signal = {VK_STRUCTURE_TYPE_SEMAPHORE_SIGNAL_INFO, NULL, semaphore, 1};
    CHECK(vkSignalSemaphore(gpu->device, &signal));
    CHECK(vkDeviceWaitIdle(gpu->device));
    vkDestroySemaphore(gpu->device, semaphore, NULL);
}

// Runs command buffers again in each way. The name of a pipeline ends in its number of dispatches.
void reuse(char **arguments) {
    (void)arguments;
    struct gpu gpu = open_gpu(PLAIN);
    VkFenceCreateInfo fence_info = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    VkFence fence;
    CHECK(vkCreateFence(gpu.device, &fence_info, NULL, &fence));

    // It moves from one queue to the other as soon as it has ended.
    VkCommandBuffer again = with_one_dispatch(&gpu, PRIMARY, 0, "again 50");
    for (int turn = 0; turn < 50; turn++) {
        submit(turn % 2 ? gpu.other_queue : gpu.queue, 1, &again, fence);
        CHECK(vkWaitForFences(gpu.device, 1, &fence, VK_TRUE, UINT64_MAX));
        CHECK(vkResetFences(gpu.device, 1, &fence));
    }

    // It has more dispatches than one pool of the layer's has room for.
    VkPipeline rerecorded = make_pipeline(&gpu, CODE(spin), 32, "rerecorded 600", NULL);
    for (int turn = 0; turn < 2; turn++) {
        VkCommandBufferBeginInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
        CHECK(vkBeginCommandBuffer(again, &info));
        for (int index = 0; index < 300; index++) {
            dispatch(&gpu, again, rerecorded, 1, 1);
        }
        run(&gpu, again);
    }
    with_one_dispatch(&gpu, PRIMARY, 0, "never submitted 0");

    VkCommandBuffer secondary = with_one_dispatch(&gpu, SECONDARY, SIMULTANEOUS, "secondary 14");
    VkCommandBuffer outer = begin(&gpu, PRIMARY, SIMULTANEOUS);
    VkCommandBuffer secondaries[] = {secondary, secondary};
    vkCmdExecuteCommands(outer, 2, secondaries);
    vkCmdExecuteCommands(outer, 1, secondaries);
    CHECK(vkEndCommandBuffer(outer));
    VkCommandBuffer neighbour = begin(&gpu, PRIMARY, 0);
    vkCmdExecuteCommands(neighbour, 2, secondaries);
    CHECK(vkEndCommandBuffer(neighbour));
    VkCommandBuffer primaries[] = {outer, neighbour, outer, outer};
    submit(gpu.queue, 4, primaries, VK_NULL_HANDLE);
    submit(gpu.queue, 1, primaries, VK_NULL_HANDLE);

    // All its executions are pending at once, behind a signal that only this thread can give.
    VkCommandBuffer pending = with_one_dispatch(&gpu, PRIMARY, SIMULTANEOUS, "pending 6");
    VkSemaphore semaphore = make_timeline(&gpu);
    for (int turn = 0; turn < 3; turn++) {
        submit_twice_after(gpu.queue, pending, semaphore);
        usleep(30000);
    }
    signal_and_wait(&gpu, semaphore);

    print_checksum(&gpu);
    vkDestroyFence(gpu.device, fence, NULL);
    close_gpu(&gpu);
}

// Has one command buffer pending on two queues at once, twice on each, and later runs it alone.
void two_queues(char **arguments) {
    (void)arguments;
    struct gpu gpu = open_gpu(PLAIN);
    VkCommandBuffer commands = with_one_dispatch(&gpu, PRIMARY, SIMULTANEOUS, "both");
    VkSemaphore semaphore = make_timeline(&gpu);
    submit_twice_after(gpu.queue, commands, semaphore);
    submit_twice_after(gpu.other_queue, commands, semaphore);
    signal_and_wait(&gpu, semaphore);
    submit(gpu.other_queue, 1, &commands, VK_NULL_HANDLE);
    CHECK(vkQueueWaitIdle(gpu.other_queue));
    close_gpu(&gpu);
}

// Dispatches 3, 5, 3 and 5 workgroups, which the GPU writes to one place just before each.
void indirect(char **arguments) {
    (void)arguments;
    struct gpu gpu = open_gpu(PLAIN);
    VkBufferUsageFlags usage = VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
    struct buffer sizes = make_buffer(&gpu, 64, usage, 0);
    VkPipelineStageFlags reading = VK_PIPELINE_STAGE_DRAW_INDIRECT_BIT;
    VkPipelineStageFlags writing = VK_PIPELINE_STAGE_TRANSFER_BIT;
    VkMemoryBarrier written = {
        VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, VK_ACCESS_TRANSFER_WRITE_BIT, VK_ACCESS_INDIRECT_COMMAND_READ_BIT};

    VkCommandBuffer commands = begin(&gpu, PRIMARY, SIMULTANEOUS);
    prepare(&gpu, commands, make_pipeline(&gpu, CODE(spin), 32, "indirect", NULL), 10);
    for (uint32_t groups = 3; groups <= 5; groups += 2) {
        VkDispatchIndirectCommand size = {groups, 1, 1};
        vkCmdUpdateBuffer(commands, sizes.handle, 16, sizeof(size), &size);
        vkCmdPipelineBarrier(commands, writing, reading, 0, 1, &written, 0, NULL, 0, NULL);
        vkCmdDispatchIndirect(commands, sizes.handle, 16);
        barrier(commands);
    }
    CHECK(vkEndCommandBuffer(commands));
    VkCommandBuffer twice[] = {commands, commands};
    submit(gpu.queue, 2, twice, VK_NULL_HANDLE);
    CHECK(vkQueueWaitIdle(gpu.queue));

    print_checksum(&gpu);
    free_buffer(&gpu, sizes);
    close_gpu(&gpu);
}

static void *run_on_own_device(void *name) {
    struct gpu gpu = open_gpu(PLAIN);
    VkCommandBuffer commands = with_one_dispatch(&gpu, PRIMARY, SIMULTANEOUS, name);
    for (int turn = 0; turn < 20; turn++) {
        submit(gpu.queue, 1, &commands, VK_NULL_HANDLE);
    }
    CHECK(vkQueueWaitIdle(gpu.queue));
    close_gpu(&gpu);
    return NULL;
}

// Uses a device on each of two threads. It then exits with 7 while a third is open.
void devices(char **arguments) {
    (void)arguments;
    pthread_t thread;
    pthread_create(&thread, NULL, run_on_own_device, "second 20");
    run_on_own_device("first 20");
    pthread_join(thread, NULL);

    struct gpu gpu = open_gpu(PLAIN);
    VkCommandBuffer commands = with_one_dispatch(&gpu, PRIMARY, 0, "last 1");
    submit(gpu.queue, 1, &commands, VK_NULL_HANDLE);
    CHECK(vkQueueWaitIdle(gpu.queue));
    print_checksum(&gpu);
    exit(7);
}
