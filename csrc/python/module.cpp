// Only this folder knows Python. It is compiled once for each instruction set, as PYKLR_MODULE.
#include "chips.hpp"
#include "classifier.hpp"
#include "files.hpp"
#include "scenes.hpp"

PYBIND11_MODULE(PYKLR_MODULE, module) {
    pyklr::bind_classifier(module);
    pyklr::bind_chips(module);
    pyklr::bind_scenes(module);
    module.def("read_starts", &pyklr::read_starts, "paths"_a, "rows"_a.noconvert(), "count"_a);
    module.def("header_keys", &pyklr::header_keys);
    module.def("instruction_sets", &pyklr::instruction_sets);
}
