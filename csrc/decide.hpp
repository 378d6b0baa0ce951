// Samples to labels and novelty in one call: kernel, solve, rule and novelty on each few rows while
// they are in cache.
//
// Φ is the Gram matrix sorted by class, A = (Φ + λI)⁻¹, k a sample's kernel vector and α = Ak.
#pragma once

#include <limits>

#include "vectors.hpp"

namespace pyklr {

// A matrix as ranges of its columns, from left to right.
template <typename T>
using Tiles = std::vector<Panels<T>>;

// The quantity whose best class is the label.
enum class Ranking { residuals, gains, ridge };

// The fixed matrices of a model. Those that a call does not need may be missing.
template <typename T>
struct Model {
    struct Class {
        Index first, size;      // its rows of Φ
        Tiles<T> coefficients;  // A[:,i], which takes k to αᵢ
        Tiles<T> gram;          // Φ[i,i], for gains and novelty
        Tiles<T> strip;         // Φ[i,:], for residuals
        Tiles<T> energy;        // (Φ²)[i,i], which spares most residuals; optional
    };

    const Vectors<T>* vectors;
    Ranking ranking;
    bool with_gain;  // whether novelty is wanted
    std::vector<Class> classes;
    Tiles<T> ridge;  // takes k to each class's ridge score
    double slack;    // room for rounding, in a residual's bound
};

// Scores are those of the scaled k, and a residual's score is minus the residual.
struct Decision {
    Sizes sizes;
    double label;
    double lead;    // of the best score over the next
    double extent;  // the largest size of any score; for residuals, the least
    double gain;    // 2kᵢ·αᵢ − αᵢᵀΦᵢᵢαᵢ for the label. Novelty is 1 − gain·scale² / κ(y,y).
};

// One thread's work on one block of rows.
template <typename T>
class Decider {
public:
    explicit Decider(const Model<T>& model)
        : model(model), n(model.vectors->size()), n_classes(Index(model.classes.size())) {}

    template <typename Source>
    void decide(const Strided<Source>& X, Decision* out) {
        count = X.rows;
        sizes.resize(count);
        scores.resize(count * n_classes);
        model.vectors->scaled(X, k.at_least(count * n), sizes.data());
        const Rows<T> all{k.data(), n, count};
        if (model.ranking == Ranking::ridge) {
            product(all, model.ridge, scores.data(), n_classes);
        } else {
            for (const auto& own : model.classes) solve(own, all);
            model.ranking == Ranking::gains ? score_gains() : score_residuals();
        }
        for (Index row = 0; row < count; ++row) out[row] = ranked(row);
        if (model.with_gain) add_gains(out);
    }

private:
    using Class = typename Model<T>::Class;
    static constexpr T infinity = std::numeric_limits<T>::infinity();

    static void product(const Rows<T>& rows, const Tiles<T>& tiles, T* out, Index stride) {
        for (const Panels<T>& tile : tiles) {
            multiply(rows, tile, out, stride);
            out += tile.columns;
        }
    }

    // Fills the class's part of the first rows of `alpha`.
    void solve(const Class& own, const Rows<T>& rows) {
        product(rows, own.coefficients, alpha.at_least(count * n) + own.first, n);
    }

    Rows<T> alphas(const Class& own, Index rows, const Index* which = nullptr) const {
        return {alpha.data() + own.first, n, rows, which};
    }

    // Hands `use` each row's number among `rows`, and its αᵢᵀMαᵢ.
    template <typename Use>
    void quadratic(const Class& own, const Rows<T>& rows, const Tiles<T>& matrix, const Use& use) {
        T* mapped = scratch.at_least(rows.count * own.size);
        product(rows, matrix, mapped, own.size);
        for (Index i = 0; i < rows.count; ++i)
            use(i, dot(rows[i], mapped + i * own.size, own.size));
    }

    T gain(const Class& own, const T* coefficients, Index row, T length) const {
        return 2 * dot(coefficients, k.data() + row * n + own.first, own.size) - length;
    }

    void score_gains() {
        for (Index i = 0; i < n_classes; ++i) {
            const Class& own = model.classes[i];
            const Rows<T> rows = alphas(own, count);
            quadratic(own, rows, own.gram, [&](Index row, T length) {
                scores[row * n_classes + i] = gain(own, rows[row], row, length);
            });
        }
    }

