#include "bindings/request.h"
#include "core/stopwatch.h"

namespace pgm {
namespace {

using namespace py::literals;
using MarkArray = py::array_t<int8_t, py::array::c_style>;

// A mixture is a table with a row for each component: its weight, mean and covariance.
constexpr int kMixtureColumns = 1 + sizeof(Gaussian) / sizeof(float);

Mixture to_mixture(const Packed<float>& table) {
  require(table.ndim() == 2 && table.shape(0) <= kMaxComponents && table.shape(1) == kMixtureColumns,
          "a mixture must have shape (at most 16, 13)");
  Mixture mixture;
  for (int k = 0; k < table.shape(0); ++k) {
    const float* row = table.data(k);
    require(row[0] > 0 &&
                std::all_of(row, row + kMixtureColumns, [](float value) { return std::abs(value) < 1e9f; }),
            "a mixture needs positive weights and finite values");
    mixture.weights.push_back(row[0]);
    std::memcpy(&mixture.components.emplace_back(), row + 1, sizeof(Gaussian));
  }
  return mixture;
}

py::array_t<float> to_table(const Mixture& mixture) {
  py::array_t<float> table({int(mixture.weights.size()), kMixtureColumns});
  for (int k = 0; k < table.shape(0); ++k) {
    table.mutable_at(k, 0) = mixture.weights[k];
    std::memcpy(table.mutable_data(k, 1), &mixture.components[k], sizeof(Gaussian));
  }
  return table;
}

MarkMap mark_map(const MarkArray& marks) {
  require(marks.ndim() == 2 && marks.size() < (int64_t{1} << 31), "marks must be a 2-D array");
  return {const_cast<int8_t*>(marks.data()), int(marks.shape(1)), int(marks.shape(0))};
}

// The mask on show, and the stroke that amends it: each a plane and its place in the image.
struct Amendment {
  Packed<int8_t> logits;
  Corners window;
  std::optional<Corners> frame_box;
  std::optional<Packed<int8_t>> stroke;
  std::optional<Corners> stroke_place;
  bool foreground;
};

void add_amendment(Request& request, const Amendment& amendment) {
  const auto place = [&](const Corners& box) { return box_within(box, request.image.bounds()); };
  const auto plane_at = [&](const Packed<int8_t>& array, Box where) {
    Logits plane = to_plane(array);
    require(plane.bounds() == where.relative_to(where), "a plane must have the shape of its place");
    return plane;
  };
  const Box window = place(amendment.window);
  request.prior_array = amendment.logits;
  request.shown = std::make_shared<Logits>(plane_at(amendment.logits, window));
  request.prompt.prior = {{request.shown.get(), window}};

  const auto correction = std::make_shared<Correction>();
  correction->foreground = amendment.foreground;
  if (amendment.frame_box) correction->frame_box = place(*amendment.frame_box);
  if (amendment.stroke && amendment.stroke_place) {
    correction->stroke_place = place(*amendment.stroke_place);
    correction->stroke = plane_at(*amendment.stroke, correction->stroke_place).copy();
  }
  request.correction = correction;
}

Request make_request(py::array image, const py::object& levels, std::optional<Corners> box,
                     std::optional<MarkArray> marks, std::optional<Corners> marked_area,
                     std::optional<Packed<float>> prior,
                     const std::optional<std::array<Packed<float>, 2>>& mixtures, bool refit,
                     const Cache* cache, std::optional<Corners> frame_box, const Amendment* amendment) {
  Request request{image, py::none(), py::none(), image_view(image, levels), {}, {}, {}};
  request.source = py::make_tuple(image, levels);
  if (cache) request.cache = *cache;
  const Box bounds = request.image.bounds();
  Prompt& prompt = request.prompt;
  if (box) prompt.box = box_within(*box, bounds);
  if (frame_box) request.frame_box = box_within(*frame_box, bounds);
  if (marks) {
    const MarkMap map = mark_map(*marks);
    require(Box{0, 0, map.width, map.height} == bounds, "marks must have the image's shape");
    request.marks_array = *marks;
    prompt.marks = find_marks(map, marked_area ? box_within(*marked_area, bounds) : bounds);
  }
  if (prior) {
    require(prior->ndim() == 2 && prior->size() > 0 && prior->size() < (int64_t{1} << 31),
            "prior must be a 2-D array");
    request.prior_array = *prior;
    prompt.prior = {{}, prior->data(), int(prior->shape(1)), int(prior->shape(0))};
  }
  if (mixtures) prompt.mixtures = {to_mixture((*mixtures)[0]), to_mixture((*mixtures)[1])};
  prompt.refit = refit;
  if (amendment) add_amendment(request, *amendment);
  return request;
}

ColourSettings make_colour_settings(int ring, bool second_neighbours, bool repulsion, bool adjacent_bandwidth,
                                    bool auto_tune, const std::string& start) {
  require(ring > 0 && ring <= 1000, "ring is out of range");
  const Start first = start == "thirds" ? Start::third : start == "box" ? Start::all : Start::none;
  return {ring, second_neighbours, repulsion, adjacent_bandwidth, auto_tune, first};
}

Settings make_settings(int superpixels, int votes, int rounds, int neighbours, std::array<int, 2> components,
                       const std::string& solver, float unary_weight, int max_steps, float tol,
                       bool refine_edges, bool multiscale, uint32_t seed,
                       std::optional<ColourSettings> colour) {
  require(superpixels > 0 && votes > 0 && rounds > 0 && neighbours > 0, "a count must be positive");
  require(std::ranges::min(components) > 0 && std::ranges::max(components) <= kMaxComponents,
          "components is out of range");
  require(max_steps >= 0 && unary_weight >= 0 && unary_weight <= 1e4f,
          "a setting of the solver is out of range");
  const SolverOptions options{solver_named(solver), unary_weight, max_steps, tol};
  return {superpixels, votes,        rounds,     neighbours, components,
          options,     refine_edges, multiscale, seed,       colour};
}

py::tuple cut_of(Job& job) {
  Cut& cut = job.cut;
  const auto view = [&](const Plane<uint8_t>& plane) {
    return plane.size() ? py::object(to_view(plane, cut.pixels)) : py::none();
  };
  const Planes<uint8_t>& colours = cut.pixels->levels.front();
  const auto planes = py::make_tuple(release_to_array(std::move(cut.logits)),
                                     py::make_tuple(view(colours[0]), view(colours[1]), view(colours[2])),
                                     view(cut.pixels->opacity));
  const Box bounds = job.image.bounds();
  return py::make_tuple(cut.score, cut.flags, to_tuple(cut.window), py::make_tuple(bounds.y1, bounds.x1),
                        planes, py::make_tuple(to_table(cut.mixtures[0]), to_table(cut.mixtures[1])),
                        std::move(job.cache), job.taps ? to_dict(*job.taps) : py::dict(),
                        cut.frame_box.empty() ? py::object(py::none()) : to_tuple(cut.frame_box));
}

py::list run_requests(const std::vector<const Request*>& requests, const Settings& settings,
                      const std::shared_ptr<Model>& model, bool cuda, int threads, bool taps) {
  require(model != nullptr, "model must not be None");
  std::vector<Job> jobs;
  for (const Request* request : requests) {
    require(request, "a request must not be None");
    jobs.push_back(request->job());
    if (taps) jobs.back().taps.emplace();
  }
  const Device device = cuda ? Device::cuda : Device::cpu;
  {
    const py::gil_scoped_release released;
    require_device(device);
    segment(jobs, {settings, model, device, threads});
  }
  py::list cuts;
  for (Job& job : jobs) cuts.append(cut_of(job));
  return cuts;
}

py::tuple stroke(MarkArray marks, const Packed<double>& points, double radius, bool foreground) {
  require(marks.writeable(), "marks must be writeable");
  require(points.ndim() == 2 && points.shape(1) == 2, "points must have shape (n, 2)");
  const std::span path(reinterpret_cast<const std::array<double, 2>*>(points.data()), points.shape(0));
  return to_tuple(paint_stroke(mark_map(marks), path, radius, foreground));
}

py::array superpixel_labels(const py::array& image, const py::object& levels, int count, uint32_t seed) {
  const ImageView view = image_view(image, levels);
  require(count > 0, "count must be positive");
  Plane<int32_t> labels;
  {
    const py::gil_scoped_release released;
    labels = watershed(gradient_of(view), view.bounds(), count, seed).labels;
  }
  return release_to_array(std::move(labels));
}

}  // namespace

void bind_pipeline(py::module_& module) {
  py::class_<Cache>(module, "Cache");
  py::class_<Amendment>(module, "Amendment")
      .def(py::init<Packed<int8_t>, Corners, std::optional<Corners>, std::optional<Packed<int8_t>>,
                    std::optional<Corners>, bool>(),
           "logits"_a, "window"_a, "frame_box"_a = py::none(), "stroke"_a = py::none(),
           "stroke_place"_a = py::none(), "foreground"_a = true);
  py::class_<Request>(module, "Request")
      .def_readonly("source", &Request::source)
      .def(py::init(&make_request), "image"_a, "levels"_a, "box"_a = py::none(), "marks"_a = py::none(),
           "marked_area"_a = py::none(), "prior"_a = py::none(), "mixtures"_a = py::none(), "refit"_a = true,
           "cache"_a = py::none(), "frame_box"_a = py::none(), "amendment"_a = py::none());
  py::class_<ColourSettings>(module, "ColourSettings")
      .def(py::init(&make_colour_settings), "ring"_a, "second_neighbours"_a, "repulsion"_a,
           "adjacent_bandwidth"_a, "auto_tune"_a, "start"_a);
  py::class_<Settings>(module, "Settings")
      .def(py::init(&make_settings), "superpixels"_a, "votes"_a, "rounds"_a, "neighbours"_a, "components"_a,
           "solver"_a, "unary_weight"_a, "max_steps"_a, "tol"_a, "refine_edges"_a, "multiscale"_a, "seed"_a,
           "colour"_a);
  module.def("segment", &run_requests);
  module.def("paint_stroke", &stroke, "marks"_a.noconvert(), "points"_a, "radius"_a, "foreground"_a);
  module.def("superpixels", &superpixel_labels);
  module.def("take_stage_seconds", [] {
    py::dict seconds;
    for (size_t i = 0; i < kStageNames.size(); ++i)
      seconds[kStageNames[i]] = std::exchange(stage_seconds[i], 0);
    return seconds;
  });
}

}  // namespace pgm
