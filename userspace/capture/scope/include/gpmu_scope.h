/* SPDX-License-Identifier: MIT
 *
 * Named scopes for 'gpmu record'. Link with -lgpmu_scope.
 *
 * Every string argument must be NULL or end in a NUL, and need not outlive the call. Any thread
 * may call these functions.
 */
#ifndef GPMU_SCOPE_H
#define GPMU_SCOPE_H

#ifdef __cplusplus
extern "C" {
#endif

/* Begins a scope on this thread. Returns 0 if nothing is recording, in which case the scope
 * need not be ended. */
int gpmu_scope_begin(const char *name);
/* Ends this thread's innermost scope. */
void gpmu_scope_end(void);
/* Records a named point in time. */
void gpmu_mark(const char *name);

/* The next three functions let a program record itself. Each returns 0 on success. On failure, it
 * prints the reason to stderr and returns -1. */

/* Starts recording to a new file; NULL means profile.gpmu. Does nothing under 'gpmu record'.
 * For kernels to be recorded, call it before the program's first call of HIP. */
int gpmu_init(const char *output);
/* Ends the recording that gpmu_init started, and waits until its file is complete. */
int gpmu_shutdown(void);
/* Ends the recording, and writes its report to a .txt, .json or .html file; NULL means stdout. */
int gpmu_report(const char *output);

#ifdef __cplusplus
}
#endif

#define GPMU_JOIN_(a, b) a##b
#define GPMU_JOIN(a, b) GPMU_JOIN_(a, b)

/* GPMU_SCOPE(name) begins a scope that ends with the enclosing block. */
#ifdef __cplusplus
namespace gpmu {
class Scope {
public:
    explicit Scope(const char *name) : began_(gpmu_scope_begin(name)) {}
    ~Scope() {
        if (began_) gpmu_scope_end();
    }
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;

private:
    int began_;
};
} // namespace gpmu
#define GPMU_SCOPE(name) ::gpmu::Scope GPMU_JOIN(gpmu_scope_, __COUNTER__)(name)
#else
static inline void gpmu_scope_leave(const int *began) {
    if (*began) gpmu_scope_end();
}
#define GPMU_SCOPE(name) \
    __attribute__((cleanup(gpmu_scope_leave), unused)) \
    int GPMU_JOIN(gpmu_scope_, __COUNTER__) = gpmu_scope_begin(name)
#endif

#endif
