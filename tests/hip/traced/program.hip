// traced [--record FILE] COMMAND: the HIP program with which the tracer is tested.
//
// With --record, the program records itself. The commands are:
//
//   work MODULE...   Uses scopes, a graph, modules, copies, two threads and two children. Exits with 7.
//   times            Prints the duration of each kernel in ns, as HIP's own events give it.
//   launch COUNT     Launches that many kernels without waiting in between.
//   cost COUNT       Launches that many kernels, and prints what that cost.
//   ticks FILE       Launches a kernel every 10 ms and prints its number, until FILE exists.
//   sessions A B     Records itself twice, with 2 and then 3 kernels, and launches one in between.
//   late FILE        Records itself, but only after it has used HIP.

#include <gpmu_scope.h>
#include <hip/hip_ext.h>
#include <hip/hip_runtime.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "../check.h"

// These are ROCTx's, whose header has a different place in each release.
extern "C" {
void roctxMarkA(const char *message);
int roctxRangePushA(const char *message);
int roctxRangePop();
uint64_t roctxRangeStartA(const char *message);
void roctxRangeStop(uint64_t id);
}

constexpr unsigned WORKGROUP_SIZE = 256;
constexpr unsigned LAUNCH_LDS_BYTES = 40 << 10;
constexpr unsigned THREAD_LAUNCHES = 50;
constexpr unsigned GRAPH_KERNELS = 3;
constexpr unsigned GRAPH_LAUNCHES = 2;
constexpr size_t COPY_BYTES = 4 << 20;

// The simulator runs this for 5 µs.
extern "C" __global__ void empty() {}

extern "C" __global__ void in_graph(float *values)
{
	values[threadIdx.x] += 1;
}

extern "C" __global__ void in_child(float *values)
{
	values[threadIdx.x] -= 3;
}

template <int Factor> __global__ void scale(float *values)
{
	values[threadIdx.x] *= Factor;
}

extern "C" __global__ void reverse(float *values)
{
	extern __shared__ float shared[];
	shared[threadIdx.x] = values[threadIdx.x];
	__syncthreads();
	values[threadIdx.x] = shared[WORKGROUP_SIZE - 1 - threadIdx.x];
}

static float *allocate()
{
	float *values = nullptr;
	CHECK(hipMalloc(&values, COPY_BYTES));
	return values;
}

static void launch_empty(unsigned count)
{
	for (unsigned launch = 0; launch < count; launch++) {
		empty<<<1 + launch % 7, WORKGROUP_SIZE>>>();
	}
	CHECK(hipDeviceSynchronize());
}

static void run_graph(float *values)
{
	GPMU_SCOPE("graph");
	hipStream_t stream;
	hipGraph_t graph;
	hipGraphExec_t executable;
	CHECK(hipStreamCreate(&stream));
	CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeThreadLocal));
	for (unsigned kernel = 0; kernel < GRAPH_KERNELS; kernel++) {
		in_graph<<<10 + kernel, WORKGROUP_SIZE, 0, stream>>>(values);
	}
	CHECK(hipStreamEndCapture(stream, &graph));
	CHECK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
	for (unsigned launch = 0; launch < GRAPH_LAUNCHES; launch++) {
		CHECK(hipGraphLaunch(executable, stream));
	}
	CHECK(hipStreamSynchronize(stream));
}

// Loads a module from memory that is freed at once, and unloads it again, as a compiler's cache does.
static void run_module(const std::string &path, unsigned launches, float *values)
{
	GPMU_SCOPE("module");
	hipModule_t module;
	hipFunction_t function;
	{
		std::ifstream file(path, std::ios::binary);
		std::string image(std::istreambuf_iterator<char>(file), {});
		CHECK(hipModuleLoadData(&module, image.data()));
		CHECK(hipModuleGetFunction(&function, module, "tuned"));
	}
	void *arguments[] = {&values};
	for (unsigned launch = 0; launch < launches; launch++) {
		CHECK(hipModuleLaunchKernel(function, 20, 1, 1, WORKGROUP_SIZE, 1, 1, 0, nullptr, arguments, nullptr));
	}
	CHECK(hipDeviceSynchronize());
	CHECK(hipModuleUnload(module));
}

