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

// serve SUBMITS PAUSE_MS: submits two dispatches so often, with a pause after each time, and none
// while a file "silent" exists. The file "submits" has the number of rounds so far, and "pid" the
// process's id.
void serve(char **arguments) {
    FILE *file = fopen("pid", "w");
    fprintf(file, "%d\n", getpid());
    fclose(file);
    struct gpu gpu = open_gpu(PLAIN);
    VkCommandBuffer commands = begin(&gpu, VK_COMMAND_BUFFER_LEVEL_PRIMARY, 0);
    dispatch(&gpu, commands, make_pipeline(&gpu, CODE(spin), 32, "served", NULL), 1, 1);
    dispatch(&gpu, commands, make_pipeline(&gpu, CODE(tile), 0, NULL, NULL), 1, 1);
    CHECK(vkEndCommandBuffer(commands));
    for (int count = 1; count <= atoi(arguments[0]); count++) {
        if (access("silent", F_OK) != 0) {
            submit(gpu.queue, 1, &commands, VK_NULL_HANDLE);
            CHECK(vkQueueWaitIdle(gpu.queue));
        }
        file = fopen("submits", "w");
        fprintf(file, "%d\n", count);
        fclose(file);
        usleep(1000 * atoi(arguments[1]));
    }
    close_gpu(&gpu);
}
