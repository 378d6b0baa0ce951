// Views of matrices that others own. Strides count elements.
#pragma once

#include <Eigen/Core>
#include <algorithm>

namespace pyklr {

using Index = Eigen::Index;

// Rows of a row-major block: all of them in order, or those that `chosen` lists.
template <typename T>
struct Rows {
    static constexpr Index step = 1;  // from one entry of a row to the next

    const T* data;
    Index stride;
    Index count;
    const Index* chosen = nullptr;

    const T* operator[](Index i) const { return data + (chosen ? chosen[i] : i) * stride; }
    Rows part(Index first, Index most) const {
        const Index left = std::min(most, count - first);
        return chosen ? Rows{data, stride, left, chosen + first}
                      : Rows{data + first * stride, stride, left, nullptr};
    }
    Rows from_column(Index column) const { return {data + column, stride, count, chosen}; }
};

// A matrix of any strides, to be read.
template <typename T>
struct Strided {
    const T* data;
    Index rows, columns, row_stride, column_stride;

    Strided part(Index first, Index most) const {
        const Index left = std::min(most, rows - first);
        return {data + first * row_stride, left, columns, row_stride, column_stride};
    }
    Strided transposed() const { return {data, columns, rows, column_stride, row_stride}; }
};

using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
// A row-major matrix of doubles, or a block of one, to be changed in place.
using Dense = Eigen::Ref<RowMajor, 0, Eigen::OuterStride<>>;

template <typename T>
auto span(T* data, Index size) {
    return Eigen::Array<std::remove_const_t<T>, Eigen::Dynamic, 1>::Map(data, size);
}

}  // namespace pyklr
