// Edge directions, as pyklr/features/edges.py defines them.
#pragma once

#include "rowwise.hpp"
#include "sampling.hpp"

namespace pyklr {

class Edges {
public:
    // For patches of this shape. The power makes even the faintest weight of a cell count.
    Edges(const Parts& parts, const std::string& name, Index height, Index width)
        : cells(parts, name, height - 2, width - 2, 0),
          range_weight(float(parts.number(name + ".range_weight"))),
          power(float(parts.number(name + ".power"))) {
        const auto& given = parts.matrix(name + ".directions", n_directions, 3).values;
        std::copy(given.begin(), given.end(), directions);
    }

    Index count() const { return n_directions * cells.count(); }

    // It may spoil a packet's worth of memory after `out`.
    void list(const Plane& patch, float* out) const {
        using namespace Eigen::internal;
        cells.list_means(energy_of(patch), out);
        PYKLR_STAGE_DONE("cells");
        for (Index i = 0; i < count(); i += n_lanes) {
            const Floats values = ploadu<Floats>(out + i);
            const Floats powers = bounded_exp(pmul(plog(values), pset1<Floats>(power)));
            pstoreu(out + i, pand(pcmp_lt(pset1<Floats>(0), values), powers));
        }
    }

private:
    static constexpr int n_directions = 8;

    // The directions stand side by side and touch, so each row is filled from the right.
    Plane energy_of(const Plane& patch) const {
        using namespace Eigen::internal;
        thread_local Room room;
        const Index width = patch.columns - 2;
        const Plane energy = room.plane(patch.rows - 2, n_directions * width);
        const Floats zero = pset1<Floats>(0), weight = pset1<Floats>(range_weight);
        for (Index row = 0; row < energy.rows; ++row) {
            const float *above = patch[row], *level = patch[row + 1], *below = patch[row + 2];
            for (Index i = whole_packets(width); (i -= n_lanes) >= 0;) {
                const auto at = [=](const float* from) { return ploadu<Floats>(from + i); };
                const Floats down = pmul(psub(at(below + 1), at(above + 1)), weight);
                const Floats across = psub(at(level + 2), at(level));
                const Floats length = psqrt(pmadd(down, down, pmul(across, across)));
#pragma GCC unroll 8
                for (int d = 0; d < n_directions; ++d) {
                    Floats part = pmul(pset1<Floats>(directions[3 * d]), down);
                    part = pmadd(pset1<Floats>(directions[3 * d + 1]), across, part);
                    part = pmax(pmadd(pset1<Floats>(directions[3 * d + 2]), length, part), zero);
                    pstoreu(energy[row] + d * width + i, pmul(part, part));
                }
            }
        }
        PYKLR_STAGE_DONE("edges");
        return energy;
    }

    const Cells cells;
    const float range_weight, power;
    float directions[3 * n_directions];
};

}  // namespace pyklr
