// What the processor can run, and its handling of denormal numbers.
#pragma once

#include <string>
#include <vector>

#if defined(__x86_64__) || defined(_M_X64)
#define PYKLR_X86 1
#include <xmmintrin.h>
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

// Denormals are very slow on x86. This treats them as zero until it goes out of scope.
class FlushDenormals {
#ifdef PYKLR_X86
    static constexpr unsigned flush_to_zero = 0x8000, denormals_are_zero = 0x0040;
    const unsigned host_flags = _mm_getcsr();

public:
    FlushDenormals() { _mm_setcsr(host_flags | flush_to_zero | denormals_are_zero); }
    ~FlushDenormals() { _mm_setcsr(host_flags); }
#endif
};

}  // namespace pyklr
