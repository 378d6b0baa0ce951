// Chips to features, each while it is in cache.
#pragma once

#include "intake.hpp"
#include "lookahead.hpp"
#include "pool.hpp"
#include "recipes.hpp"

namespace pyklr {

constexpr Index chips_a_block = 32;

// Runs task(first, count) on blocks of chips that keep every thread busy to the end.
template <typename Task>
void each_block(Index count, const Team& team, const Task& task) {
    constexpr Index worth_a_thread = tile_rows;
    const Index share = (count + team.threads - 1) / team.threads;
    team.each_range(count, std::clamp(share, worth_a_thread, chips_a_block),
                    [&](Index first, Index size, int) { task(first, size); });
}

class Features {
public:
    explicit Features(const Parts& parts)
        : recipe(make_recipe(parts)), intake(parts, recipe->side, recipe->takes_roots) {}

    Index size() const { return recipe->n_features(); }

    // One row for each of some chips, valid until this thread's next call. A faulty chip gets
    // zeros.
    Plane of_block(const Chips& chips, Index first, Index count, Fault* faults) const {
        thread_local Room room;
        const Plane rows = room.plane(count, size());
        for (Index i = 0; i < count; ++i) {
            Plane crop{};
            faults[i] = intake.crop(chips.image(first + i), chips.convention, crop);
            PYKLR_STAGE_DONE("read");
            const Lookahead ahead(chips, first + i + 1, intake.window);
            if (faults[i] == Fault::none) {
                recipe->features(crop, rows[i]);
            } else {
                std::fill_n(rows[i], size(), 0.f);
            }
        }
        return rows;
    }

    void extract(const Chips& chips, float* out, bool* faulty, const Team& team) const {
        each_block(chips.count, team, [&](Index first, Index count) {
            Fault faults[chips_a_block];
            const Plane rows = of_block(chips, first, count, faults);
            for (Index i = 0; i < count; ++i) {
                std::copy_n(rows[i], size(), out + (first + i) * size());
                faulty[first + i] = faults[i] != Fault::none;
            }
        });
    }

private:
    const std::unique_ptr<const Recipe> recipe;
    const Intake intake;
};

}  // namespace pyklr
