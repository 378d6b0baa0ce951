// Compiled once for each instruction set, which PYKLR_SET names.
#include "engine.hpp"

// The linker keeps one copy of each inline function, whatever it was compiled for. So each build
// gets namespaces of its own, for the core and for Eigen.
#define PYKLR_JOINED(first, second) first##second
#define PYKLR_EIGEN_FOR(set) PYKLR_JOINED(Eigen_, set)
#define Eigen PYKLR_EIGEN_FOR(PYKLR_SET)
#define pyklr pyklr::PYKLR_SET

#include "../one_pass.hpp"

namespace pyklr {

Engine make_engine(const Parts& parts) {
    return [pass = std::make_shared<const OnePass>(parts)](const Chips& chips, int threads,
                                                           const UseVerdict& use) {
        pass->recognize(chips, Team{threads, {}}, use);
    };
}

}  // namespace pyklr
