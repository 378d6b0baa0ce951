// What the processor can run, its handling of denormal numbers, and the cores that a thread may
// use.
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <thread>
#include <vector>

#if defined(__x86_64__) || defined(_M_X64)
#define PYKLR_X86 1
#include <xmmintrin.h>
#ifdef _MSC_VER
#include <intrin.h>
#else
#include <cpuid.h>
#endif
#endif

#ifdef __linux__
#include <sched.h>
#endif
#ifdef __APPLE__
#include <sys/sysctl.h>
#endif

namespace pyklr {

#ifdef PYKLR_X86
// EAX, EBX, ECX and EDX. Only these two functions differ from one compiler to another.
inline std::array<int, 4> cpu_facts(int leaf) {
    std::array<int, 4> facts{};
#ifdef _MSC_VER
    __cpuidex(facts.data(), leaf, 0);
#else
    __cpuid_count(leaf, 0, facts[0], facts[1], facts[2], facts[3]);
#endif
    return facts;
}

// The kinds of register that the operating system saves, as bits.
inline unsigned saved_registers() {
#ifdef _MSC_VER
    unsigned saved = unsigned(_xgetbv(0));
#else
    unsigned saved, high;
    __asm__("xgetbv" : "=a"(saved), "=d"(high) : "c"(0));
#endif
#ifdef __APPLE__
    int has_avx512 = 0;  // macOS saves those registers only from their first use.
    std::size_t size = sizeof has_avx512;
    sysctlbyname("hw.optional.avx512f", &has_avx512, &size, nullptr, 0);
    if (has_avx512) saved |= 0xE0;
#endif
    return saved;
}
#endif

// Fastest first.
inline std::vector<std::string> instruction_sets() {
    std::vector<std::string> sets;
#ifdef PYKLR_X86
    constexpr unsigned fma_xsave_avx = 1u << 12 | 1u << 27 | 1u << 28, avx2 = 1u << 5;
    // F, DQ, CD, BW and VL, since MSVC may use them all.
    constexpr unsigned avx512 = 1u << 16 | 1u << 17 | 1u << 28 | 1u << 30 | 1u << 31;
    const auto has = [](unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; };
    if (cpu_facts(0)[0] >= 7 && has(cpu_facts(1)[2], fma_xsave_avx)) {
        const unsigned extended = cpu_facts(7)[1], saved = saved_registers();
        if (has(extended, avx2 | avx512) && has(saved, 0xE6)) sets.emplace_back("avx512");
        if (has(extended, avx2) && has(saved, 0x6)) sets.emplace_back("avx2");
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