template <int Factor> static void run_thread(const char *name, float *values)
{
	roctxRangePushA(name);
	hipStream_t stream;
	CHECK(hipStreamCreate(&stream));
	for (unsigned launch = 0; launch < THREAD_LAUNCHES; launch++) {
		scale<Factor><<<Factor * 100 + launch, WORKGROUP_SIZE, 0, stream>>>(values);
	}
	CHECK(hipStreamSynchronize(stream));
	roctxRangePop();
}

static void run_copies(float *values)
{
	GPMU_SCOPE("copies");
	float *host = nullptr;
	CHECK(hipHostMalloc(&host, COPY_BYTES));
	CHECK(hipMemcpy(values, host, COPY_BYTES, hipMemcpyHostToDevice));
	CHECK(hipMemcpy(host, values, COPY_BYTES / 2, hipMemcpyDeviceToHost));
}

// Ends without running the handlers of exit, as the workers of Python's multiprocessing do.
[[noreturn]] static void child()
{
	roctxRangePushA("child");
	float *values = allocate();
	for (unsigned launch = 0; launch < THREAD_LAUNCHES; launch++) {
		in_child<<<30 + launch, WORKGROUP_SIZE>>>(values);
	}
	CHECK(hipDeviceSynchronize());
	roctxRangePop();
	_exit(3);
}

static int work(const std::vector<std::string> &modules)
{
	// This range begins before the first call of HIP.
	std::printf("depth %d\n", roctxRangePushA("work"));
	std::fflush(stdout);
	pid_t worker = fork();
	if (worker == 0) {
		execl("/proc/self/exe", "traced", "child", nullptr);
		_exit(1);
	}
	float *values = allocate();
	// This child has the tracer's state and none of its threads.
	pid_t bystander = fork();
	if (bystander == 0) {
		_exit(4);
	}

	std::printf("depth %d\n", roctxRangePushA("say \"short\""));
	launch_empty(20);
	std::printf("depth %d\n", roctxRangePop());
	reverse<<<2, WORKGROUP_SIZE, LAUNCH_LDS_BYTES>>>(values);
	roctxMarkA("loaded");
	run_graph(values);
	// Each module runs more often than the one before, so the last is the kernel's main form.
	for (size_t index = 0; index < modules.size(); index++) {
		run_module(modules[index], 1 + 9 * index, values);
	}
	run_copies(values);
	std::thread first(run_thread<2>, "first", values);
	std::thread second(run_thread<3>, "second", values);
	first.join();
	second.join();
	roctxRangeStop(roctxRangeStartA("range"));

	for (pid_t process : {worker, bystander}) {
		int status = 0;
		waitpid(process, &status, 0);
		std::printf("child %d\n", WEXITSTATUS(status));
	}
	std::printf("depth %d\n", roctxRangePop());
	std::printf("depth %d\n", roctxRangePop());
	return 7;
}

template <typename... Arguments>
static void print_time(const char *name, void (*kernel)(Arguments...), unsigned lds_bytes, Arguments... arguments)
{
	hipEvent_t start;
	hipEvent_t end;
	CHECK(hipEventCreate(&start));
	CHECK(hipEventCreate(&end));
	hipExtLaunchKernelGGL(kernel, dim3(2), dim3(WORKGROUP_SIZE), lds_bytes, nullptr, start, end, 0, arguments...);
	CHECK(hipEventSynchronize(end));
	float milliseconds = 0;
	CHECK(hipEventElapsedTime(&milliseconds, start, end));
	std::printf("%s %.0f\n", name, milliseconds * 1e6);
}

