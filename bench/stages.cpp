// The one pass on one thread, with a clock read after each stage. bench/test_stages.py runs it.
#include <chrono>
#include <map>
#include <string>

namespace {

using Clock = std::chrono::steady_clock;
std::map<const char*, double> seconds;
Clock::time_point last;

void stage_done(const char* name) {
    seconds[name] += std::chrono::duration<double>(Clock::now() - last).count();
    last = Clock::now();
}

}  // namespace

#define PYKLR_STAGE_DONE(name) stage_done(name)
#include "library/model_file.hpp"
#include "one_pass.hpp"

using namespace pyklr;

extern "C" void* load(const char* file, Index size) {
    return new OnePass(klrx_parts(klrx_body({file, std::size_t(size)})));
}

extern "C" void run(const OnePass* pass, const std::byte* pixels, Index count, Index side) {
    const auto image = [=](Index i) {
        return Image{pixels + 4 * i * side * side, side, side, 4 * side, 4, PixelType::float32};
    };
    seconds.clear();
    last = Clock::now();
    pass->recognize({count, image, {Meaning::magnitude, 0}}, {}, [](Index, const Verdict&) {});
}

extern "C" double seconds_in(const char* stage) {
    double total = 0;
    for (const auto& [name, spent] : seconds) total += std::string(name) == stage ? spent : 0;
    return total;
}

// The most that this core can do: sums that never leave their registers.
extern "C" double multiply_adds_a_second() {
    using namespace Eigen::internal;
    constexpr int n_sums = 12, rounds = 10'000'000;
    volatile float unknown = 0.5f;
    Floats sums[n_sums];
    for (Floats& sum : sums) sum = pset1<Floats>(float(unknown));
    const Floats factor = pset1<Floats>(float(unknown));
    const auto start = Clock::now();
    for (int round = 0; round < rounds; ++round) {
#pragma GCC unroll 12
        for (Floats& sum : sums) sum = pmadd(sum, factor, factor);
    }
    for (const Floats& sum : sums) unknown = predux(sum);
    return double(rounds) * n_sums * n_lanes /
           std::chrono::duration<double>(Clock::now() - start).count();
}
