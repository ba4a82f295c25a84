// A model from its networks' tables, with a predictor in the core or in Python.
#include "engine/model.h"

#include <cmath>

#include "bindings/arrays.h"
#include "engine/network_predictor.h"
#include "graph/score.h"

namespace pgm {
namespace {

using namespace py::literals;

// A reference to a Python object that any thread may drop.
std::shared_ptr<const py::object> shared(py::object object) {
  const auto drop = [](const py::object* held) {
    const py::gil_scoped_acquire gil;
    delete held;
  };
  return {new py::object(std::move(object)), drop};
}

// Tensors of one shape as (batch, height, width, channels).
py::array_t<float> stacked(const std::vector<Tensor>& items) {
  const Tensor& first = items.front();
  py::array_t<float> batch({int(items.size()), first.height(), first.width(), first.channels()});
  for (size_t i = 0; i < items.size(); ++i) std::copy_n(items[i].data(), first.size(), batch.mutable_data(i));
  return batch;
}

// Splits and checks what `predict` returned.
std::vector<Tensor> unstacked(const py::object& output, size_t count, int channels) {
  constexpr int kLargestSide = 1024;
  constexpr float kLargestValue = 1e6f;  // Squared distances between embeddings must stay finite.
  const auto batch = Packed<float>::ensure(output);
  if (!batch) throw py::type_error("the predictor's predict must return an array of floats");
  const auto is_side = [&](int axis) { return batch.shape(axis) >= 1 && batch.shape(axis) <= kLargestSide; };
  if (batch.ndim() != 4 || size_t(batch.shape(0)) != count || !is_side(1) || !is_side(2) ||
      batch.shape(3) != channels) {
    const py::str message(
        "the predictor's predict must return shape ({}, h, w, {}) with h and w from 1 to {}, got {}");
    throw py::value_error(message.format(count, channels, kLargestSide, batch.attr("shape")));
  }
  const auto is_sound = [](float value) { return std::abs(value) <= kLargestValue; };
  require(std::all_of(batch.data(), batch.data() + batch.size(), is_sound),
          "the predictor's predict returned NaN, or a value beyond 1e6");
  std::vector<Tensor> maps;
  for (size_t i = 0; i < count; ++i) {
    Tensor& map = maps.emplace_back(batch.shape(1), batch.shape(2), channels);
    std::copy_n(batch.data(i), map.size(), map.data());
  }
  return maps;
}

// Calls an object of the protocol `pgmcore.models.Predictor`. The inputs are prepared before the GIL is
// taken.
class PythonPredictor final : public Predictor {
 public:
  PythonPredictor(const py::object& predictor, int channels)
      : predictor_(shared(predictor)),
        reads_marks_(py::bool_(predictor.attr("reads_marks"))),
        channels_(channels) {}

  bool reads_marks() const override { return reads_marks_; }
  bool runs_in_core() const override { return false; }

  std::vector<Encoding> encode(std::span<const GridColours> colours) const override {
    std::vector<Tensor> items;
    for (const GridColours& planes : colours) items.push_back(interleaved(*planes));
    const py::gil_scoped_acquire gil;
    const py::object output = predictor_->attr("encode")(stacked(items));
    if (!py::isinstance<py::iterable>(output))
      throw py::type_error("the predictor's encode must return a sequence");
    const py::list objects(output);
    if (objects.size() != items.size()) {
      const py::str message("the predictor's encode must return one object for each of the {} items, got {}");
      throw py::value_error(message.format(items.size(), objects.size()));
    }
    std::vector<Encoding> encodings;
    for (const py::handle object : objects)
      encodings.push_back(shared(py::reinterpret_borrow<py::object>(object)));
    return encodings;
  }

  std::vector<Tensor> predict(std::span<const Query> queries) const override {
    std::vector<Tensor> planes;
    for (const Query& query : queries) planes.push_back(prompt_planes(query, reads_marks_));
    const py::gil_scoped_acquire gil;
    py::list encodings;
    for (const Query& query : queries) encodings.append(*static_cast<const py::object*>(query.encoding));
    return unstacked(predictor_->attr("predict")(encodings, stacked(planes)), queries.size(), channels_);
  }

 private:
  std::shared_ptr<const py::object> predictor_;
  bool reads_marks_;
  int channels_;
};

std::shared_ptr<Model> make_model(const py::dict& networks, const py::object& predictor, int grid,
                                  int embedding) {
  require(grid >= 32 && grid <= 1024, "grid must be from 32 to 1024");
  require(embedding >= 1 && embedding <= 1024, "embedding must be from 1 to 1024");
  const auto network = [&](const char* name, int inputs) {
    Network made = to_network(networks, name);
    if (made.inputs() != inputs) {
      const py::str message("the {} network takes {} features, but this model gives it {}");
      throw py::value_error(message.format(name, made.inputs(), inputs));
    }
    return made;
  };
  std::unique_ptr<const Predictor> first_stage;
  if (predictor.is_none()) {
    first_stage = std::make_unique<NetworkPredictor>(to_network(networks, "image"));
  } else {
    first_stage = std::make_unique<PythonPredictor>(predictor, 1 + embedding);
  }
  const bool reads_summaries = to_network(networks, "score").inputs() != kSignsOfDoubt;
  GraphNetworks graph{network("pairwise", kEdgeFeatures), network("unary", 1 + embedding + kNodeFeatures),
                      network("score", reads_summaries ? score_feature_count(embedding) : kSignsOfDoubt)};
  EdgeNetworks edge{network("coarse_edge", kBandFeatures), network("fine_edge", kBandFeatures)};
  MatteNetworks matte{network("first_matte", kBandFeatures), network("second_matte", kBandFeatures)};
  return std::make_shared<Model>(
      Model{std::move(first_stage), grid, embedding, std::move(graph), std::move(edge), std::move(matte)});
}

}  // namespace

void bind_model(py::module_& module) {
  py::class_<Model, std::shared_ptr<Model>>(module, "Model")
      .def(py::init(&make_model), "networks"_a, "predictor"_a, "grid"_a, "embedding"_a)
      .def_property_readonly("reads_marks",
                             [](const Model& model) { return model.predictor->reads_marks(); });
}

}  // namespace pgm
