// What every binding needs: NumPy's arrays, and running without the GIL.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <chrono>
#include <optional>

#include "../pool.hpp"
#include "../views.hpp"

namespace py = pybind11;
using namespace pybind11::literals;

namespace pyklr {
namespace {

template <typename T>
using Array = py::array_t<T, 0>;
template <typename T>
using Contiguous = py::array_t<T, py::array::c_style>;
using Chosen = std::optional<Contiguous<Index>>;
using Matrix = Contiguous<double>;

void require(bool condition, const char* message) {
    if (!condition) throw py::value_error(message);
}

// Python ends a daemon thread that asks for the GIL at exit by unwinding it, which would abort the
// process from a destructor. Such a thread sleeps instead, as it does from Python 3.14.
class WithoutGil {
public:
    ~WithoutGil() { take_back(state); }

private:
    static EIGEN_DONT_INLINE void take_back(PyThreadState* state) {
        struct Sleeper {
            bool unwound = true;
            ~Sleeper() {
                while (unwound) std::this_thread::sleep_for(std::chrono::hours(1));
            }
        } sleeper;
        PyEval_RestoreThread(state);
        sleeper.unwound = false;
    }

    PyThreadState* const state = PyEval_SaveThread();
};

// Runs `work` without the GIL.
template <typename Work>
auto released(const Work& work) {
    const WithoutGil without_gil;
    const FlushDenormals flushed;
    return work();
}

// Runs `work` on a team, without the GIL. Python's main thread looks for Ctrl-C now and then.
template <typename Work>
auto on_team(int threads, const Work& work) {
    using Clock = std::chrono::steady_clock;
    require(threads > 0, "there must be a thread");
    Team team{threads, {}};
    const py::object main = py::module_::import("threading").attr("main_thread")().attr("ident");
    if (main.cast<unsigned long>() == PyThread_get_thread_ident()) {
        team.check = [last = Clock::now()]() mutable {
            if (Clock::now() - last < std::chrono::milliseconds(50)) return;
            const py::gil_scoped_acquire with_gil;
            if (PyErr_CheckSignals()) throw py::error_already_set();
            last = Clock::now();
        };
    }
    const WithoutGil without_gil;
    return work(team);
}

}  // namespace
}  // namespace pyklr
