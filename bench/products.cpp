// The core's products and Eigen's own, on one thread, for bench/test_core.py to time.
#include "cholesky.hpp"

using namespace pyklr;

namespace {

template <typename T>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// A model packs its matrix once, whereas Eigen has nowhere to keep it packed.
template <typename T>
void product(bool own, const T* left, const T* right, T* out, Index rows, Index depth,
             Index width) {
    if (own) {
        static std::unique_ptr<Packed<T>> packed;
        if (!packed || packed->depth != depth || packed->columns != width) {
            packed = std::make_unique<Packed<T>>(Strided<T>{right, depth, width, width, 1});
        }
        multiply(Rows<T>{left, depth, rows}, *packed, out, width);
    } else {
        Matrix<T>::Map(out, rows, width).noalias() =
            Matrix<T>::Map(left, rows, depth) * Matrix<T>::Map(right, depth, width);
    }
}

}  // namespace

extern "C" {

void product32(bool own, const float* left, const float* right, float* out, Index rows, Index depth,
               Index width) {
    product(own, left, right, out, rows, depth, width);
}

void product64(bool own, const double* left, const double* right, double* out, Index rows,
               Index depth, Index width) {
    product(own, left, right, out, rows, depth, width);
}

// Adds WᵀW to the lower triangle.
void update(bool own, const double* strip, double* matrix, Index depth, Index n) {
    auto lower = RowMajor::Map(matrix, n, n);
    if (own) {
        const Strip packed(depth, n);  // n must be whole panels.
        pack(Strided<double>{strip, depth, n, n, 1}, packed);
        rank_update(lower, packed, Into::add, {});
    } else {
        lower.selfadjointView<Eigen::Lower>().rankUpdate(
            RowMajor::Map(strip, depth, n).transpose());
    }
}
}