static void times()
{
	float *values = allocate();
	print_time("empty", empty, 0);
	print_time("in_graph", in_graph, 0, values);
	print_time("in_child", in_child, 0, values);
	print_time("scale<2>", scale<2>, 0, values);
	print_time("scale<3>", scale<3>, 0, values);
	print_time("reverse", reverse, LAUNCH_LDS_BYTES, values);
}

static double seconds(clockid_t clock)
{
	timespec time;
	clock_gettime(clock, &time);
	return time.tv_sec + time.tv_nsec * 1e-9;
}

static long resident_kib()
{
	long size = 0;
	long resident = 0;
	std::ifstream("/proc/self/statm") >> size >> resident;
	return resident * sysconf(_SC_PAGESIZE) / 1024;
}

// Prints the CPU time of each launch, on the launching thread and on the others, and the memory after
// a fifth of the launches and after all. They come in bursts that fit the queue, and the thread sleeps
// in between, so that no waiting is counted.
static void cost(unsigned count)
{
	constexpr unsigned BURST = 1000;
	launch_empty(1);
	double launching = 0;
	long early_kib = 0;
	double others = seconds(CLOCK_THREAD_CPUTIME_ID) - seconds(CLOCK_PROCESS_CPUTIME_ID);
	for (unsigned done = 0; done < count; done += BURST) {
		launching -= seconds(CLOCK_THREAD_CPUTIME_ID);
		for (unsigned launch = 0; launch < BURST; launch++) {
			empty<<<1, WORKGROUP_SIZE>>>();
		}
		launching += seconds(CLOCK_THREAD_CPUTIME_ID);
		while (hipStreamQuery(nullptr) == hipErrorNotReady) {
			usleep(1000);
		}
		if (done <= count / 5) {
			early_kib = resident_kib();
		}
	}
	others += seconds(CLOCK_PROCESS_CPUTIME_ID) - seconds(CLOCK_THREAD_CPUTIME_ID);
	std::printf("%.0f %.0f %ld %ld\n", launching / count * 1e9, others / count * 1e9, early_kib, resident_kib());
}

static void ticks(const std::string &stop_file)
{
	std::printf("pid %d\n", getpid());
	for (unsigned tick = 1; access(stop_file.c_str(), F_OK) != 0; tick++) {
		GPMU_SCOPE("tick");
		launch_empty(1);
		std::printf("tick %u %.0f\n", tick, seconds(CLOCK_BOOTTIME) * 1e9);
		std::fflush(stdout);
		usleep(10000);
	}
	std::printf("done\n");
}

static int record_launches(const std::string &path, unsigned count)
{
	if (gpmu_init(path.c_str()) != 0) {
		return 1;
	}
	launch_empty(count);
	return gpmu_shutdown();
}

int main(int argc, char **argv)
{
	std::vector<std::string> words(argv + 1, argv + argc);
	if (words.size() > 2 && words[0] == "--record") {
		if (gpmu_init(words[1].c_str()) != 0) {
			return 1;
		}
		words.erase(words.begin(), words.begin() + 2);
	}
	std::string command = words.empty() ? "" : words[0];
	int status = 0;
	if (command == "work") {
		status = work({words.begin() + 1, words.end()});
	} else if (command == "child") {
		child();
	} else if (command == "times") {
		times();
	} else if (command == "launch" && words.size() == 2) {
		launch_empty(std::stoul(words[1]));
	} else if (command == "cost" && words.size() == 2) {
		cost(std::stoul(words[1]));
	} else if (command == "ticks" && words.size() == 2) {
		ticks(words[1]);
	} else if (command == "sessions" && words.size() == 3) {
		status = record_launches(words[1], 2);
		launch_empty(1);
		status |= record_launches(words[2], 3);
	} else if (command == "late" && words.size() == 2) {
		launch_empty(1);
		status = record_launches(words[1], 1);
	} else {
		std::fprintf(stderr, "usage: see the top of program.hip\n");
		return 2;
	}
	return gpmu_shutdown() == 0 ? status : 1;
}
