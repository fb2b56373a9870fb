#pragma once

#include "cpu/conv/padded_images.h"
#include "runtime/plan/step.h"

namespace tensorgraft {

/// A step's first input, which is images of 8-bit codes, as a window sees them. The copy that pads them also
/// makes them unsigned, dense and channels-last, so a slice of the channels or a planar picture is copied
/// once.
class CodeImages {
 public:
  CodeImages(Binder& b, const Window& window, bool is_always_copied);

  /// Where the input lies.
  const Place& place() const { return input_.place; }
  /// Whether it lies there channels-last and without gaps.
  bool is_dense() const { return input_.pixel_stride == input_.channels; }
  bool is_copied() const { return images_.is_copied(); }
  RowGrid windows(bool in_lines) const { return images_.windows(in_lines); }

  /// Makes the copy, and returns it.
  const uint8_t* copy(const Frame& frame, uint8_t padding) const;

 private:
  struct Input {
    Place place;
    uint8_t flip;
    int64_t channels;
    int64_t pixel_stride;  ///< 0 if each channel is a plane.
    int64_t pixels;        ///< Of an image.
  };
  static Input find_input(Binder& b);

  Input input_;
  PaddedImages images_;
  Place copy_;
};

}  // namespace tensorgraft
