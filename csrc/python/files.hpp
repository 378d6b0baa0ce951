// Reads many small files in one call. From Python, each of a file's four system calls would hand
// the GIL to another thread and wait for it, which takes longer than recognizing the chip.
#pragma once

#ifndef _WIN32
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#endif

#include "calls.hpp"

namespace pyklr {
namespace {

// The file's size, or -1 unless it is a plain file whose start was read.
Index read_start([[maybe_unused]] const std::string& path, [[maybe_unused]] std::uint8_t* to,
                 [[maybe_unused]] Index most) {
    Index size = -1;
#ifndef _WIN32
    if (path.find('\0') != path.npos) return size;
    const int file = open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0) return size;
    struct stat status;
    if (fstat(file, &status) == 0 && S_ISREG(status.st_mode) &&
        read(file, to, most) == std::min<Index>(most, status.st_size)) {
        size = status.st_size;
    }
    close(file);
#endif
    return size;
}

std::vector<Index> read_starts(const py::list& names, Contiguous<std::uint8_t> rows, Index count) {
    std::vector<std::string> paths;
    for (const py::handle name : names) {
        const auto encoded =
            py::reinterpret_steal<py::object>(PyUnicode_EncodeFSDefault(name.ptr()));
        if (!encoded) PyErr_Clear();  // Python's own reading will say what is wrong with the name.
        paths.push_back(encoded ? encoded.cast<std::string>() : "");
    }
    require(rows.ndim() == 2 && rows.shape(0) == Index(paths.size()), "each file needs one row");
    require(0 <= count && count <= rows.shape(1), "the rows are too short");
    return released([&, to = rows.mutable_data(), width = rows.shape(1)] {
        std::vector<Index> sizes;
        for (const std::string& path : paths) {
            sizes.push_back(read_start(path, to + sizes.size() * width, count));
        }
        return sizes;
    });
}

// For each row that holds a text header: its opening, its lines that begin in one of these ways,
// where its end mark lies, and the byte after that. For any other row, nothing.
py::list header_keys(const Contiguous<std::uint8_t>& rows,
                     const std::vector<std::string>& beginnings, const std::string& end_mark,
                     std::size_t longest) {
    require(rows.ndim() == 2, "each file needs one row");
    constexpr std::size_t opening = 16;
    py::list keys;
    for (Index row = 0; row < rows.shape(0); ++row) {
        const std::string_view text(reinterpret_cast<const char*>(rows.data(row)),
                                    std::min<std::size_t>(rows.shape(1), longest));
        std::string key;
        const std::size_t end = text.find(end_mark);
        for (std::size_t at = 0, next; end != text.npos && at < end; at = next + 1) {
            next = std::min(text.find('\n', at), end);
            const std::string_view line = text.substr(at, next - at);
            const auto begins = [&](const std::string& so) {
                return !line.empty() && line[0] == so[0] && line.substr(0, so.size()) == so;
            };
            if (at < opening || std::any_of(beginnings.begin(), beginnings.end(), begins))
                key.append(line) += '\n';
        }
        if (end != text.npos)
            key.append(std::to_string(end)).append(text.substr(end, end_mark.size() + 1));
        keys.append(py::bytes(key));
    }
    return keys;
}

}  // namespace
}  // namespace pyklr
