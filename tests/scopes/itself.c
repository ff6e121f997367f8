/* itself RECORDING REPORT: a program that records itself. */
#include <gpmu_scope.h>

int main(int argc, char **argv) {
    if (argc != 3) return 1;
    if (gpmu_init(argv[1]) != 0) return 1;
    {
        GPMU_SCOPE("outer");
        GPMU_SCOPE("inner");
    }
    return gpmu_report(argv[2]);
}
