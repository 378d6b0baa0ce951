// Features and decisions from chips as they lie in NumPy's arrays, for Python.
#pragma once

#include "../one_pass.hpp"
#include "../warp.hpp"
#include "calls.hpp"

namespace pyklr {
namespace {

Parts parts_of(const py::dict& given) {
    Parts parts;
    for (const auto& [key, value] : given) {
        const auto name = key.cast<std::string>();
        if (py::isinstance<py::str>(value)) {
            parts.texts[name] = value.cast<std::string>();
            continue;
        }
        const auto array =
            value.cast<py::array_t<double, py::array::c_style | py::array::forcecast>>();
        require(array.ndim() <= 2, "a part must be a number, a vector or a matrix");
        const Index columns = array.ndim() ? array.shape(array.ndim() - 1) : 1;
        parts.matrices[name] = {array.ndim() == 2 ? array.shape(0) : 1,
                                columns,
                                {array.data(), array.data() + array.size()}};
    }
    return parts;
}

// The last two axes of an array, or with bands the last three. None if the core does not read it.
std::optional<Image> image_of(const py::array& array, Index n_axes) {
    // NumPy's codes, in the order of PixelType.
    constexpr std::string_view codes = "BHhfdFD";
    const py::dtype dtype = array.dtype();
    const std::size_t type = codes.find(dtype.char_());
    if (type == codes.npos || (n_axes != 2 && n_axes != 3)) return {};
    const Index down = array.ndim() - 2, across = down + 1;
    const bool swapped = dtype.byteorder() == (PY_LITTLE_ENDIAN ? '>' : '<');
    return Image{static_cast<const std::byte*>(array.data()),
                 array.shape(down),
                 array.shape(across),
                 array.strides(down),
                 array.strides(across),
                 PixelType(type),
                 swapped,
                 n_axes == 3 ? array.shape(down - 1) : 1,
                 n_axes == 3 ? array.strides(down - 1) : 0};
}

// From an array of chips or a tuple of them, which must outlive them. None for anything else.
std::optional<Chips> chips_of(const py::object& given, const std::string& pixels, int turns) {
    const std::size_t place =
        std::find(meanings.begin(), meanings.end(), pixels) - meanings.begin();
    require(place < meanings.size(), "no such kind of pixels");
    const Meaning meaning = Meaning(place);
    if (py::isinstance<py::array>(given)) {
        const py::array stack = given;
        const auto first = image_of(stack, stack.ndim() - 1);
        if (!first) return {};
        const auto image = [first = *first, step = stack.strides(0)](Index i) {
            Image moved = first;
            moved.data += i * step;
            return moved;
        };
        return Chips{stack.shape(0), image, {meaning, turns}};
    }
    std::vector<Image> images;
    for (const py::handle chip : given.cast<py::tuple>()) {
        if (!py::isinstance<py::array>(chip)) return {};
        const auto array = py::reinterpret_borrow<py::array>(chip);
        const auto image = image_of(array, array.ndim());
        if (!image) return {};
        images.push_back(*image);
    }
    const Index count = Index(images.size());
    return Chips{count, [all = std::move(images)](Index i) { return all[i]; }, {meaning, turns}};
}

py::object extract(const Features& self, const py::object& given, const std::string& pixels,
                   int turns, int threads) {
    const auto chips = chips_of(given, pixels, turns);
    if (!chips) return py::none();
    Array<float> features({chips->count, self.size()});
    Array<bool> faulty(chips->count);
    on_team(threads, [&, to = features.mutable_data(), bad = faulty.mutable_data()](
                         const Team& team) { self.extract(*chips, to, bad, team); });
    return py::make_tuple(features, faulty);
}

// Runs work(team, use) for `count` chips. Returns the answers, and the mask of unusable chips.
template <typename Work>
py::tuple verdicts(Index count, Index n_classes, int threads, const Work& work) {
    Array<Index> labels(count);
    Array<bool> accepted(count), faulty(count);
    Array<double> novelty(count), azimuths(count), probabilities({count, n_classes});
    const auto keep = [=, label = labels.mutable_data(), accept = accepted.mutable_data(),
                       bad = faulty.mutable_data(), novel = novelty.mutable_data(),
                       azimuth = azimuths.mutable_data(),
                       odds = probabilities.mutable_data()](Index i, const Verdict& verdict) {
        label[i] = verdict.label, accept[i] = verdict.accepted, novel[i] = verdict.novelty;
        bad[i] = verdict.fault != Fault::none, azimuth[i] = verdict.azimuth;
        std::copy_n(verdict.probabilities, n_classes, odds + i * n_classes);
    };
    on_team(threads, [&](const Team& team) { work(team, keep); });
    return py::make_tuple(py::make_tuple(labels, accepted, novelty, probabilities, azimuths),
                          faulty);
}

py::object recognize(const OnePass& self, const py::object& given, const std::string& pixels,
                     int turns, int threads) {
    const auto chips = chips_of(given, pixels, turns);
    if (!chips) return py::none();
    return verdicts(
        chips->count, self.n_classes, threads,
        [&](const Team& team, const UseVerdict& use) { self.recognize(*chips, team, use); });
}

py::object decide_features(const OnePass& self, const Contiguous<float>& features, int threads) {
    require(features.ndim() == 2 && features.shape(1) == self.n_features(),
            "the features have the wrong shape");
    const Rows<float> rows{features.data(), features.shape(1), features.shape(0)};
    return verdicts(
        rows.count, self.n_classes, threads,
        [&](const Team& team, const UseVerdict& use) { self.decide(rows, team, use); })[0];
}

Array<float> warped(const Contiguous<float>& images, const Array<float>& rows,
                    const Array<float>& columns, float offset, const Contiguous<Index>& down,
                    const Contiguous<Index>& across) {
    const auto fits = [&](const py::array& each) {
        return each.ndim() == 3 && std::equal(each.shape(), each.shape() + 3, images.shape());
    };
    require(images.ndim() == 3 && fits(rows) && fits(columns),
            "the positions have the wrong shape");
    const Index height = images.shape(1), width = images.shape(2);
    const auto downs = span(down.data(), down.size()),
               acrosses = span(across.data(), across.size());
    require(down.size() && across.size() && downs.minCoeff() + acrosses.minCoeff() >= 0 &&
                downs.maxCoeff() + acrosses.maxCoeff() < height * width,
            "no such pixel");
    const auto plane = [=](const Array<float>& each, Index i) {
        constexpr Index size = sizeof(float);
        return Strided<float>{each.data(i), height, width, each.strides(1) / size,
                              each.strides(2) / size};
    };
    Array<float> out({images.shape(0), height, width});
    released([&, to = out.mutable_data()] {
        for (Index i = 0; i < images.shape(0); ++i) {
            warp(images.data(i), plane(rows, i), plane(columns, i), offset,
                 {down.data(), down.size()}, {across.data(), across.size()},
                 to + i * height * width);
        }
    });
    return out;
}

template <typename Pass>
py::class_<Pass> bind_pass(py::module_& module, const char* name) {
    return py::class_<Pass>(module, name, py::module_local())
        .def(py::init([](const py::dict& given) {
            return released([parts = parts_of(given)] { return std::make_unique<Pass>(parts); });
        }));
}

void bind_chips(py::module_& module) {
    module.def("warp", warped);
    bind_pass<Features>(module, "Features").def("run", extract);
    bind_pass<OnePass>(module, "OnePass").def("run", recognize).def("decide", decide_features);
}

}  // namespace
}  // namespace pyklr
