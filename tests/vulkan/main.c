// compute COMMAND [ARGUMENT...]: a Vulkan program for the tests of the layer. Each command says
// above its function what it runs.
#include <string.h>

#include "commands.h"
#include "gpu.h"

static const struct {
    const char *name;
    int argument_count;
    void (*run)(char **arguments);
} COMMANDS[] = {
    {"names", 0, names},
    {"times", 1, times},
    {"copies", 0, copies},
    {"reuse", 0, reuse},
    {"indirect", 0, indirect},
    {"devices", 0, devices},
    {"two-queues", 0, two_queues},
    {"statistics", 1, statistics},
    {"serve", 2, serve},
    {"show", 2, show},
    {"bench", 4, bench},
};

int main(int count, char **words) {
    setlinebuf(stdout);
    for (size_t index = 0; index < sizeof(COMMANDS) / sizeof(*COMMANDS); index++) {
        if (count == 2 + COMMANDS[index].argument_count && strcmp(words[1], COMMANDS[index].name) == 0) {
            open_instance(COMMANDS[index].run == show);
            COMMANDS[index].run(words + 2);
            vkDestroyInstance(instance, NULL);
            return 0;
        }
    }
    fprintf(stderr, "the command or its arguments are wrong; see tests/vulkan/main.c\n");
    return 2;
}
