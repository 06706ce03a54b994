// ONNX's operators that read images at positions which come from data.
#include "ir/procedure.h"
#include "ops/onnx/common.h"
#include "ops/onnx/interpolation.h"
#include "ops/shared/convolve.h"
#include "ops/shared/formula.h"
#include "ops/shared/indexing.h"

typedef enum { OUTSIDE_ZERO, OUTSIDE_EDGE, OUTSIDE_MIRROR } Outside;

typedef struct {
    Interpolation mode;
    Outside outside;
    bool align_corners; // the image ends at the centres of its outer cells, not at their edges
} Sampler;

static Expr mirrored(Expr cell, Size size, bool align_corners) {
    Index turn = index_offset(index_scale(size, 2), align_corners ? -2 : -1);
    Index period = align_corners ? turn : index_scale(size, 2);
    Expr phase = formula_modulo(cell, index_max(period, index_constant(size->pool, 1)));
    return expr_min(phase, expr_subtract(turn, phase));
}

// Makes the nest interpolate x. `plane` is a position on its leading axes, and `coordinates` has a
// float for each of the others.
static void sample(Nest *nest, Tensor *x, Tuple plane, const Expr *coordinates, Sampler sampler) {
    Tuple position = plane;
    Expr weight = expr_like(coordinates[0], 1), inside = expr_bool(nest->pool, true);
    for (int axis = plane.rank; axis < rank_of(x); axis++) {
        Expr coordinate = coordinates[axis - plane.rank];
        Expr cell = expr_unary(OP_ROUND_EVEN, coordinate);
        if (sampler.mode != INTERPOLATE_NEAREST) {
            int64_t reach = sampler.mode;
            Index tap = nest_add_axis(nest, index_constant(nest->pool, 2 * reach));
            cell = expr_add(expr_unary(OP_FLOOR, coordinate), index_offset(tap, 1 - reach));
            weight = expr_multiply(
                weight, interpolation_weight(sampler.mode, -0.75, expr_subtract(cell, coordinate)));
        }
        Size size = size_of(x, axis);
        if (sampler.outside == OUTSIDE_ZERO)
            inside = expr_and(
                inside, expr_and(expr_less_equal(expr_like(cell, 0), cell), expr_less(cell, size)));
        cell = expr_cast(cell, DTYPE_INT64);
        if (sampler.outside == OUTSIDE_MIRROR)
            cell = mirrored(cell, size, sampler.align_corners);
        tuple_push(&position, index_clamp(cell, index_offset(size, -1)));
    }
    Expr term = expr_multiply(expr_load(x, position), weight);
    nest_reduce(nest, COMBINE_SUM, expr_select(inside, term, expr_like(term, 0)));
}

// A grid's coordinates run from -1 to 1. This is the width of that span in cells.
static Index grid_span(const Call *call, Size size) {
    return call_flag(call, "align_corners") ? index_offset(size, -1) : size;
}

static Tensor *grid_sample(Call *call) {
    Tensor *x = call_input(call, 0), *grid = call_input(call, 1);
    require_float(grid, "grid");
    require_rank(x, "X", 3, MAX_RANK / 2);
    require_rank(grid, "grid", rank_of(x), rank_of(x));
    int spatial = rank_of(x) - 2;
    Shape cells = tuple_slice(grid->shape, 1, spatial + 1);
    require_shape(
        call->graph, grid, "grid",
        tuple_join(tuple_insert(cells, 0, size_of(x, 0)), TUPLE(graph_size(call->graph, spatial))));
    Nest nest = nest_over(call->pool, tuple_join(tuple_slice(x->shape, 0, 2), cells));
    Tuple point = tuple_remove(nest.store, 1);
    Expr coordinates[MAX_RANK] = {0};
    for (int k = 0; k < spatial; k++) { // the grid lists the last axis first
        Size size = size_of(x, 2 + k);
        Expr unit =
            expr_load(grid, tuple_join(point, TUPLE(graph_size(call->graph, spatial - 1 - k))));
        Expr twice = expr_add(expr_multiply(unit, grid_span(call, size)), index_offset(size, -1));
        coordinates[k] = expr_multiply(twice, expr_like(twice, 0.5));
    }
    Sampler sampler = {call_choice(call, "mode"), call_choice(call, "padding_mode"),
                       call_flag(call, "align_corners")};
    sample(&nest, x, tuple_slice(nest.store, 0, 2), coordinates, sampler);
    nest.finish = interpolated_as(nest.finish, x->dtype);
    return graph_add(call->graph, &nest, x->dtype);
}

