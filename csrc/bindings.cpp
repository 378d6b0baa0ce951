// The only file that knows Python. It is compiled once for each instruction set, as PYKLR_MODULE.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <cstdint>
#include <optional>

#include "cpu.hpp"
#include "reductions.hpp"

namespace py = pybind11;
using namespace pybind11::literals;

namespace pyklr {
namespace {

template <typename T>
using Array = py::array_t<T, 0>;
using Chosen = std::optional<py::array_t<Index, py::array::c_style>>;

struct Working {
    py::gil_scoped_release without_gil;
    FlushDenormals flushed;
};

void require(bool condition, const char* message) {
    if (!condition) throw py::value_error(message);
}

template <typename T>
Index stride(const Array<T>& array, int axis) {
    require(array.strides(axis) % Index(sizeof(T)) == 0, "strides must be whole elements");
    return array.strides(axis) / Index(sizeof(T));
}

template <typename T>
Rows<T> rows_of(const Array<T>& block, Index width, const Chosen& chosen = {}) {
    require(block.ndim() == 2 && block.shape(1) == width, "the block has the wrong shape");
    require(block.size() == 0 || width == 1 || stride(block, 1) == 1, "rows must be contiguous");
    if (!chosen) return {block.data(), stride(block, 0), block.shape(0), nullptr};
    for (Index i = 0; i < chosen->size(); ++i) {
        require(0 <= chosen->data()[i] && chosen->data()[i] < block.shape(0), "no such row");
    }
    return {block.data(), stride(block, 0), chosen->size(), chosen->data()};
}

template <typename T>
class Operand {
public:
    template <typename Source>
    explicit Operand(const Array<Source>& matrix) {
        require(matrix.ndim() == 2 && matrix.size() > 0, "the matrix must be 2-D and not empty");
        panels = {nullptr, matrix.shape(0), matrix.shape(1)};
        // NumPy's allocator asks for huge pages, but does not align to a cache line.
        constexpr std::uintptr_t line = 64;
        storage = Array<T>(panels.size() + Index(line / sizeof(T)));
        const auto address = reinterpret_cast<std::uintptr_t>(storage.mutable_data());
        panels.data = storage.mutable_data() + (line - address % line) / sizeof(T);
        const Index row_stride = stride(matrix, 0), column_stride = stride(matrix, 1);
        Working working;
        pack(matrix.data(), row_stride, column_stride, panels);
    }

    Array<T> product(const Array<T>& block, const Chosen& chosen) const {
        const Rows<T> rows = rows_of(block, panels.depth, chosen);
        Array<T> out({rows.count, panels.columns});
        T* to = out.mutable_data();
        {
            Working working;
            multiply(rows, panels, to);
        }
        return out;
    }

    py::tuple exponentials(const Array<T>& block, T floor,
                           const std::optional<py::array_t<T, py::array::c_style>>& given) const {
        const Rows<T> rows = rows_of(block, panels.depth);
        require(!given || given->size() == rows.count, "each row needs one shift");
        Array<T> out({rows.count, panels.columns}), norms(rows.count);
        Array<T> shifts(rows.count, given ? given->data() : nullptr);
        T *to = out.mutable_data(), *shift = shifts.mutable_data(), *norm = norms.mutable_data();
        {
            Working working;
            pyklr::exponentials(rows, panels, floor, !given, shift, to, norm);
        }
        return py::make_tuple(out, shifts, norms);
    }

    Array<T> distances(const Array<T>& block, const Array<T>& targets, const Chosen& chosen) const {
        const Rows<T> rows = rows_of(block, panels.depth);
        const Rows<T> target_rows = rows_of(targets, panels.columns, chosen);
        require(rows.count == target_rows.count, "each row needs one target");
        Array<T> out(rows.count);
        T* to = out.mutable_data();
        {
            Working working;
            pyklr::distances(rows, panels, target_rows, to);
        }
        return out;
    }

private:
    Array<T> storage;
    Panels<T> panels;
};

template <typename T>
void bind_operand(py::module_& module, const char* name) {
    py::class_<Operand<T>>(module, name, py::module_local())
        .def(py::init<const Array<double>&>(), "matrix"_a.noconvert())
        .def(py::init<const Array<float>&>(), "matrix"_a.noconvert())
        .def("product", &Operand<T>::product, "block"_a.noconvert(), "rows"_a = py::none())
        .def("exponentials", &Operand<T>::exponentials, "block"_a.noconvert(), "floor"_a,
             "shifts"_a = py::none())
        .def("distances", &Operand<T>::distances, "block"_a.noconvert(), "targets"_a.noconvert(),
             "rows"_a = py::none());
}

}  // namespace
}  // namespace pyklr

PYBIND11_MODULE(PYKLR_MODULE, module) {
    pyklr::bind_operand<float>(module, "Operand32");
    pyklr::bind_operand<double>(module, "Operand64");
    module.def("instruction_sets", &pyklr::instruction_sets);
}
