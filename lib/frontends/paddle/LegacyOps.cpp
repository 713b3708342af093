// The names that legacy operators, their slots and their attributes have in PIR.

#include "lib/frontends/paddle/Program.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

#include <cmath>

namespace ingot::frontends::paddle {
using llvm::StringLiteral;
using llvm::StringRef;

namespace {
/// Each member is a list of words.
struct Translation {
  /// `OLD:NEW`, or a name that both formats have.
  StringLiteral types;
  /// `OLD:NEW` renames an input or an attribute. Of several inputs with one new name, the first
  /// that is given counts. Other inputs get their own name in lower case. `+NAME` adds a true
  /// attribute, for a difference in meaning, and `-NAME` drops one that has no bearing on the
  /// result.
  StringLiteral arguments = "";
  /// The outputs, in the order of PIR's results. Those that only training reads are left out.
  StringLiteral results = "Out";
};
} // namespace

#define SLICE_BOUNDS                                                                               \
  "Input:x StartsTensor:starts StartsTensorList:starts EndsTensor:ends EndsTensorList:ends "
#define RESIZE_SIZES                                                                               \
  "OutSize:out_size SizeTensor:size_tensor Scale:scale_tensor data_layout:data_format "

static constexpr Translation kTranslations[] = {
    // Elementwise
    {"abs acos acosh asin asinh atan atanh ceil cos cosh erf exp expm1 floor log log10 log1p log2"},
    {"reciprocal rsqrt sign sin sinh sqrt square tan tanh trunc assign lerp where equal_all"},
    {"isnan_v2:isnan isinf_v2:isinf isfinite_v2:isfinite sum:add_n increment"},
    {"bitwise_and bitwise_not bitwise_or bitwise_xor logical_and logical_not logical_or "
     "logical_xor"},
    {"equal not_equal less_than less_equal greater_than greater_equal"},
    {"elementwise_add:add elementwise_sub:subtract elementwise_mul:multiply "
     "elementwise_div:divide"},
    {"elementwise_max:maximum elementwise_min:minimum elementwise_fmax:fmax elementwise_fmin:fmin"},
    {"elementwise_mod:remainder elementwise_floordiv:floor_divide elementwise_pow"},
    {"round", "+ties_away"},
    {"cast", "out_dtype:dtype -in_dtype"},
    {"pow", "FactorTensor:y factor:y"},
    {"scale", "ScaleTensor:scale"},
    {"clip"},
    // Activations
    {"celu elu gelu logsigmoid prelu relu relu6 selu sigmoid silu softplus softsign stanh swish"},
    {"tanh_shrink thresholded_relu brelu:hardtanh hard_shrink:hardshrink hard_sigmoid:hardsigmoid"},
    {"hard_swish:hardswish log_softmax logit"},
    {"softmax", "-data_format"},
    {"leaky_relu", "alpha:negative_slope"},
    {"mish", "threshold:lambda"},
    {"softshrink", "lambda:threshold"},
    {"dropout", "Seed:seed_tensor dropout_prob:p dropout_implementation:mode"},
    // Sources
    {"assign_value", "fp32_values:values fp64_values:values int32_values:values "
                     "int64_values:values bool_values:values"},
    {"fill_constant:full", "ShapeTensor:shape ShapeTensorList:shape ValueTensor:value -place_type"},
    {"fill_constant_batch_size_like:full_batch_size_like"},
    {"fill_any_like:full_like eye"},
    {"linspace", "Num:number"},
    {"range:arange"},
    {"shape size:numel", "Input:x"},
    // Layouts
    {"reshape2:reshape", "ShapeTensor:shape Shape:shape"},
    {"flatten_contiguous_range:flatten flip unbind channel_shuffle pixel_shuffle pixel_unshuffle"},
    {"squeeze2:squeeze", "axes:axis"},
    {"unsqueeze2:unsqueeze", "AxesTensorList:axis AxesTensor:axis axes:axis"},
    {"transpose2:transpose", "axis:perm -data_format"},
    {"expand_v2:expand", "Shape:shape expand_shapes_tensor:shape"},
    {"expand_as_v2:expand_as"},
    {"expand:tile",
     "ExpandTimes:repeat_times expand_times_tensor:repeat_times expand_times:repeat_times"},
    {"tile", "RepeatTimes:repeat_times repeat_times_tensor:repeat_times"},
    {"roll", "ShiftsTensor:shifts"},
    {"repeat_interleave", "RepeatsTensor:repeats Repeats:repeats dim:axis"},
    {"concat", "AxisTensor:axis"},
    {"split", "AxisTensor:axis SectionsTensorList:sections"},
    {"stack unstack", "", "Y"},
    {"broadcast_tensors meshgrid"},
    {"shuffle_channel:channel_shuffle", "group:groups"},
    {"tril_triu:tril"},
    {"pad"},
    {"pad3d", "value:pad_value"},
    // Indexing
    {"slice", SLICE_BOUNDS},
    {"strided_slice",
     SLICE_BOUNDS "StridesTensor:strides StridesTensorList:strides +minus_one_is_open"},
    {"set_value",
     SLICE_BOUNDS "StepsTensorList:steps ValueTensor:values fp32_values:values fp64_values:values "
                  "int32_values:values int64_values:values bool_values:values fp16_values:values "
                  "-dtype +minus_one_is_open"},
    {"gather", "-overwrite"},
    {"gather_nd index_sample scatter_nd_add index_add index_put select_input"},
    {"index_select", "dim:axis"},
    {"scatter", "Ids:index"},
    {"take_along_axis put_along_axis",
     "Input:x Value:values Axis:axis Reduce:reduce Include_self:include_self", "Result"},
    {"masked_select", "", "Y"},
    {"where_index:nonzero", "Condition:x"},
    {"one_hot_v2:one_hot", "depth_tensor:num_classes depth:num_classes"},
    {"lookup_table_v2:embedding", "Ids:x W:weight"},
    {"lookup_table:embedding", "Ids:x W:weight +drops_last_axis"},
    // Reductions
    {"reduce_sum:sum reduce_mean:mean reduce_prod:prod reduce_max:max reduce_min:min "
     "reduce_amax:amax reduce_amin:amin reduce_any:any reduce_all:all frobenius_norm",
     "AxisTensor:axis AxisTensorList:axis dim:axis out_dtype:dtype -in_dtype"},
    {"mean logsumexp p_norm cumsum cumprod arg_max:argmax arg_min:argmin"},
    {"argsort top_k_v2:topk top_k:topk", "", "Out Indices"},
    // Products
    {"matmul_v2:matmul", "trans_x:transpose_x trans_y:transpose_y"},
    {"matmul", "transpose_X:transpose_x transpose_Y:transpose_y"},
    {"mul:matmul_with_flatten bmm dot"},
    {"mv", "Vec:y"},
    {"addmm", "Alpha:alpha Beta:beta"},
    {"einsum", "Operands:x"},
    {"rnn", "Input:x PreState:pre_state WeightList:weight_list SequenceLength:sequence_length",
     "Out DropoutState State"},
    // Images
    {"conv2d conv3d depthwise_conv2d conv2d_transpose conv3d_transpose depthwise_conv2d_transpose",
     "Input:x", "Output"},
    {"pool2d pool3d", "ksize:kernel_size"},
    {"max_pool2d_with_index max_pool3d_with_index", "ksize:kernel_size", "Out Mask"},
    {"unfold", "", "Y"},
    {"batch_norm sync_batch_norm", "data_layout:data_format MomentumTensor:momentum", "Y"},
    {"group_norm instance_norm layer_norm", "data_layout:data_format", "Y"},
    {"nearest_interp_v2:nearest_interp linear_interp_v2:linear_interp "
     "bicubic_interp_v2:bicubic_interp "
     "bilinear_interp_v2:bilinear_interp trilinear_interp_v2:trilinear_interp",
     RESIZE_SIZES "+single_reads_first"},
    {"nearest_interp linear_interp bilinear_interp bicubic_interp trilinear_interp",
     RESIZE_SIZES "+single_reads_first +steps_from_sizes"},
    {"grid_sampler:grid_sample", "", "Output"},
    {"affine_grid", "Theta:x OutputShape:output_shape", "Output"},
    // Detection
    {"deformable_conv deformable_conv_v1:deformable_conv", "Input:x", "Output"},
    {"nms", "Boxes:x iou_threshold:threshold", "KeepBoxesIdxs"},
    {"roi_align", "ROIs:boxes RoisNum:boxes_num"},
    {"yolo_box", "ImgSize:img_size", "Boxes Scores"},
};

#undef SLICE_BOUNDS
#undef RESIZE_SIZES

static std::pair<StringRef, const Translation *> findTranslation(StringRef type) {
  static const auto all = [] {
    llvm::StringMap<std::pair<StringRef, const Translation *>> entries;
    for (const Translation &translation : kTranslations)
      for (StringRef word : llvm::split(translation.types, ' ')) {
        auto [old, now] = word.split(':');
        entries[old] = {now.empty() ? old : now, &translation};
      }
    return entries;
  }();
  return all.lookup(type);
}

/// `str_value` holds the value of a `fill_constant` exactly, where a float would round it.
static void preferText(Op &op) {
  auto text = op.attributes.find("str_value");
  if (text == op.attributes.end() || text->second.texts.size() != 1)
    return;
  StringRef digits = text->second.texts[0];
  int64_t whole = 0;
  double real = 0;
  if (llvm::to_integer(digits, whole, 10))
    op.attributes["value"] = {.integers = {whole}};
  else if (!digits.empty() && llvm::to_float(digits, real))
    op.attributes["value"] = {.reals = {real}};
  else if (!digits.empty())
    return;
  op.attributes.erase(text);
}

void translate(Op &op) {
  auto [type, translation] = findTranslation(op.written);
  if (!translation)
    return;
  op.type = type;
  preferText(op);

  std::vector<Slot> given = std::exchange(op.inputs, {});
  auto addInput = [&](Slot &slot, const std::string &name) {
    std::vector<std::string> values = std::exchange(slot.values, {});
    if (!values.empty() &&
        !llvm::is_contained(llvm::map_range(op.inputs, std::mem_fn(&Slot::name)), name))
      op.inputs.push_back({name, std::move(values)});
  };
  for (StringRef word : llvm::split(translation->arguments, ' ')) {
    auto [old, now] = word.split(':');
    if (word.consume_front("+"))
      op.attributes[word.str()] = {.integers = {1}};
    else if (word.consume_front("-"))
      op.attributes.erase(word.str());
    if (now.empty())
      continue;
    for (Slot &slot : given)
      if (slot.name == old)
        addInput(slot, now.str());
    if (auto entry = op.attributes.extract(old.str()); entry && op.attributes[now.str()].empty())
      op.attributes[now.str()] = std::move(entry.mapped());
  }
  for (Slot &slot : given)
    addInput(slot, StringRef(slot.name).lower());

  given = std::exchange(op.outputs, {});
  for (StringRef name : llvm::split(translation->results, ' ')) {
    auto found =
        llvm::find_if(given, [&](const Slot &slot) { return name.equals_insensitive(slot.name); });
    op.outputs.push_back(found == given.end() ? Slot() : *found);
  }
}

} // namespace ingot::frontends::paddle