static Tensor *affine_grid(Call *call) {
    Tensor *theta = call_input(call, 0);
    Shape sizes = call_shape(call, "size");
    if (sizes.rank != 4 && sizes.rank != 5)
        fail(call->context, "size must have 4 or 5 values");
    int spatial = sizes.rank - 2;
    Size rows = graph_size(call->graph, spatial);
    require_float(theta, "theta");
    require_shape(call->graph, theta, "theta", TUPLE(sizes.at[0], rows, index_offset(rows, 1)));
    Shape shape = tuple_join(tuple_remove(sizes, 1), TUPLE(rows));
    Tuple at = shape_variables(shape);
    Tuple entry = TUPLE(at.at[0], at.at[spatial + 1], rows);
    Expr sum = expr_cast(expr_load(theta, entry), DTYPE_FLOAT64);
    for (int k = 0; k < spatial; k++) {
        Size size = shape.at[spatial - k];
        Index twice = index_subtract(index_scale(at.at[spatial - k], 2), index_offset(size, -1));
        Size span = index_max(grid_span(call, size), graph_size(call->graph, 1));
        entry.at[2] = graph_size(call->graph, k);
        sum = expr_add(sum, expr_multiply(expr_load(theta, entry),
                                          expr_divide(expr_cast(twice, DTYPE_FLOAT64), span)));
    }
    return build_map(call->graph, shape, sum, theta->dtype);
}

// What each tap of each window reads: [batch, channels, taps, output...].
static Tensor *deformed_columns(const Call *call, const Window *window) {
    Graph *graph = call->graph;
    Tensor *x = call_input(call, 0), *offsets = call_input(call, 2), *mask = call_input(call, 4);
    int spatial = window->kernel.rank;
    Size taps = shape_count(call->pool, window->kernel),
         groups = positive_size(call, "offset_group");
    Size width = divide_exactly(call, size_of(x, 1), groups, "the number of channels");
    Shape mask_shape =
        tuple_join(TUPLE(size_of(x, 0), index_multiply(groups, taps)), window->output);
    require_shape(graph, offsets, "offset",
                  tuple_with(mask_shape, 1, index_scale(mask_shape.at[1], spatial)));
    Nest nest = nest_over(call->pool,
                          tuple_join(TUPLE(size_of(x, 0), size_of(x, 1), taps), window->output));
    Tuple at = nest.store, cell = tuple_slice(at, 3, at.rank);
    Index slot = index_add(index_multiply(index_divide(at.at[1], width), taps), at.at[2]);
    Tuple regular = window_position(window, cell, shape_unflatten(window->kernel, at.at[2]));
    Expr coordinates[MAX_RANK] = {0};
    for (int k = 0; k < spatial; k++) {
        Tuple entry =
            tuple_join(TUPLE(at.at[0], index_offset(index_scale(slot, spatial), k)), cell);
        coordinates[k] = expr_add(expr_load(offsets, entry), regular.at[k]);
    }
    sample(&nest, x, tuple_slice(at, 0, 2), coordinates, (Sampler){.mode = INTERPOLATE_LINEAR});
    if (mask) {
        require_shape(graph, mask, "mask", mask_shape);
        nest.finish =
            expr_multiply(nest.finish, expr_load(mask, tuple_join(TUPLE(at.at[0], slot), cell)));
    }
    return graph_add(graph, &nest, x->dtype);
}

// With the taps as further channels, what is left is a convolution with a kernel of one cell.
static Tensor *deformable_conv(Call *call) {
    Graph *graph = call->graph;
    Tensor *x = call_input(call, 0), *w = call_input(call, 1);
    require_float(x, "X");
    require_float(call_input(call, 2), "offset");
    require_rank(x, "X", 3, MAX_RANK / 2);
    require_rank(w, "W", rank_of(x), rank_of(x));
    call_check_kernel(call, w);
    WindowOptions options = call_window_options(call);
    Window window = window_over(graph, tuple_slice(x->shape, 2, rank_of(x)),
                                tuple_slice(w->shape, 2, rank_of(w)), &options);
    Tensor *columns = deformed_columns(call, &window);
    Shape merged = tuple_remove(columns->shape, 2);
    merged.at[1] = index_multiply(size_of(columns, 1), size_of(columns, 2));
    w = build_unsqueeze(graph, build_flatten(graph, w, 1), axes_between(2, rank_of(x)));
    return build_conv(graph, build_reshape(graph, columns, merged), w, call_input(call, 3),
                      call_integer(call, "group"), &(WindowOptions){0});
}

