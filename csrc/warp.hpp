// The nearest pixels to given positions, which is how training views are turned and stretched.
#pragma once

#include "views.hpp"

namespace pyklr {

// For each whole position along an axis, the flat place that it adds. Others take the nearest's.
struct AxisPlaces {
    const Index* places;
    Index count;

    Index operator()(float position) const {
        return places[Index(position > 0 ? std::min(position, float(count - 1)) : 0)];
    }
};

inline void warp(const float* pixels, const Strided<float>& rows, const Strided<float>& columns,
                 float offset, AxisPlaces down, AxisPlaces across, float* out) {
    for (Index i = 0; i < rows.rows; ++i) {
        const float *row = rows.part(i, 1).data, *column = columns.part(i, 1).data;
        for (Index j = 0; j < rows.columns; ++j) {
            *out++ = pixels[down(row[j * rows.column_stride] + offset) +
                            across(column[j * columns.column_stride] + offset)];
        }
    }
}

}  // namespace pyklr
