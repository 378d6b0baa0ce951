// The installed C++ library's `recognize`, for bench/test_recognizer.py to call through ctypes.
#include <pyklr/recognizer.hpp>

extern "C" void* load(const char* path) {
    return new pyklr::Recognizer(pyklr::Recognizer::load(path));
}

extern "C" int last_label(const pyklr::Recognizer* model, const float* chips, int count, int side) {
    return model->recognize(chips, count, side, side).back().label;
}
