// Only this folder knows Python. It is compiled once for each instruction set, as PYKLR_MODULE.
#include "chips.hpp"
#include "classifier.hpp"

PYBIND11_MODULE(PYKLR_MODULE, module) {
    pyklr::bind_classifier(module);
    pyklr::bind_chips(module);
    module.def("instruction_sets", &pyklr::instruction_sets);
}
