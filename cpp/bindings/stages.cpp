// Single stages of the pipeline, for training and for the tests.
#include "bindings/request.h"
#include "edge/specks.h"
#include "engine/network_predictor.h"
#include "graph/score.h"

namespace pgm {
namespace {

py::array stacked(const auto& planes) {
  return py::module_::import("numpy").attr("stack")(
      py::make_tuple(to_array(planes[0]), to_array(planes[1]), to_array(planes[2])));
}

// The request's first frame, and its colours on a grid of that side.
std::pair<Frame, Planes<float>> framed(const Request& request, int side) {
  require(side >= 32 && side <= 1024, "the grid's side must be 32 to 1024");
  const Box box = given_box(request.job()).value_or(request.image.bounds());
  require(!box.empty(), "the prompt rules out every pixel");
  const Frame frame = square_frame(box, request.image.bounds(), side);
  return {frame, PGM_DISPATCH(resample_window)(pyramid_for(request.image, frame, 1), side, side)};
}

py::tuple predictor_inputs(const Request& request, int side) {
  const auto [frame, rgb] = framed(request, side);
  const Tensor planes = prompt_planes({frame, request.prompt, request.image.bounds()}, true);
  return py::make_tuple(to_array(interleaved(rgb)), to_array(planes), to_tuple(frame.window));
}

// From what `predictor_inputs` returns, and the frame's box. The planes are None for a network without marks.
py::tuple inputs_of_network(const Packed<float>& colours, const std::optional<Packed<float>>& planes,
                            const Corners& window, const Corners& box) {
  const auto is_grid = [&](const py::array& array, int channels) {
    return array.ndim() == 3 && array.shape(0) == colours.shape(0) && array.shape(1) == array.shape(0) &&
           array.shape(2) == channels && array.shape(0) >= 32 && array.shape(0) <= 1024;
  };
  require(is_grid(colours, 3) && (!planes || is_grid(*planes, kPromptPlanes)),
          "colours and planes must be square grids of one side, from 32 to 1024");
  const int side = colours.shape(0);
  const Box seen = box_within(window, {0, 0, INT32_MAX, INT32_MAX});
  auto rgb = make_planes<float>(side, side);
  for (py::ssize_t i = 0; i < colours.size(); ++i) rgb[i % 3].data()[i / 3] = colours.data()[i];
  GridPrompt prompt{false, Plane<uint8_t>(side, side), Plane<float>(side, side)};
  for (int i = 0; planes && i < side * side; ++i) {
    const float* cell = planes->data() + i * kPromptPlanes;
    prompt.has_box |= cell[kBoxCover] != 0;
    prompt.marks.data()[i] = (cell[kForegroundMarks] != 0) | (cell[kBackgroundMarks] != 0) << 1;
    prompt.signed_prior.data()[i] = cell[kSignedPrior];
  }
  const auto inputs =
      network_inputs(rgb, {box_within(box, seen), seen, side, side}, planes ? &prompt : nullptr);
  return py::make_tuple(to_array(inputs.cells), to_array(inputs.blocks));
}

// The positions and features of the pixels in the band of that name.
py::tuple band_features(const std::array<Packed<uint8_t>, 3>& colours, const Packed<int8_t>& logits,
                        const std::optional<Packed<int8_t>>& detail, const std::string& name) {
  const Logits plane = to_plane(logits);
  const Logits detail_plane = detail ? to_plane(*detail) : Logits();
  require(!detail || detail_plane.bounds() == plane.bounds(), "detail must have the logits' shape");
  const auto planes = to_planes(colours, plane.bounds());
  const Band& band = name.ends_with("matte") ? kMatteBand : name == "fine_edge" ? kFineBand : kCoarseBand;
  std::vector<int32_t> positions;
  std::vector<float> features;
  for (int top = 0; top < plane.height(); top += kTile) {
    const auto lefts = PGM_DISPATCH(tiles_near_edge)(plane, band, top);
    const BandPixels pixels =
        PGM_DISPATCH(describe_band)({planes, plane, detail ? &detail_plane : nullptr}, band, top, lefts);
    positions.insert(positions.end(), pixels.positions.begin(), pixels.positions.end());
    features.insert(features.end(), pixels.features.data(), pixels.features.data() + pixels.features.size());
  }
  return py::make_tuple(to_array(positions), to_array(features).reshape({-1, kBandFeatures}));
}

// What the second matte network reads, given the first one's input.
py::array first_matte_pass(const std::array<Packed<uint8_t>, 3>& colours, const Packed<int8_t>& cover,
                           const Model& model) {
  Logits plane = to_plane(cover).copy();
  refine_edge(to_planes(colours, plane.bounds()), plane, nullptr, kMatteBand, model.matte.first, 1);
  return release_to_array(std::move(plane));
}

// Rows of sRGB in 0..255.
py::array lab_rows(const Packed<float>& rgb) {
  require(rgb.ndim() == 2 && rgb.shape(1) == 3 && rgb.size() < (int64_t{1} << 31),
          "rgb must have shape (n, 3)");
  auto planes = make_planes<float>(rgb.shape(0), 1);
  for (py::ssize_t i = 0; i < rgb.size(); ++i) planes[i % 3][0][i / 3] = rgb.data()[i];
  return stacked(PGM_DISPATCH(to_lab)(planes)).reshape({3, -1}).attr("T");
}

py::array doubled(const Packed<int8_t>& logits, int width, int height) {
  const Logits coarse = to_plane(logits);
  require((width + int64_t{1}) / 2 == coarse.width() && (height + int64_t{1}) / 2 == coarse.height(),
          "the size must be twice the logits', or one less");
  return release_to_array(PGM_DISPATCH(double_logits)(coarse, width, height, 1));
}

}  // namespace

void bind_stages(py::module_& module) {
  module.attr("NODE_FEATURES") = int{kNodeFeatures};
  module.attr("EDGE_FEATURES") = int{kEdgeFeatures};
  module.attr("BAND_FEATURES") = kBandFeatures;
  module.def("score_feature_count", &score_feature_count);
  module.def("predictor_inputs", &predictor_inputs);
  module.def("network_inputs", &inputs_of_network);
  module.def("to_lab", &lab_rows);
  module.def("band_features", &band_features);
  module.def("first_matte_pass", &first_matte_pass);
  module.def("calm_doubt", [](const Packed<int8_t>& logits) {
    return release_to_array(PGM_DISPATCH(calm_doubt)(to_plane(logits)));
  });
  module.def("remove_specks", [](const Packed<int8_t>& logits, float least_evidence) {
    Logits plane = to_plane(logits).copy();
    PGM_DISPATCH(remove_specks)(plane, least_evidence);
    return release_to_array(std::move(plane));
  });
  module.def("double_logits", &doubled);
}

}  // namespace pgm