    // With q = ‖Φ[:,i] αᵢ‖², a residual is at least (‖k‖ − √q)². The class with the least bound is
    // computed first, and then those that its residual does not rule out.
    void score_residuals() {
        std::vector<T> lower(count * n_classes, 0), limit(count);
        for (Index i = 0; i < n_classes; ++i) {
            const Class& own = model.classes[i];
            if (own.energy.empty()) continue;
            quadratic(own, alphas(own, count), own.energy, [&](Index row, T energy) {
                const double gap = std::sqrt(sizes[row].norm) - std::sqrt(std::max(energy, T(0)));
                lower[row * n_classes + i] = T(gap * gap);
            });
        }
        std::fill(scores.begin(), scores.end(), -infinity);
        for (Index row = 0; row < count; ++row) {
            limit[row] = span(&lower[row * n_classes], n_classes).minCoeff();
        }
        compute_residuals(lower, limit);
        for (Index row = 0; row < count; ++row) {
            const T least = -span(&scores[row * n_classes], n_classes).maxCoeff();
            limit[row] = T(least + model.slack * (least + sizes[row].norm));
        }
        compute_residuals(lower, limit);
    }

    // Those whose bound is within the row's limit. A bound that has been used becomes infinite.
    void compute_residuals(std::vector<T>& lower, const std::vector<T>& limit) {
        for (Index i = 0; i < n_classes; ++i) {
            const Index rows =
                choose([&](Index row) { return lower[row * n_classes + i] <= limit[row]; });
            std::vector<T> residuals(rows, 0);
            Rows<T> targets{k.data(), n, rows, chosen.data()};
            for (const Panels<T>& tile : model.classes[i].strip) {
                add_distances(alphas(model.classes[i], rows, chosen.data()), tile, targets,
                              residuals.data(), scratch);
                targets = targets.from_column(tile.columns);
            }
            for (Index j = 0; j < rows; ++j) {
                scores[chosen[j] * n_classes + i] = -residuals[j];
                lower[chosen[j] * n_classes + i] = infinity;
            }
        }
    }

    Decision ranked(Index row) const {
        const T* own = &scores[row * n_classes];
        Index best = 0;
        T next = -infinity, extent = std::abs(own[0]);
        for (Index i = 1; i < n_classes; ++i) {
            next = std::max(next, std::min(own[i], own[best]));
            extent = std::max(extent, std::abs(own[i]));
            if (own[i] > own[best]) best = i;
        }
        if (model.ranking == Ranking::residuals) extent = -own[best];
        return {sizes[row], double(best), own[best] - next, extent, own[best]};
    }

    void add_gains(Decision* out) {
        if (model.ranking == Ranking::gains) return;
        const bool solved = model.ranking == Ranking::residuals;
        for (Index i = 0; i < n_classes; ++i) {
            const Class& own = model.classes[i];
            const Index used = choose([&](Index row) { return Index(out[row].label) == i; });
            if (!used) continue;
            if (!solved) solve(own, {k.data(), n, used, chosen.data()});
            const Rows<T> rows = alphas(own, used, solved ? chosen.data() : nullptr);
            quadratic(own, rows, own.gram, [&](Index j, T length) {
                out[chosen[j]].gain = gain(own, rows[j], chosen[j], length);
            });
        }
    }

    // Lists the wanted rows in `chosen`, and counts them.
    template <typename Wanted>
    Index choose(const Wanted& wanted) {
        chosen.clear();
        for (Index row = 0; row < count; ++row) {
            if (wanted(row)) chosen.push_back(row);
        }
        return Index(chosen.size());
    }

    const Model<T>& model;
    const Index n, n_classes;
    Index count = 0;
    Buffer<T> k, alpha, scratch;
    std::vector<T> scores;
    std::vector<Sizes> sizes;
    std::vector<Index> chosen;
};

template <typename T, typename Source>
void decide(const Model<T>& model, const Strided<Source>& X, Decision* out, const Team& team) {
    // Ridge scores alone need nothing but k. Otherwise a class's matrices are read once a block.
    const bool light = model.ranking == Ranking::ridge && !model.with_gain;
    const Index fitting = (6 << 20) / (model.vectors->size() * Index(sizeof(T)));
    const Index most = light ? rows_in_cache : std::clamp<Index>(fitting, 96, 768);
    const Index rounds = (X.rows + most * team.threads - 1) / (most * team.threads);
    const Index blocks = std::max<Index>(rounds, 1) * team.threads;
    const Index step = light ? most : std::max<Index>((X.rows + blocks - 1) / blocks, 1);
    std::vector<Decider<T>> deciders;
    for (int seat = 0; seat < team.threads; ++seat) deciders.emplace_back(model);
    team.each_range(X.rows,
                    std::min(step, std::max<Index>((X.rows + team.threads - 1) / team.threads, 1)),
                    [&](Index first, Index count, int seat) {
                        deciders[seat].decide(X.part(first, count), out + first);
                    });
}

}  // namespace pyklr
