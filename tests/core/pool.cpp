// The core's threads with no Python, for ThreadSanitizer: `make sanitize-threads`.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include "decide.hpp"
#include "extension.hpp"
#include "normal_equations.hpp"

using namespace pyklr;

namespace {

void expect(bool condition, const char* what) {
    if (condition) return;
    std::printf("failed: %s\n", what);
    std::exit(1);
}

void every_task_runs_once(int threads) {
    for (int count = 0; count < 300; ++count) {
        std::vector<int> runs(count), by_seat(threads);
        Team{threads, {}}.each(count, [&](Index task, int seat) { ++runs[task], ++by_seat[seat]; });
        expect(std::count(runs.begin(), runs.end(), 1) == count, "every task runs once");
    }
}

void failures_reach_the_caller() {
    for (int round = 0; round < 100; ++round) {
        const Team stopped{4, [] { throw std::runtime_error("stopped"); }};
        const auto fail = [](Index task, int) {
            if (task % 7 == 6) throw std::runtime_error("failed");
        };
        for (const Team& team : {Team{4, {}}, stopped}) {
            try {
                team.each(1000, fail);
                expect(false, "a failure reaches the caller");
            } catch (const std::runtime_error&) {
            }
        }
    }
}

// Every threaded routine, from the Gram matrix to decisions.
void a_fit_is_right() {
    constexpr Index n = 410, old = 400, features = 5;
    const Team team{4, {}};
    RowMajor X(n, features), gram(n, n);
    for (Index i = 0; i < X.size(); ++i) X(i) = std::sin(double(i * i)) + 3 * (i >= X.size() / 2);
    const Strided<double> samples{X.data(), n, features, features, 1};
    const std::vector<double> centre(features, 1.5);
    const Vectors<double> vectors({Kernel::rbf, 0.5, 1, 0}, samples, centre.data());
    lower_gram(vectors, samples, gram, team);
    mirror(gram, 1, team);
    const RowMajor system = gram + RowMajor::Identity(n, n);

    RowMajor inverse = system.topLeftCorner(old, old), factor(n, n - old), extended(n, n);
    expect(invert(inverse, team), "the system is definite");
    Places places;
    for (Index i = 0; i < n; ++i) (i < old ? places.kept : places.added).push_back(i);
    RowMajor solved = inverse * gram.topRightCorner(old, n - old), k = gram.bottomRows(n - old);
    expect(extension_factor(solved, places, k, 1, factor, team), "the complement is definite");
    extend({inverse.data(), old, old}, places, factor, extended, team);
    expect((extended * system.col(7)).isApprox(RowMajor::Identity(n, n).col(7)), "the inverse");

    std::vector<Index> labels(n);
    std::fill(labels.begin() + n / 2, labels.end(), 1);
    RowMajor normal = system, weights = RowMajor::Zero(n, 2);
    add_normal_equations(vectors, samples, labels.data(), normal, weights, team);
    expect(solve(normal, weights, team), "the normal equations are definite");
    const Packed<double> ridge(Strided<double>{weights.data(), n, 2, 2, 1});
    const Model<double> model{&vectors, Ranking::ridge, false, {{}, {}}, {ridge}, 0};
    std::vector<Decision> decisions(n);
    decide(model, samples, decisions.data(), team);
    for (Index i = 0; i < n; ++i) expect(decisions[i].label == labels[i], "the labels");
}

void a_child_has_a_pool_of_its_own() {
    const pid_t child = fork();
    if (child == 0) {
        alarm(60);
        std::atomic<int> met{0};
        Team{2, {}}.each(2, [&](Index, int) {
            for (++met; met < 2;) std::this_thread::yield();
        });
        _exit(0);
    }
    int status = 0;
    waitpid(child, &status, 0);
    expect(status == 0, "two threads meet in a forked child");
}

}  // namespace

int main() {
    std::vector<std::thread> callers;
    for (int threads : {1, 2, 3, 8}) callers.emplace_back(every_task_runs_once, threads);
    callers.emplace_back(failures_reach_the_caller);
    callers.emplace_back(a_fit_is_right);
    for (std::thread& caller : callers) caller.join();
    a_child_has_a_pool_of_its_own();
    std::puts("The pool passed.");
}