// Whether `cell` lies in one of the `bins` parts of a region, along the axis with this corner.
static Expr is_in_bin(const Call *call, Index region, int corner, Index bin, Size bins,
                      Index cell) {
    Expr ends[2];
    for (int k = 0; k < 2; k++) {
        Expr end =
            expr_load(call_input(call, 1), TUPLE(region, graph_size(call->graph, corner + 2 * k)));
        ends[k] = expr_unary(OP_ROUND,
                             expr_multiply(end, expr_like(end, call_real(call, "spatial_scale"))));
    }
    Expr one = expr_like(ends[0], 1), offset = expr_subtract(cell, ends[0]);
    Expr width = expr_divide(expr_max(expr_add(expr_subtract(ends[1], ends[0]), one), one), bins);
    return expr_and(
        expr_less_equal(expr_unary(OP_FLOOR, expr_multiply(width, bin)), offset),
        expr_less(offset, expr_unary(OP_CEIL, expr_multiply(width, index_offset(bin, 1)))));
}

// A bin that holds no cell gives 0.
static Tensor *max_region_pool(Call *call) {
    Graph *graph = call->graph;
    Tensor *x = call_input(call, 0), *regions = call_input(call, 1);
    require_float(x, "X");
    require_float(regions, "rois");
    require_rank(x, "X", 4, 4);
    require_rank(regions, "rois", 2, 2);
    Size count = size_of(regions, 0);
    require_shape(graph, regions, "rois", TUPLE(count, graph_size(graph, 5)));
    Shape bins = call_shape(call, "pooled_shape");
    require_count(call, "pooled_shape", bins.rank, 2);
    Nest nest = nest_over(call->pool, tuple_join(TUPLE(count, size_of(x, 1)), bins));
    Tuple at = nest.store, cell = nest_add_axes(&nest, tuple_slice(x->shape, 2, 4));
    Expr batch = expr_cast(expr_load(regions, TUPLE(at.at[0], graph_size(graph, 0))), DTYPE_INT64);
    Index image = resolve_index(graph, TUPLE(count), batch, size_of(x, 0), INDEXING_STRICT);
    Expr counts = expr_and(is_in_bin(call, at.at[0], 2, at.at[2], bins.at[0], cell.at[0]),
                           is_in_bin(call, at.at[0], 1, at.at[3], bins.at[1], cell.at[1]));
    Expr value = expr_load(x, tuple_join(TUPLE(image, at.at[1]), cell));
    Expr lowest = combine_identity(call->pool, COMBINE_MAX, dtype_computed(x->dtype));
    nest_reduce(&nest, COMBINE_MAX, expr_select(counts, value, lowest));
    nest.finish = expr_select(expr_equal(nest.finish, lowest), expr_like(lowest, 0), nest.finish);
    return graph_add(graph, &nest, x->dtype);
}

// Each region as (y, x, height, width): its corner, and the size of one of its bins.
static Tensor *bins_of_regions(const Call *call, Tensor *regions, Shape bins) {
    Tuple at = shape_variables(regions->shape);
    Size two = graph_size(call->graph, 2);
    Index across = index_modulo(at.at[1], two);
    bool is_centred = call_choice(call, "coordinate_transformation_mode");
    Expr ends[2];
    for (int k = 0; k < 2; k++) { // a region is given as (x, y, x, y)
        Expr end =
            expr_load(regions, TUPLE(at.at[0], index_offset(index_scale(across, -1), 2 * k + 1)));
        end = expr_multiply(end, call_scalar(call, "spatial_scale", DTYPE_FLOAT32));
        ends[k] = expr_subtract(end, expr_like(end, is_centred ? 0.5 : 0));
    }
    Expr extent = expr_subtract(ends[1], ends[0]);
    extent = is_centred ? extent : expr_max(extent, expr_like(extent, 1));
    Expr size = expr_divide(extent, expr_select(across, bins.at[1], bins.at[0]));
    return build_map(call->graph, regions->shape,
                     expr_select(index_less(at.at[1], two), ends[0], size), DTYPE_FLOAT32);
}

