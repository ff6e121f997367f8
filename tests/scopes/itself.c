/* itself RECORDING REPORT: a program that records itself. */
#include <gpmu_scope.h>

int main(int count, char **arguments) {
    if (count != 3 || gpmu_init(arguments[1])) return 1;
    {
        GPMU_SCOPE("outer");
        GPMU_SCOPE("inner");
    }
    return gpmu_report(arguments[2]);
}
