// A fixed matrix, laid out once for the product in multiply.hpp.
#pragma once

#include "buffer.hpp"
#include "views.hpp"

namespace pyklr {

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
    // Some of the columns, from the start of a panel to the end of one.
    Panels part(Index first, Index most) const {
        return {panel(first), depth, std::min(most, columns - first)};
    }
};

template <typename T, typename Source>
void pack(const Strided<Source>& matrix, const Panels<T>& panels) {
    for (Index column = 0; column < panels.columns; column += panels.full_width) {
        const Index used = panels.used(column);
        const Index width = panels.padded(used);
        for (Index row = 0; row < panels.depth; ++row) {
            const Source* from =
                matrix.data + row * matrix.row_stride + column * matrix.column_stride;
            T* to = panels.panel(column) + row * width;
            if (matrix.column_stride == 1) {
                span(to, used) = span(from, used).template cast<T>();
            } else {
                for (Index i = 0; i < used; ++i) to[i] = T(from[i * matrix.column_stride]);
            }
            std::fill(to + used, to + width, T(0));
        }
    }
}

// Panels that own their memory.
template <typename T>
class Packed : public Panels<T> {
public:
    Packed(Index depth, Index columns) : Panels<T>{nullptr, depth, columns}, memory(this->size()) {
        this->data = memory.data();
    }
    template <typename Source>
    explicit Packed(const Strided<Source>& matrix) : Packed(matrix.rows, matrix.columns) {
        pack(matrix, *this);
    }

private:
    Buffer<T> memory;
};

}  // namespace pyklr
