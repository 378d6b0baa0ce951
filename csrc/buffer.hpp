// Uninitialized memory on a cache line's boundary, and on huge pages where it is large.
#pragma once

#include <cstddef>
#include <memory>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace pyklr {

template <typename T>
class Buffer {
public:
    Buffer() = default;
    explicit Buffer(std::ptrdiff_t count) : size(count) {
        constexpr std::size_t line = 64, huge_page = std::size_t(2) << 20;
        std::size_t bytes = std::size_t(count) * sizeof(T);
        // Touching small pages for the first time costs more than filling them does, and a buffer
        // of a few huge pages gains them only if it starts on one.
        const bool huge = bytes >= huge_page, few = huge && bytes < 4 * huge_page;
        if (huge && bytes < 2 * huge_page) bytes = 2 * huge_page;
        // glibc's own aligned allocation cannot reuse a freed block of the same size.
        const std::size_t alignment = few ? huge_page : line;
        std::size_t room = bytes + alignment;
        memory.reset(new std::byte[room]);
        void* start = memory.get();
        values = static_cast<T*>(std::align(alignment, bytes, start, room));
#ifdef __linux__
        if (huge && std::align(huge_page, 1, start, bytes)) madvise(start, bytes, MADV_HUGEPAGE);
#endif
    }

    T* data() const { return values; }

    // Room for `count` values. What it held before may be lost.
    T* at_least(std::ptrdiff_t count) {
        if (size < count) *this = Buffer(count);
        return data();
    }

private:
    std::unique_ptr<std::byte[]> memory;
    T* values = nullptr;
    std::ptrdiff_t size = 0;
};

}  // namespace pyklr
