// The commands of the program. Each gets the arguments that follow its name.
#pragma once

#include <stdint.h>

// The shaders, as glslang writes them. Each file that includes this gets its own copy.
#define const static const __attribute__((unused))
#include "spill.h"
#include "spin.h"
#include "spin_1_3.h"
#include "tile.h"
#undef const

void names(char **arguments);
void times(char **arguments);
void copies(char **arguments);
void reuse(char **arguments);
void indirect(char **arguments);
void devices(char **arguments);
void two_queues(char **arguments);
void statistics(char **arguments);
void serve(char **arguments);
void show(char **arguments);
void bench(char **arguments);
