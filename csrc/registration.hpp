// Finding the target in a crop, as pyklr/features/registration.py defines it.
#pragma once

#include "ranking.hpp"
#include "sampling.hpp"

namespace pyklr {

struct Target {
    float row, column, clutter, body, peak;
};

class Registration {
public:
    Registration(const Parts& parts, Index window)
        : smoothing(parts, "smooth", window, window),
          clutter_rank(parts.count("clutter_rank", 0, smoothing.count() - 1)),
          outline_from(float(parts.number("outline_from"))),
          outline_to(float(parts.number("outline_to"))),
          least_outline(float(parts.number("least_outline"))),
          least_reference(float(parts.number("least_reference"))),
          clutter_share(float(parts.number("clutter_share"))),
          peak_share(float(parts.number("peak_share"))),
          towards_radar(float(parts.number("towards_radar"))) {
        const Index rows = smoothing.rows.count, columns = smoothing.columns.count;
        const Part& given = parts.matrix("moments", rows * columns, n_moments);
        moments = room.plane(n_moments, rows * whole_packets(columns));
        std::fill_n(moments.data, moments.size(), 0.f);
        for (Index i = 0; i < Index(given.values.size()); ++i) {
            const Index cell = i / n_moments;
            moments[i % n_moments][cell / columns * whole_packets(columns) + cell % columns] =
                float(given.values[i]);
        }
    }

    Target locate(const Plane& roots) const {
        using namespace Eigen::internal;
        thread_local Room own;
        const Plane smooth = own.plane(smoothing.rows.count, smoothing.columns.count);
        smoothing.means(roots, smooth);
        PYKLR_STAGE_DONE("blur");

        const Index size = smooth.size();
        const float peak = span(smooth.data, size).maxCoeff();
        const float clutter = ranked_value(smooth, clutter_rank, peak);
        const float reference =
            std::max(clutter_share * clutter + peak_share * peak, least_reference);
        const Floats scale = pset1<Floats>(1 / reference), from = pset1<Floats>(-outline_from),
                     least = pset1<Floats>(least_outline),
                     most = pset1<Floats>(outline_to - outline_from);
        Floats sums[n_moments], brightness = pset1<Floats>(0);
        std::fill_n(sums, n_moments, brightness);
        for (Index i = 0; i < size; i += n_lanes) {
            const Floats values = pload<Floats>(smooth.data + i);
            const Floats outline = pmin(pmax(pmadd(values, scale, from), least), most);
            for (int m = 0; m < n_moments; ++m) {
                sums[m] = pmadd(outline, pload<Floats>(moments[m] + i), sums[m]);
            }
            brightness = pmadd(pmul(outline, values), pload<Floats>(moments[0] + i), brightness);
        }
        const float area = predux(sums[0]), row = predux(sums[1]) / area;
        const float spread = std::sqrt(std::max(predux(sums[3]) / area - row * row, 0.f));
        PYKLR_STAGE_DONE("locate");
        return {row + towards_radar * spread, predux(sums[2]) / area, clutter,
                predux(brightness) / area, peak};
    }

private:
    static constexpr int n_moments = 4;  // the area, the row, the column, and the row squared

    const Cells smoothing;
    const Index clutter_rank;
    const float outline_from, outline_to, least_outline, least_reference;
    const float clutter_share, peak_share, towards_radar;
    Room room;
    Plane moments;
};

}  // namespace pyklr
