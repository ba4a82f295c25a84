#include "network/network.h"

#include <stdexcept>

namespace pgm {
namespace {

void expect(bool condition) {
  if (!condition) throw std::invalid_argument("the network's steps do not fit its weights or its input");
}

std::span<const float> take(std::span<const float>& values, size_t count) {
  expect(count <= values.size());
  const auto taken = values.first(count);
  values = values.subspan(count);
  return taken;
}

bool is_filter(Operation operation) {
  return operation == Operation::dense || operation == Operation::depthwise;
}

// Takes the step's weights and biases from the front of the two lists.
Filter take_filter(const Step& step, std::span<const float>& weights, std::span<const float>& biases,
                   bool eight_bits) {
  const bool is_dense = static_cast<Operation>(step.operation) == Operation::dense;
  expect(step.inputs > 0 && step.inputs <= 4096);
  expect(step.outputs > 0 && step.outputs <= 4096 && step.outputs % 8 == 0);
  expect(is_dense || step.inputs == step.outputs);
  expect(step.size == 3 || step.size == 5 || (step.size == 1 && is_dense));
  expect(step.stride == 1 || step.stride == 2);
  expect(step.activation >= 0 && step.activation <= static_cast<int>(Activation::hardsigmoid));
  const auto own_biases = take(biases, step.outputs);
  Filter filter{step.inputs,
                step.outputs,
                step.size,
                step.stride,
                static_cast<Activation>(step.activation),
                {},
                {own_biases.begin(), own_biases.end()}};
  const float* own_weights = take(weights, size_t(filter.depth()) * (is_dense ? step.outputs : 1)).data();
  if (!is_dense) {
    pack_depthwise(filter, own_weights);
  } else if (eight_bits && filter.depth() % 2 == 0) {
    pack_dense_quantised(filter, own_weights);
  } else {
    pack_dense(filter, own_weights);
  }
  return filter;
}

}  // namespace

Network::Network(std::span<const Step> steps, std::span<const float> weights, std::span<const float> biases,
                 bool eight_bits)
    : steps_(steps.begin(), steps.end()), filters_(steps.size()), last_use_(steps.size()) {
  expect(steps.size() >= 2);
  for (int i = 0; i < std::ssize(steps); ++i) {
    const Step& step = steps[i];
    const auto operation = static_cast<Operation>(step.operation);
    expect(operation >= Operation::input && operation <= Operation::centre);
    if (operation == Operation::input) {
      expect(i < 2);
      continue;
    }
    expect(step.source >= 0 && step.source < i && step.other >= 0 && step.other < i);
    last_use_[step.source] = i;
    last_use_[step.other] = i;
    if (!is_filter(operation)) continue;
    filters_[i] = take_filter(step, weights, biases, eight_bits);
    if (step.source == 0) inputs_ = step.inputs;
  }
  expect(weights.empty() && biases.empty());
}

Tensor Network::run_rows(Tensor input, const Graph& graph, const float* mixing) const {
  const int rows = input.rows();
  Tensor output = run(std::move(input), {}, graph, mixing);
  expect(output.rows() == rows && output.channels() >= 8);
  return output;
}

Tensor Network::run(Tensor input, Tensor second_input, const Graph& graph, const float* mixing) const {
  std::vector<Tensor> values(steps_.size());
  values[0] = std::move(input);
  values[1] = std::move(second_input);
  for (int i = 0; i < std::ssize(steps_); ++i) {
    const Step& step = steps_[i];
    const auto operation = static_cast<Operation>(step.operation);
    if (operation == Operation::input) continue;
    Tensor& source = values[step.source];
    Tensor& other = values[step.other];
    expect(is_filter(operation) ? source.channels() == step.inputs
                                : source.size() > 0 && source.channels() % 8 == 0);
    switch (operation) {
      case Operation::dense:
        values[i] = PGM_DISPATCH(dense)(source, filters_[i]);
        break;
      case Operation::depthwise:
        values[i] = PGM_DISPATCH(depthwise)(source, filters_[i]);
        break;
      case Operation::mean:
        values[i] = PGM_DISPATCH(channel_mean)(source);
        break;
      case Operation::double_size:
        values[i] = PGM_DISPATCH(double_size)(source);
        break;
      case Operation::mix:
        expect(source.rows() == graph.nodes);
        values[i] = PGM_DISPATCH(mix)(source, graph, mixing);
        break;
      case Operation::centre:
        expect(other.channels() == source.channels() && other.rows() == source.rows());
        values[i] = PGM_DISPATCH(centre)(source, other);
        break;
      default:  // add or multiply, in place where nothing else needs the source
        expect(other.channels() == source.channels() && (other.rows() == 1 || other.rows() == source.rows()));
        values[i] =
            last_use_[step.source] == i && step.source != step.other ? std::move(source) : source.copy();
        PGM_DISPATCH(combine)(values[i], other, operation == Operation::multiply);
    }
    for (const int used : {step.source, step.other}) {
      if (last_use_[used] == i) values[used] = {};
    }
  }
  return std::move(values.back());
}

}  // namespace pgm
