#include "draw/picture.h"

#include "core/fail.h"
#include "draw/folding.h"
#include "draw/neighbourhood.h"
#include "draw/page.h"
#include "draw/sheet.h"
#include "draw/svg.h"
#include "formats/atomic_file.h"
#include "formats/file_contents.h"

namespace tensorgraft::draw {

Format format_of(const std::filesystem::path& path) {
  if (has_extension(path, ".html")) return Format::kHtml;
  if (has_extension(path, ".svg")) return Format::kSvg;
  if (has_extension(path, ".dot") || has_extension(path, ".gv")) return Format::kDot;
  fail("the name of a picture must end in .html, .svg or .dot, but is '{}'", path.string());
}

Picture::Picture(Diagram diagram, const PictureOptions& options) : diagram_(std::move(diagram)) {
  if (options.depth < 0) fail("the depth must be 0 or more but is {}", options.depth);
  if (!options.around.empty()) diagram_ = neighbourhood(diagram_, options.around, options.depth);
  is_unfolded_ = options.unfold || diagram_.boxes.size() <= (options.around.empty() ? kFewBoxes : kManyBoxes);
  fold_blocks(diagram_, !is_unfolded_);
  contents_ = contents_of(diagram_);
}

std::string Picture::text(Format format, const Interrupted& interrupted) const {
  if (format == Format::kHtml) return page_of(diagram_, contents_, is_unfolded_, interrupted);
  std::string dot = sheet_of(diagram_, contents_, 0, is_unfolded_);
  return format == Format::kDot ? dot : with_tooltips(lay_out({dot}, interrupted)[0], diagram_);
}

void Picture::save(const std::filesystem::path& path, const Interrupted& interrupted) const {
  const Format format = format_of(path);
  AtomicFile file(path);
  file.append(text(format, interrupted));
  file.commit();
}

size_t Picture::shown() const {
  return is_unfolded_ ? whole().boxes : whole().own_boxes.size() + whole().own_groups.size();
}

}  // namespace tensorgraft::draw
