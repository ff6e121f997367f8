// Scopes that nest, repeat, end by an exception, and run on a second thread.
#include <gpmu_scope.h>

#include <thread>

int main() {
    GPMU_SCOPE("main");
    for (int step = 0; step < 3; step++) {
        try {
            GPMU_SCOPE("step");
            if (step == 1) throw step;
        } catch (int) {
        }
    }
    gpmu_mark("a \"quoted\" mark");
    std::thread([] { GPMU_SCOPE("worker"); }).join();
}
