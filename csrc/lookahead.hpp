// Brings the next chip's crop into the cache, a little at a time, while this one is computed.
// Asked for all at once, it would stall the thread just as reading it does.
#pragma once

#include <algorithm>
#include <cstdlib>

#include "image.hpp"

namespace pyklr {

class Lookahead {
public:
    Lookahead(const Chips& chips, std::ptrdiff_t next, std::ptrdiff_t window) {
        if (next >= chips.count) return;
        Image image = chips.image(next).centre(window);
        if (!image.rows || !image.columns) return;
        if (std::abs(image.row_stride) < std::abs(image.column_stride)) image = image.turned();
        if (std::abs(image.column_stride) <= 16) left() = image;
    }
    ~Lookahead() { left().rows = 0; }

    // The hot loops call this every few hundred cycles.
    static void fetch_a_row(Image& rest) {
        if (!rest.rows) return;
        const std::byte *first = rest.at(--rest.rows, 0),
                        *last = rest.at(rest.rows, rest.columns - 1);
        if (last < first) std::swap(first, last);
        for (std::ptrdiff_t offset = 0; offset < last - first; offset += 64) fetch(first + offset);
        fetch(last);
    }

    // The rows that this thread has still to fetch.
    static Image& left() {
        thread_local Image rest{};
        return rest;
    }

private:
    // Into the second level only. The first is too small, and takes fewer requests at once.
    static void fetch([[maybe_unused]] const std::byte* address) {
#ifdef __GNUC__
        __builtin_prefetch(address, 0, 2);
#endif
    }
};

}  // namespace pyklr
