// Reads a .klrx file. docs/cpp.md gives its layout, and pyklr/recognition/export/klrx.py writes it.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

#include "../parts.hpp"

namespace pyklr {

constexpr std::string_view klrx_magic = "\x89KLRX\r\n\x1a";
constexpr std::uint64_t klrx_version = 1, klrx_header_bytes = 24, klrx_most_bytes = 1 << 30;

inline void require_that(bool condition, const std::string& fault) {
    if (!condition) throw std::invalid_argument(fault);
}

// The same as zlib's, which would be the library's only dependency.
inline std::uint32_t crc32(std::string_view bytes) {
    std::uint32_t table[256], crc = ~0u;
    for (std::uint32_t i = 0; i < 256; ++i) {
        table[i] = i;
        for (int bit = 0; bit < 8; ++bit) table[i] = table[i] >> 1 ^ (table[i] & 1) * 0xEDB88320u;
    }
    for (const unsigned char byte : bytes) crc = table[(crc ^ byte) & 0xFF] ^ crc >> 8;
    return ~crc;
}

// Takes little-endian values from the front of some bytes.
struct Cursor {
    std::string_view rest;

    std::string_view bytes(std::uint64_t count, std::uint64_t each = 1) {
        if (count > rest.size() / each) throw std::invalid_argument("a part runs past its end");
        const std::string_view taken = rest.substr(0, count * each);
        rest.remove_prefix(taken.size());
        return taken;
    }

    template <typename Bits, typename T = Bits>
    T next() {
        const std::string_view taken = bytes(sizeof(Bits));
        Bits bits = 0;
        for (std::size_t i = 0; i < sizeof bits; ++i) bits |= Bits(std::uint8_t(taken[i])) << 8 * i;
        T value;
        std::memcpy(&value, &bits, sizeof value);
        return value;
    }
};

struct KlrxHeader {
    std::uint32_t checksum;
    std::uint64_t size;

    // It needs only the first bytes of a file, so that a wrong one is refused before it is read.
    explicit KlrxHeader(std::string_view start) {
        require_that(!start.empty(), "the file is empty");
        require_that(start.substr(0, 2) != "PK",
                     "this is no .klrx file: if it is a .klr model, convert it with pyklr export");
        require_that(klrx_magic.substr(0, start.size()) == start.substr(0, klrx_magic.size()),
                     "this is no .klrx file, or its first bytes are damaged");
        require_that(start.size() >= klrx_header_bytes, "the file is truncated within its header");
        Cursor cursor{start.substr(klrx_magic.size())};
        const auto version = cursor.next<std::uint32_t>();
        require_that(version == klrx_version,
                     "the file has format version " + std::to_string(version) +
                         ", so it is damaged or from a newer release: upgrade the pyklr library");
        checksum = cursor.next<std::uint32_t>();
        size = cursor.next<std::uint64_t>();
        require_that(klrx_header_bytes <= size && size <= klrx_most_bytes,
                     "the file is damaged: it states an impossible size");
    }
};

// The bytes after the header, once they are known to be whole.
inline std::string_view klrx_body(std::string_view file) {
    const KlrxHeader header(file);
    require_that(file.size() >= header.size, "the file is truncated: it has " +
                                                 std::to_string(file.size()) + " of " +
                                                 std::to_string(header.size) + " bytes");
    require_that(file.size() == header.size, "the file is damaged: it is longer than it says");
    file.remove_prefix(klrx_header_bytes);
    require_that(crc32(file) == header.checksum,
                 "the file is damaged: it does not match its checksum");
    return file;
}

inline Parts klrx_parts(std::string_view body) {
    Parts parts;
    for (Cursor cursor{body}; !cursor.rest.empty();) {
        const std::string name(cursor.bytes(cursor.next<std::uint32_t>()));
        const std::uint64_t each = cursor.next<std::uint32_t>(),
                            rows = cursor.next<std::uint32_t>(),
                            columns = cursor.next<std::uint32_t>();
        require_that(each == 1 || each == 4 || each == 8, "a part is of no known type");
        require_that(!parts.has(name), "a part appears twice");
        Cursor own{cursor.bytes(rows * columns, each)};
        if (each == 1) {
            parts.texts[name] = own.rest;
            continue;
        }
        Part& part = parts.matrices[name] = {std::ptrdiff_t(rows), std::ptrdiff_t(columns),
                                             std::vector<double>(rows * columns)};
        for (double& value : part.values) {
            value =
                each == 4 ? own.next<std::uint32_t, float>() : own.next<std::uint64_t, double>();
        }
    }
    return parts;
}

}  // namespace pyklr