// How many samples each region takes down and across a bin: about one for each cell, by default.
static Tensor *samples_of_regions(const Call *call, Tensor *bins) {
    enum { MAX_SAMPLES = 1 << 12 };
    Shape shape = TUPLE(size_of(bins, 0), graph_size(call->graph, 2));
    Tuple at = shape_variables(shape);
    Expr count = expr_unary(OP_CEIL, expr_load(bins, TUPLE(at.at[0], index_offset(at.at[1], 2))));
    if (call_integer(call, "sampling_ratio") > 0)
        count = positive_size(call, "sampling_ratio");
    if (!build_check_all(call->graph, shape, expr_less_equal(count, expr_like(count, MAX_SAMPLES)),
                         STATUS_INDEX))
        fail(call->context, "a bin may take at most %d samples along an axis", MAX_SAMPLES);
    return build_map(call->graph, shape, expr_max(count, expr_like(count, 0)), DTYPE_INT64);
}

static Tensor *align_regions(Call *call) {
    Graph *graph = call->graph;
    Tensor *x = call_input(call, 0), *regions = call_input(call, 1), *images = call_input(call, 2);
    require_rank(x, "X", 4, 4);
    require_rank(images, "batch_indices", 1, 1);
    require_integer(images, "batch_indices");
    require_float(regions, "rois");
    Size count = size_of(images, 0), channels = size_of(x, 1);
    require_shape(graph, regions, "rois", TUPLE(count, graph_size(graph, 4)));
    Shape plane = tuple_slice(x->shape, 2, 4);
    if (!sizes_satisfy(graph, index_less(graph_size(graph, 0), shape_count(call->pool, plane))))
        fail(call->context, "the image is empty: %s", describe_shape(x, "X"));
    Shape cells = TUPLE(positive_size(call, "output_height"), positive_size(call, "output_width"));
    Index image =
        resolve_index(graph, images->shape, element_of(images), size_of(x, 0), INDEXING_STRICT);
    Tensor *bins = bins_of_regions(call, regions, cells);
    Tuple sizes = TUPLE(count, channels, plane.at[0], plane.at[1], cells.at[0], cells.at[1],
                        graph_size(graph, call_choice(call, "mode")));
    Tensor *y = graph_call(
        graph, &procedure_align_regions, sizes,
        TENSORS(build_cast(graph, x, DTYPE_FLOAT32),
                graph_map(graph, images->shape, index_multiply(image, channels)), bins,
                samples_of_regions(call, bins)),
        TENSORS(tensor_new(call->pool, DTYPE_FLOAT32, tuple_join(TUPLE(count, channels), cells))));
    return build_cast(graph, y, x->dtype);
}

#define ROI_ALIGN                                                                    \
    "RoiAlign(X, rois, batch_indices; mode: avg|max = avg, output_height: int = 1, " \
    "output_width: int = 1, sampling_ratio: int = 0, spatial_scale: real = 1"
#define GRID_SAMPLE \
    "GridSample(X, grid; align_corners: int = 0, padding_mode: zeros|border|reflection = zeros, "

static const Operator rows[] = {
    ROW(16, GRID_SAMPLE "mode: nearest|bilinear|bicubic = bilinear)", grid_sample),
    ROW(20, GRID_SAMPLE "mode: nearest|linear|cubic = linear)", grid_sample),
    ROW(20, "AffineGrid(theta, size; align_corners: bool = 0)", affine_grid),
    ROW(19,
        "DeformConv(X, W, offset, B?, mask?; group: int = 1, offset_group: int = 1, "
        "kernel_shape: ints?, strides: ints?, dilations: ints?, pads: ints?)",
        deformable_conv),
    ROW(10, ROI_ALIGN ")", align_regions),
    ROW(16,
        ROI_ALIGN ", coordinate_transformation_mode: output_half_pixel|half_pixel = half_pixel)",
        align_regions),
    ROW(1, "MaxRoiPool(X, rois; pooled_shape: ints, spatial_scale: real = 1)", max_region_pool),
};

const Family onnx_sampling = FAMILY("Sampling", rows);
