// Uninitialized memory on a cache line's boundary, and on huge pages where it is large.
#pragma once

#include <cstddef>
#include <memory>
#include <new>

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
        // Touching small pages for the first time costs more than filling them does.
        const bool huge = bytes >= huge_page;
        if (huge && bytes < 2 * huge_page) bytes = 2 * huge_page;
        const std::align_val_t alignment{huge ? huge_page : line};
        memory = Memory(static_cast<T*>(::operator new(bytes, alignment)), Release{alignment});
#ifdef __linux__
        if (huge) madvise(memory.get(), bytes, MADV_HUGEPAGE);
#endif
    }

    T* data() const { return memory.get(); }

    // Room for `count` values. What it held before may be lost.
    T* at_least(std::ptrdiff_t count) {
        if (size < count) *this = Buffer(count);
        return data();
    }

private:
    struct Release {
        std::align_val_t alignment;
        void operator()(T* address) const { ::operator delete(address, alignment); }
    };
    using Memory = std::unique_ptr<T, Release>;

    Memory memory{nullptr, Release{}};
    std::ptrdiff_t size = 0;
};

}  // namespace pyklr
