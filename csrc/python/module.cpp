// Only this folder knows Python. It is compiled once for each instruction set, as PYKLR_MODULE.
#include <Python.h>  // It must come before any standard header.

#include "chips.hpp"
#include "classifier.hpp"
#include "files.hpp"
#include "scenes.hpp"

// It releases the GIL for all heavy work, but has not been tested on a Python that has none.
PYBIND11_MODULE(PYKLR_MODULE, module, py::mod_gil_used()) {
    // pybind11 would find NumPy on first use, and let go of the GIL for that in a way which aborts
    // the process if a daemon thread does it at exit.
    py::dtype::of<double>();
    pyklr::bind_classifier(module);
    pyklr::bind_chips(module);
    pyklr::bind_scenes(module);
    module.def("read_starts", &pyklr::read_starts, "paths"_a, "rows"_a.noconvert(), "count"_a);
    module.def("header_keys", &pyklr::header_keys);
    module.def("instruction_sets", &pyklr::instruction_sets);
}
