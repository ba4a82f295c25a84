// Single stages of the pipeline, for training and for the tests.
#include "bindings/request.h"
#include "edge/refine.h"
#include "edge/specks.h"
#include "graph/learned_potentials.h"
#include "graph/score.h"

namespace pgm {
namespace {

using namespace py::literals;

py::array stacked(const auto& planes) {
  return py::module_::import("numpy").attr("stack")(
      py::make_tuple(to_array(planes[0]), to_array(planes[1]), to_array(planes[2])));
}

template <class Row>
py::array float_table(const std::vector<Row>& rows) {
  return py::array_t<float>({rows.size(), sizeof(Row) / sizeof(float)},
                            reinterpret_cast<const float*>(rows.data()));
}

py::tuple network_inputs(const py::array& image, const Corners& box, int side) {
  const ImageView view = image_view(image, 255);
  require(side >= 32 && side <= 1024, "side must be 32 to 1024");
  const Frame frame = square_frame(box_within(box, view.bounds()), view.bounds(), side);
  const Tensor colours =
      colour_input(frame, PGM_DISPATCH(resample_window)(pyramid_for(view, frame, 1), side, side));
  return py::make_tuple(to_array(colours), to_array(place_input(frame)), to_tuple(frame.window));
}

// What every stage made of the request in the frame around `box`, for the first partition.
py::dict trace(const Request& request, const Corners& box, const Settings& settings, const Model& model) {
  const Box bounds = request.image.bounds();
  const Engine engine{settings, model, Device::cpu, 1};
  const Frame frame = frame_for(box_within(box, bounds), bounds, settings);
  Scene scene = build_scene(request.image, frame, settings, model, 1);
  complete_scenes(std::array{&scene}, engine);
  const Partition& partition = scene.partitions.front();
  const Regions& regions = partition.regions;
  Labelling labelling(scene, partition, request.prompt, bounds);
  {
    const py::gil_scoped_release released;
    if (settings.multiscale) {
      Labelling coarser(scene, scene.partitions.back(), request.prompt, bounds);
      run_rounds({&coarser}, engine);
      labelling.inherit(coarser);
    }
    run_rounds({&labelling}, engine);
  }
  const Logits coarse = vote({&labelling, 1});
  py::list levels;
  for (const auto& level : scene.pyramid->levels) levels.append(stacked(level));
  std::vector<int32_t> ends;
  for (const Contact& contact : regions.contacts) ends.insert(ends.end(), {contact.first, contact.second});
  const auto lab =
      PGM_DISPATCH(to_lab)(PGM_DISPATCH(resample_window)(*scene.pyramid, frame.width, frame.height));
  py::dict stages("window"_a = to_tuple(frame.window), "levels"_a = levels, "lab"_a = stacked(lab),
                  "gradient"_a = to_array(PGM_DISPATCH(colour_gradient)(lab)),
                  "labels"_a = to_array(partition.superpixels.labels),
                  "inside"_a = partition.superpixels.inside, "gaussians"_a = float_table(regions.gaussians),
                  "contacts"_a = to_array(ends).reshape({-1, 2}), "clamp"_a = to_array(labelling.clamp),
                  "unary"_a = to_array(labelling.unary), "probability"_a = to_array(labelling.probability),
                  "coarse"_a = to_array(coarse));
  const std::vector<Cell>& seeds = partition.superpixels.seeds;
  stages["seeds"] = py::array_t<int>({seeds.size(), size_t{2}}, &seeds.front().x);
  stages["row_start"] = to_array(regions.row_start), stages["neighbour"] = to_array(regions.neighbour);
  stages["same"] = to_array(labelling.same);
  stages["same_by_label"] =
      py::make_tuple(to_array(labelling.same_by_label[0]), to_array(labelling.same_by_label[1]));
  if (settings.learned) {
    stages["image_features"] = to_array(scene.image_features);
    stages["node_features"] = to_array(labelling.node_features);
    stages["contact_features"] = to_array(contact_features(partition));
    stages["score_features"] = to_array(score_features(labelling, soft_iou(coarse)));
    stages["detail"] = to_array(scene.detail);
  }
  return stages;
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
  return py::make_tuple(to_array(positions), to_array(features).reshape({-1, kEdgeFeatures}));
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
  module.def("network_inputs", &network_inputs);
  module.def("to_lab", &lab_rows);
  module.def("trace", &trace);
  module.def("band_features", &band_features);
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
