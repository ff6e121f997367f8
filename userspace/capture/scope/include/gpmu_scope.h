/* SPDX-License-Identifier: MIT
 *
 * Named scopes for 'gpmu record'. Link with -lgpmu_scope.
 * Every string is NULL or ends in a NUL, and need not outlive the call. Any thread may call.
 */
#ifndef GPMU_SCOPE_H
#define GPMU_SCOPE_H

#ifdef __cplusplus
extern "C" {
#endif

/* Begins a scope on this thread. Returns 0 if nothing records; it then needs no end. */
int gpmu_scope_begin(const char *name);
/* Ends this thread's innermost scope. */
void gpmu_scope_end(void);
/* Marks a moment. */
void gpmu_mark(const char *name);

/* For programs that record themselves. Each returns 0, or says why not on stderr and returns -1. */

/* Starts recording to a new file; NULL means profile.gpmu. Under 'gpmu record' it does nothing. */
int gpmu_init(const char *output);
/* Ends that recording. */
int gpmu_shutdown(void);
/* Ends it, and writes its report to a .txt, .json or .html file; NULL means stdout. */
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
    __attribute__((cleanup(gpmu_scope_leave), unused)) int GPMU_JOIN(gpmu_scope_, __COUNTER__) = gpmu_scope_begin(name)
#endif

#endif
