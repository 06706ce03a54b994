// Convolution, pooling, and the layers that pad, crop and resize. A row's classes end in their
// number of spatial axes, which the input's rank tells.
#include <inttypes.h>
#include <string.h>

#include "base/integer.h"
#include "base/text.h"
#include "parse/keras/reader.h"

bool has_channels_first(const Use *use) { return option_is(use, "data_format", "channels_first"); }

static int spatial_rank(const Use *use) {
    const char *digit = strpbrk(use->layer->class_name, "123");
    int count = digit ? *digit - '0' : 2;
    require_input_rank(use, count + 2);
    return count;
}

static Numbers spatial_axes(const Use *use) {
    Numbers axes = {0};
    for (int k = 0, count = spatial_rank(use); k < count; k++)
        numbers_add(use, &axes, k + 1 + has_channels_first(use));
    return axes;
}

static Flow channels_first(const Use *use) {
    int last = spatial_rank(use) + 1;
    return (Flow){move_axis(use, use->x, has_channels_first(use) ? 1 : last, 1), use->x.rank, NULL};
}

static Flow channels_back(const Use *use, Token token) {
    Flow y = {token, use->x.rank, NULL};
    y.token = move_axis(use, y, 1, has_channels_first(use) ? 1 : y.rank - 1);
    return y;
}

static bool pads_to_same(const Use *use) {
    if (!option_is(use, "padding", "same") && !option_is(use, "padding", "valid"))
        refuse_option(use, "padding");
    return option_is(use, "padding", "same");
}

Token kernel_for_conv(const Use *use, Token kernel, int rank) {
    Numbers order = {2, {rank - 1, rank - 2}};
    for (int axis = 0; axis < rank - 2; axis++)
        numbers_add(use, &order, axis);
    return emit(use, "transpose(%s; axes=%s)", kernel, listed(use, order));
}

// The span of the kernel on an axis.
static int64_t reach(const Use *use, int count, int axis) {
    return option_numbers(use, "dilation_rate", count).at[axis] *
               (option_numbers(use, "kernel_size", count).at[axis] - 1) +
           1;
}

static const char *steps(const Use *use, int count) {
    return format_string(use->context, "strides=%s, dilations=%s",
                         listed(use, option_numbers(use, "strides", count)),
                         listed(use, option_numbers(use, "dilation_rate", count)));
}

Token convolve(const Use *use, Flow x, Token kernel, Token bias, int64_t groups) {
    const char *padding =
        option_is(use, "padding", "causal")
            ? format_string(use->context, "pads=[%" PRId64 ", 0]", reach(use, 1, 0) - 1)
        : pads_to_same(use) ? "auto_pad='same_upper'"
                            : "auto_pad='valid'";
    return emit(use, "conv(%s, %s, %s; %s, %s, group=%" PRId64 ")", x.token,
                kernel_for_conv(use, kernel, x.rank), bias ? bias : "_", steps(use, x.rank - 2),
                padding, groups);
}

static Flow convolution(Use *use) {
    int groups = option(use, "groups") ? option_integer(use, "groups") : 1;
    Token y = convolve(use, channels_first(use), weight(use, 0), weight(use, 1), groups);
    return apply_activation(use, "activation", channels_back(use, y));
}

static Token depthwise_part(const Use *use, Token bias) {
    Flow x = channels_first(use);
    const Array *kernel = weight_array(use, 0, x.rank);
    Numbers shape = {.count = x.rank};
    shape.at[x.rank - 2] = 1;
    shape.at[x.rank - 1] = -1;
    return convolve(use, x, emit(use, "reshape(%s; shape=%s)", weight(use, 0), listed(use, shape)),
                    bias, kernel->sizes[x.rank - 2]);
}

static Flow depthwise(Use *use) {
    return apply_activation(use, "activation",
                            channels_back(use, depthwise_part(use, weight(use, 1))));
}

static Flow separable(Use *use) {
    Token x = depthwise_part(use, NULL), bias = weight(use, 2);
    Token y = emit(use, "conv(%s, %s, %s)", x, kernel_for_conv(use, weight(use, 1), use->x.rank),
                   bias ? bias : "_");
    return apply_activation(use, "activation", channels_back(use, y));
}

// The result is longer than (n - 1) * stride by `extra`. Under "same" it is cut equally at both
// ends.
static Flow transposed(Use *use) {
    int count = spatial_rank(use);
    Numbers pads = {.count = 2 * count}, beyond = {.count = count};
    for (int k = 0; k < count; k++) {
        int64_t span = reach(use, count, k), stride = option_numbers(use, "strides", count).at[k];
        int64_t extra = pads_to_same(use) ? stride : larger(span, stride);
        if (option(use, "output_padding"))
            extra = option_numbers(use, "output_padding", count).at[k] +
                    (pads_to_same(use) ? span % 2 : span);
        int64_t cut = larger(span - extra, 0);
        pads.at[k] = cut / 2;
        pads.at[count + k] = cut - cut / 2;
        beyond.at[k] = larger(extra - span, 0);
    }
    Token bias = weight(use, 1);
    Token y = emit(use, "conv_transpose(%s, %s, %s; %s, pads=%s, output_padding=%s)",
                   channels_first(use).token, kernel_for_conv(use, weight(use, 0), use->x.rank),
                   bias ? bias : "_", steps(use, count), listed(use, pads), listed(use, beyond));
    return apply_activation(use, "activation", channels_back(use, y));
}

