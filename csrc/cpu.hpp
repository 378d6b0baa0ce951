// What the processor can run, its handling of denormal numbers, and the cores that a thread may
// use.
#pragma once

#include <algorithm>
#include <string>
#include <thread>
#include <vector>

#if defined(__x86_64__) || defined(_M_X64)
#define PYKLR_X86 1
#include <xmmintrin.h>
#endif

#ifdef __linux__
#include <sched.h>
#endif

namespace pyklr {

// Fastest first. The compiler's check covers the operating system's support too.
inline std::vector<std::string> instruction_sets() {
    std::vector<std::string> sets;
#if defined(PYKLR_X86) && defined(__GNUC__)
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq")) {
            sets.emplace_back("avx512");
        }
        sets.emplace_back("avx2");
    }
#endif
    sets.emplace_back("baseline");
    return sets;
}

// Denormals are very slow on x86. This sets whether they count as zero, until it goes out of scope.
template <bool Flushed>
class Denormals {
#ifdef PYKLR_X86
    static constexpr unsigned flush_to_zero = 0x8000, denormals_are_zero = 0x0040;
    static constexpr unsigned both = flush_to_zero | denormals_are_zero;
    const unsigned host_flags = _mm_getcsr();

public:
    Denormals() { _mm_setcsr(Flushed ? host_flags | both : host_flags & ~both); }
    ~Denormals() { _mm_setcsr(host_flags); }
#else
public:
    Denormals() {}
#endif
};
using FlushDenormals = Denormals<true>;
using KeepDenormals = Denormals<false>;

// A thread inherits its cores once, when it starts. This carries a later choice to it.
class Affinity {
#ifdef __linux__
    cpu_set_t cores{};

public:
    static Affinity current() {
        Affinity own;
        sched_getaffinity(0, sizeof own.cores, &own.cores);
        return own;
    }
    int count() const { return std::max(CPU_COUNT(&cores), 1); }
    void adopt() const {
        const Affinity own = current();
        if (!CPU_EQUAL(&cores, &own.cores)) sched_setaffinity(0, sizeof cores, &cores);
    }
#else
public:
    static Affinity current() { return {}; }
    int count() const { return std::max(int(std::thread::hardware_concurrency()), 1); }
    void adopt() const {}
#endif
};

}  // namespace pyklr
