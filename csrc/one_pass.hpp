// Chips to decisions: each few go through crop, features, projection, kernel, scores, novelty and
// threshold while they are in cache. `Trained.decide` on a compact model defines the answers.
#pragma once

#include "class_atoms.hpp"
#include "features.hpp"
#include "sphere.hpp"

namespace pyklr {

class OnePass {
public:
    const Index n_classes;

    explicit OnePass(const Parts& parts)
        : n_classes(parts.count("n_classes", 1, 1 << 16)),
          features(parts),
          sphere(parts, features.size()),
          multiples(parts.matrix("azimuth_multiples", 1).values),
          in_scores(parts.number("in_scores")),
          in_novelty(parts.number("in_novelty")),
          doubt(parts.number("doubt")),
          least_explained(parts.number("least_explained")),
          temperature(parts.number("temperature")),
          threshold(parts.number("threshold")) {
        for (Index i = 0; i < n_classes; ++i) {
            classes.emplace_back(parts, "class." + std::to_string(i), sphere.width(), n_outputs());
        }
    }

    // Any of the team's threads may call `use`, once for each chip.
    void recognize(const Chips& chips, const Team& team, const UseVerdict& use) const {
        each_block(chips.count, team, [&](Index first, Index count) {
            Fault faults[chips_a_block];
            decide_block(features.of_block(chips, first, count, faults), faults, first, use);
        });
    }

    Index n_features() const { return features.size(); }

    // The rest of the pass, for features that were made earlier.
    void decide(const Rows<float>& given, const Team& team, const UseVerdict& use) const {
        each_block(given.count, team, [&](Index first, Index count) {
            thread_local Room room;
            const Fault faults[chips_a_block]{};
            const Plane rows = room.plane(count, n_features());
            for (Index i = 0; i < count; ++i) std::copy_n(given[first + i], rows.columns, rows[i]);
            decide_block(rows, faults, first, use);
        });
    }

private:
    // A class's weights give its part of every ridge score, and then the waves of its azimuth.
    Index n_outputs() const { return n_classes + 2 * Index(multiples.size()); }

    void decide_block(const Plane& rows, const Fault* faults, Index first,
                      const UseVerdict& use) const {
        thread_local Room for_outputs, for_ridge, for_explained, for_waves;
        thread_local Buffer<double> for_probabilities;
        const Index count = rows.rows;
        bool blank[chips_a_block];
        for (Index i = 0; i < count; ++i) blank[i] = (span(rows[i], rows.columns) == 0).all();
        const Plane samples = sphere.project(rows);
        PYKLR_STAGE_DONE("projection");

        const Index n_waves = n_outputs() - n_classes;
        const Plane outputs = for_outputs.plane(count, n_outputs()),
                    ridge = for_ridge.plane(count, n_classes),
                    explained = for_explained.plane(count, n_classes),
                    waves = for_waves.plane(count, n_classes * n_waves);
        std::fill_n(ridge.data, ridge.size(), 0.f);
        for (Index own = 0; own < n_classes; ++own) {
            float shares[chips_a_block];
            classes[own].represent(samples, shares, outputs);
            for (Index i = 0; i < count; ++i) {
                explained[i][own] = shares[i];
                span(ridge[i], n_classes) += span(outputs[i], n_classes);
                std::copy_n(outputs[i] + n_classes, n_waves, waves[i] + own * n_waves);
            }
        }
        double* probabilities = for_probabilities.at_least(n_classes);
        for (Index i = 0; i < count; ++i) {
            Verdict verdict = judged(ridge[i], explained[i], blank[i], probabilities);
            verdict.fault = faults[i];
            if (!blank[i]) verdict.azimuth = azimuth(waves[i] + verdict.label * n_waves);
            use(first + i, verdict);
        }
        PYKLR_STAGE_DONE("decision");
    }

    Verdict judged(const float* ridge, const float* explained, bool blank, double* odds) const {
        const auto log_explained = [&](Index i) {
            return std::log(std::min(std::max(double(explained[i]), least_explained), 1.0));
        };
        for (Index i = 0; i < n_classes; ++i) odds[i] = ridge[i] + in_scores * log_explained(i);
        const Index label = std::max_element(odds, odds + n_classes) - odds;
        const double best = odds[label];
        double total = 0, miss = 0;
        for (Index i = 0; i < n_classes; ++i) {
            total += odds[i] = blank ? 1 : std::exp((odds[i] - best) / temperature);
            miss += std::pow(ridge[i] - double(i == label), 2);
        }
        span(odds, n_classes) /= total;
        odds[label] = std::nextafter(odds[label], 1.0);
        const double depth = doubt * miss - in_novelty * log_explained(label);
        const double novelty = blank ? 1 : -std::expm1(-std::max(depth, 0.0));
        return {Fault::none, label, !blank && novelty <= threshold, novelty, NAN, odds};
    }

    // Each higher multiple refines the angle that the lower ones gave.
    double azimuth(const float* waves) const {
        constexpr double turn = 2 * double(EIGEN_PI);
        if ((span(waves, 2 * Index(multiples.size())) == 0).all()) return NAN;
        double angle = 0;
        for (const double multiple : multiples) {
            const double phase = std::atan2(waves[1], waves[0]);
            angle += std::remainder(phase - multiple * angle, turn) / multiple;
            waves += 2;
        }
        return std::fmod(angle / turn * 360 + 720, 360);
    }

    const Features features;
    const Sphere sphere;
    const std::vector<double> multiples;
    const double in_scores, in_novelty, doubt, least_explained, temperature, threshold;
    std::vector<ClassAtoms> classes;
};

}  // namespace pyklr
