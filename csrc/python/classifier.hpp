// The classifier's products, decisions and fits, for Python.
#pragma once

#include "../decide.hpp"
#include "../extension.hpp"
#include "../normal_equations.hpp"
#include "calls.hpp"

namespace pyklr {
namespace {

template <typename T>
Strided<T> strided(const Array<T>& array) {
    constexpr Index size = sizeof(T);
    require(array.ndim() == 2, "the matrix must be 2-D");
    require(array.strides(0) % size == 0 && array.strides(1) % size == 0 &&
                reinterpret_cast<std::uintptr_t>(array.data()) % size == 0,
            "the matrix must be aligned");
    return {array.data(), array.shape(0), array.shape(1), array.strides(0) / size,
            array.strides(1) / size};
}

// Calls `use` on a view of a float32 or float64 matrix.
template <typename Use>
auto with_reals(const py::array& array, const Use& use) {
    if (Array<float>::check_(array)) return use(strided<float>(array));
    require(Array<double>::check_(array), "the matrix must be of float32 or float64");
    return use(strided<double>(array));
}

void require_indices(const Contiguous<Index>& indices, Index count, const char* message) {
    const auto all = span(indices.data(), indices.size());
    require((0 <= all && all < count).all(), message);
}

template <typename T>
Rows<T> rows_of(const Array<T>& block, Index width, const Chosen& chosen = {}) {
    const Strided<T> view = strided(block);
    require(view.columns == width, "the block has the wrong shape");
    require(block.size() == 0 || width == 1 || view.column_stride == 1, "rows must be contiguous");
    if (!chosen) return {view.data, view.row_stride, view.rows};
    require_indices(*chosen, view.rows, "no such row");
    return {view.data, view.row_stride, chosen->size(), chosen->data()};
}

Dense dense(Matrix& array, Index rows, Index columns) {
    require(array.ndim() == 2 && array.shape(0) == rows && array.shape(1) == columns,
            "the matrix has the wrong shape");
    return RowMajor::Map(array.mutable_data(), rows, columns);
}

Dense square(Matrix& array) { return dense(array, array.shape(0), array.shape(0)); }

// One row for each struct of doubles.
template <typename Struct>
Matrix table(Index rows) {
    return Matrix({rows, Index(sizeof(Struct) / sizeof(double))});
}

Places places_of(const Contiguous<bool>& is_new, Index kept) {
    Places places;
    for (Index i = 0; i < is_new.size(); ++i) {
        (is_new.data()[i] ? places.added : places.kept).push_back(i);
    }
    require(Index(places.kept.size()) == kept && kept && !places.added.empty(),
            "the new samples do not fit the inverse");
    return places;
}

template <typename T>
void bind_operand(py::module_& module, const char* name) {
    py::class_<Packed<T>>(module, name, py::module_local())
        .def(py::init([](const py::array& matrix) {
            require(matrix.size() > 0, "the matrix must not be empty");
            return with_reals(matrix,
                              [](auto view) { return released([&] { return Packed<T>(view); }); });
        }))
        .def(
            "product",
            [](const Packed<T>& self, const Array<T>& block, const Chosen& chosen) {
                const Rows<T> rows = rows_of(block, self.depth, chosen);
                Array<T> out({rows.count, self.columns});
                released([&, to = out.mutable_data()] { multiply(rows, self, to, self.columns); });
                return out;
            },
            "block"_a.noconvert(), "rows"_a = py::none())
        .def(
            "distances",
            [](const Packed<T>& self, const Array<T>& block, const Array<T>& targets,
               const Chosen& chosen) {
                const Rows<T> rows = rows_of(block, self.depth);
                const Rows<T> target_rows = rows_of(targets, self.columns, chosen);
                require(rows.count == target_rows.count, "each row needs one target");
                Array<T> out(rows.count);
                released([&, to = out.mutable_data()] {
                    Buffer<T> scratch;
                    span(to, rows.count).setZero();
                    add_distances(rows, self, target_rows, to, scratch);
                });
                return out;
            },
            "block"_a.noconvert(), "targets"_a.noconvert(), "rows"_a = py::none());
}

template <typename T, typename Use>
auto with_samples(const Vectors<T>& vectors, const py::array& X, const Use& use) {
    require(X.ndim() == 2 && X.shape(1) == vectors.features(), "the samples have the wrong shape");
    return with_reals(X, use);
}

template <typename T>
void bind_vectors(py::module_& module, const char* name) {
    py::class_<Vectors<T>>(module, name, py::module_local())
        .def(py::init([](Kernel::Kind kind, double gamma, int degree, double coef0,
                         const Array<double>& samples, const Contiguous<double>& centre) {
            const Strided<double> view = strided(samples);
            require(samples.size() > 0 && centre.size() == view.columns, "the centre does not fit");
            require(degree >= 0, "the degree must not be negative");
            const Kernel kernel{kind, gamma, degree, coef0};
            return released(
                [&] { return std::make_unique<Vectors<T>>(kernel, view, centre.data()); });
        }))
        .def("scaled",
             [](const Vectors<T>& self, const py::array& X) {
                 return with_samples(self, X, [&](auto view) {
                     Array<T> k({view.rows, self.size()});
                     Matrix sizes = table<Sizes>(view.rows);
                     auto* each = reinterpret_cast<Sizes*>(sizes.mutable_data());
                     released([&, to = k.mutable_data()] { self.scaled(view, to, each); });
                     return std::pair(k, sizes);
                 });
             })
        .def("values", [](const Vectors<T>& self, const py::array& X) {
            return with_samples(self, X, [&](auto view) {
                Array<T> k({view.rows, self.size()});
                released([&, to = k.mutable_data()] {
                    self.values(view, self.size(), to, self.size());
                });
                return k;
            });
        });
}

template <typename T>
using Operands = std::vector<const Packed<T>*>;

// No operands stand for a matrix that is not needed.
template <typename T>
Tiles<T> tiles_of(const Operands<T>& operands, bool needed, Index depth, Index columns) {
    Tiles<T> tiles;
    if (!needed) return tiles;
    for (const Packed<T>* operand : operands) {
        require(operand && operand->depth == depth, "an operand has the wrong depth");
        tiles.push_back(*operand);
        columns -= operand->columns;
    }
    require(columns == 0, "an operand has the wrong width");
    return tiles;
}

template <typename T>
void bind_model(py::module_& module, const char* name) {
    using Class = std::tuple<Index, Operands<T>, Operands<T>, Operands<T>, Operands<T>>;
    const auto make = [](const Vectors<T>& vectors, Ranking ranking, bool with_gain,
                         const std::vector<Class>& classes, const Operands<T>& ridge,
                         double slack) {
        const Index n = vectors.size();
        const bool by_ridge = ranking == Ranking::ridge,
                   by_residuals = ranking == Ranking::residuals;
        Model<T> model{&vectors, ranking, with_gain, {}, {}, slack};
        model.ridge = tiles_of(ridge, by_ridge, n, Index(classes.size()));
        Index first = 0;
        for (const auto& [size, coefficients, gram, strip, energy] : classes) {
            require(size > 0, "a class is empty");
            model.classes.push_back(
                {first, size, tiles_of(coefficients, with_gain || !by_ridge, n, size),
                 tiles_of(gram, with_gain || ranking == Ranking::gains, size, size),
                 tiles_of(strip, by_residuals, size, n),
                 tiles_of(energy, !energy.empty(), size, size)});
            first += size;
        }
        require(first == n, "the classes do not cover the samples");
        return model;
    };
    py::class_<Model<T>>(module, name, py::module_local())
        .def(py::init(make), py::keep_alive<1, 2>(), py::keep_alive<1, 5>(), py::keep_alive<1, 6>())
        .def("decide", [](const Model<T>& self, const py::array& X, int threads) {
            return with_samples(*self.vectors, X, [&](auto view) {
                Matrix out = table<Decision>(view.rows);
                auto* each = reinterpret_cast<Decision*>(out.mutable_data());
                on_team(threads, [&](const Team& team) { decide(self, view, each, team); });
                return out;
            });
        });
}

template <typename T>
void bind_normal_equations(py::module_& module) {
    module.def(
        "add_normal_equations",
        [](const Vectors<T>& atoms, const py::array& X, const Contiguous<Index>& labels,
           Matrix system, Matrix targets, int threads, std::optional<Matrix> twin) {
            const Index m = atoms.size();
            const Dense left = dense(system, m, m), right = dense(targets, m, targets.shape(1));
            auto second = twin ? std::optional(dense(*twin, m, m)) : std::nullopt;
            require(labels.size() == X.shape(0), "each sample needs one label");
            require_indices(labels, right.cols(), "no such class");
            with_samples(atoms, X, [&](auto view) {
                on_team(threads, [&](const Team& team) {
                    add_normal_equations(atoms, view, labels.data(), left, right, team,
                                         second ? &*second : nullptr);
                });
            });
        },
        "atoms"_a, "X"_a, "labels"_a, "system"_a.noconvert(), "targets"_a.noconvert(), "threads"_a,
        "twin"_a.noconvert());
}

void bind_fitting(py::module_& module) {
    module.def("lower_gram",
               [](const Vectors<double>& vectors, const Array<double>& samples, int threads) {
                   const Strided<double> view = strided(samples);
                   require(view.rows == vectors.size() && view.columns == vectors.features(),
                           "the samples have the wrong shape");
                   Matrix gram({view.rows, view.rows});
                   on_team(threads, [&, out = square(gram)](const Team& team) {
                       lower_gram(vectors, view, out, team);
                   });
                   return gram;
               });
    module.def(
        "mirror",
        [](Matrix matrix, int threads) {
            on_team(threads, [all = square(matrix)](const Team& team) { mirror(all, 1, team); });
        },
        "matrix"_a.noconvert(), "threads"_a);
    module.def(
        "invert",
        [](Matrix matrix, int threads) {
            return on_team(threads,
                           [all = square(matrix)](const Team& team) { return invert(all, team); });
        },
        "matrix"_a.noconvert(), "threads"_a);
    module.def(
        "solve",
        [](Matrix matrix, Matrix targets, int threads) {
            const Dense left = square(matrix),
                        right = dense(targets, left.rows(), targets.shape(1));
            return on_team(threads, [&](const Team& team) { return solve(left, right, team); });
        },
        "matrix"_a.noconvert(), "targets"_a.noconvert(), "threads"_a);
    module.def("extension_factor",
               [](Matrix solved, const Contiguous<bool>& is_new, Matrix k, double lam,
                  int threads) -> std::optional<Matrix> {
                   const Places places = places_of(is_new, solved.shape(0));
                   const Index n = is_new.size(), m = Index(places.added.size());
                   Matrix factor({n, m});
                   const Dense old = dense(solved, n - m, m), given = dense(k, m, n),
                               out = dense(factor, n, m);
                   const bool definite = on_team(threads, [&](const Team& team) {
                       return extension_factor(old, places, given, lam, out, team);
                   });
                   return definite ? std::optional(factor) : std::nullopt;
               });
    module.def("extend", [](const Matrix& inverse, const Contiguous<bool>& is_new, Matrix factor,
                            int threads) {
        const Rows<double> rows = rows_of<double>(inverse, inverse.shape(0));
        const Places places = places_of(is_new, rows.count);
        const Index n = is_new.size();
        Matrix extended({n, n});
        const Dense given = dense(factor, n, n - rows.count), out = square(extended);
        on_team(threads, [&](const Team& team) { extend(rows, places, given, out, team); });
        return extended;
    });
    bind_normal_equations<float>(module);
    bind_normal_equations<double>(module);
}

void bind_classifier(py::module_& module) {
    py::enum_<Kernel::Kind>(module, "Kernel", py::module_local())
        .value("rbf", Kernel::rbf)
        .value("linear", Kernel::linear)
        .value("poly", Kernel::poly)
        .value("sigmoid", Kernel::sigmoid);
    py::enum_<Ranking>(module, "Ranking", py::module_local())
        .value("residuals", Ranking::residuals)
        .value("gains", Ranking::gains)
        .value("ridge", Ranking::ridge);
    bind_operand<float>(module, "Operand32");
    bind_operand<double>(module, "Operand64");
    bind_vectors<float>(module, "Vectors32");
    bind_vectors<double>(module, "Vectors64");
    bind_model<float>(module, "Model32");
    bind_model<double>(module, "Model64");
    bind_fitting(module);
}

}  // namespace
}  // namespace pyklr
