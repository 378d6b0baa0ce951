// A fixed matrix, laid out once for the product in multiply.hpp.
#pragma once

#include <Eigen/Core>
#include <algorithm>

namespace pyklr {

using Index = Eigen::Index;

template <typename T>
using Packet = typename Eigen::internal::packet_traits<T>::type;

template <typename T>
constexpr Index lanes = Eigen::internal::packet_traits<T>::size;

constexpr int packets_per_panel = 3;

// The columns stand in panels of up to three SIMD packets, each panel row-major and padded with
// zeros to whole packets, so that a product reads memory strictly forwards.
template <typename T>
struct Panels {
    static constexpr Index full_width = packets_per_panel * lanes<T>;

    T* data;
    Index depth;
    Index columns;

    static Index padded(Index count) { return (count + lanes<T> - 1) / lanes<T> * lanes<T>; }
    Index size() const { return depth * padded(columns); }
    Index used(Index column) const { return std::min(full_width, columns - column); }
    T* panel(Index column) const { return data + column * depth; }
};

// Copies a matrix of any strides, given in elements.
template <typename T, typename Source>
void pack(const Source* source, Index row_stride, Index column_stride, const Panels<T>& panels) {
    using Row = Eigen::Array<Source, Eigen::Dynamic, 1>;
    for (Index column = 0; column < panels.columns; column += panels.full_width) {
        const Index used = panels.used(column);
        const Index width = panels.padded(used);
        for (Index row = 0; row < panels.depth; ++row) {
            const Source* from = source + row * row_stride + column * column_stride;
            T* to = panels.panel(column) + row * width;
            if (column_stride == 1) {
                Eigen::Array<T, Eigen::Dynamic, 1>::Map(to, used) =
                    Row::Map(from, used).template cast<T>();
            } else {
                for (Index i = 0; i < used; ++i) to[i] = static_cast<T>(from[i * column_stride]);
            }
            std::fill(to + used, to + width, T(0));
        }
    }
}

}  // namespace pyklr