static Flow pooling(Use *use) {
    int count = spatial_rank(use);
    Numbers strides = option_numbers(use, option(use, "strides") ? "strides" : "pool_size", count);
    return channels_back(use,
                         emit(use, "onnx.%s(%s; kernel_shape=%s, strides=%s, auto_pad='%s')",
                              use->layer->kind->detail, channels_first(use).token,
                              listed(use, option_numbers(use, "pool_size", count)),
                              listed(use, strides), pads_to_same(use) ? "SAME_UPPER" : "VALID"));
}

static Flow global_pooling(Use *use) {
    const char *reduction = use->layer->kind->detail;
    Numbers axes = spatial_axes(use);
    bool keeps = option_flag(use, "keepdims");
    const char *over =
        format_string(use->context, "axes=%s, keepdims=%d", listed(use, axes), keeps);
    int rank = keeps ? use->x.rank : 2;
    if (!use->x.mask || axes.count > 1 || strcmp(reduction, "mean") != 0)
        return (Flow){emit(use, "%s(%s; %s)", reduction, use->x.token, over), rank, NULL};
    Token mask =
        emit(use, "expand_dims(%s; axis=%d)", use->x.mask->token, has_channels_first(use) ? 1 : 2);
    return (Flow){emit(use,
                       "divide(sum(select(%s, %s, 0); %s), sum(cast(%s; dtype='float32'); %s))",
                       mask, use->x.token, over, mask, over),
                  rank, NULL};
}

// The option is named by the row, and has an amount before and after each spatial axis.
static Flow pad_or_crop(Use *use) {
    const char *key = use->layer->kind->detail;
    Numbers axes = spatial_axes(use), given = option_numbers(use, key, 2 * axes.count);
    Numbers pads = {.count = 2 * use->x.rank};
    for (int k = 0; k < given.count; k++)
        pads.at[axes.at[k / 2] + (k % 2 ? use->x.rank : 0)] =
            strcmp(key, "cropping") == 0 ? -given.at[k] : given.at[k];
    return (Flow){emit(use, "onnx.Pad(%s, %s)", use->x.token, listed(use, pads)), use->x.rank,
                  NULL};
}

static const char *interpolation(const Use *use) {
    if (option_is(use, "interpolation", "bilinear"))
        return option_flag(use, "antialias") ? "mode='linear', antialias=1, exclude_outside=1"
                                             : "mode='linear'";
    if (strcmp(option_text(use, "interpolation", "nearest"), "nearest") != 0)
        refuse_option(use, "interpolation");
    return "coordinate_transformation_mode='tf_half_pixel_for_nn', nearest_mode='floor'";
}

static Flow upsampling(Use *use) {
    Numbers axes = spatial_axes(use);
    return (Flow){emit(use, "onnx.Resize(%s, _, cast(%s; dtype='float32'); axes=%s, %s)",
                       use->x.token, listed(use, option_numbers(use, "size", axes.count)),
                       listed(use, axes), interpolation(use)),
                  use->x.rank, NULL};
}

static const char *image_size(const Use *use) {
    return listed(use, (Numbers){2, {option_integer(use, "height"), option_integer(use, "width")}});
}

static Flow resizing(Use *use) {
    static const char *const unsupported[] = {"crop_to_aspect_ratio", "pad_to_aspect_ratio"};
    for (int k = 0; k < COUNT_OF(unsupported); k++)
        if (option_flag(use, unsupported[k]))
            refuse_option(use, unsupported[k]);
    return (Flow){emit(use, "onnx.Resize(cast(%s; dtype='float32'), _, _, %s; axes=%s, %s)",
                       use->x.token, image_size(use), listed(use, spatial_axes(use)),
                       interpolation(use)),
                  use->x.rank, NULL};
}

// Keras enlarges an image that is too small. Here the reshape refuses it.
static Flow center_crop(Use *use) {
    Numbers axes = spatial_axes(use), shape = {.count = 4};
    shape.at[axes.at[0]] = option_integer(use, "height");
    shape.at[axes.at[1]] = option_integer(use, "width");
    Token starts = emit(use, "divide(relu(subtract(take(shape_of(%s), %s), %s)), 2)", use->x.token,
                        listed(use, axes), image_size(use));
    return (Flow){
        emit(use, "reshape(onnx.Slice(cast(%s; dtype='float32'), %s, add(%s, %s), %s); shape=%s)",
             use->x.token, starts, starts, image_size(use), listed(use, axes), listed(use, shape)),
        4, NULL};
}

#define EACH_RANK(stem) stem "1D " stem "2D " stem "3D"

const LayerKind keras_windows[] = {
    {EACH_RANK("Conv"), convolution, .weights = "kernel bias?use_bias"},
    {"DepthwiseConv1D DepthwiseConv2D", depthwise, .weights = "kernel bias?use_bias"},
    {"SeparableConv1D SeparableConv2D", separable,
     .weights = "depthwise_kernel pointwise_kernel bias?use_bias"},
    {"Conv1DTranspose Conv2DTranspose Conv3DTranspose", transposed,
     .weights = "kernel bias?use_bias"},
    {EACH_RANK("MaxPooling"), pooling, .detail = "MaxPool"},
    {EACH_RANK("AveragePooling"), pooling, .detail = "AveragePool"},
    {EACH_RANK("GlobalMaxPooling"), global_pooling, .detail = "max"},
    {EACH_RANK("GlobalAveragePooling"), global_pooling, .detail = "mean"},
    {EACH_RANK("ZeroPadding"), pad_or_crop, .detail = "padding"},
    {EACH_RANK("Cropping"), pad_or_crop, .detail = "cropping"},
    {EACH_RANK("UpSampling"), .lower = upsampling},
    {"Resizing", .lower = resizing},
    {"CenterCrop", .lower = center_crop},
    {0},
};
