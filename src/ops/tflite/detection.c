// The custom operator that ends TFLite's single-shot detectors: it decodes boxes, and keeps the
// best that do not overlap. The rows after the last detection are zeros.
#include <math.h>

#include "ops/onnx/selection.h"
#include "ops/shared/indexing.h"
#include "ops/shared/reduce.h"
#include "ops/tflite/fixed_point.h"

enum { INPUT_CODES, INPUT_SCORES, INPUT_ANCHORS };

// An anchor is a centre and a size, each as y and x. A code moves the one and scales the other.
static Tensor *decode_corners(const Call *call, Size count) {
    Graph *graph = call->graph;
    Tensor *codes = call_input(call, INPUT_CODES), *anchors = call_input(call, INPUT_ANCHORS);
    Size two = graph_size(graph, 2), four = graph_size(graph, 4);
    require_rank(codes, "the codes", 3, 3);
    Shape shape = TUPLE(graph_size(graph, 1), count, four);
    require_shape(graph, codes, "the codes",
                  tuple_with(shape, 2, index_max(size_of(codes, 2), four)));
    require_shape(graph, anchors, "the anchors", TUPLE(count, four));
    Tuple at = shape_variables(shape);
    Index axis = index_modulo(at.at[2], two);
    static const char *const scales[2][2] = {{"y_scale", "x_scale"}, {"h_scale", "w_scale"}};
    Expr code[2], anchor[2];
    for (int k = 0; k < 2; k++) {
        Index place = index_offset(axis, 2 * (int64_t)k);
        code[k] = expr_cast(expr_load(codes, tuple_with(at, 2, place)), DTYPE_FLOAT32);
        code[k] = expr_divide(code[k],
                              expr_select(axis, expr_like(code[k], call_real(call, scales[k][1])),
                                          expr_like(code[k], call_real(call, scales[k][0]))));
        anchor[k] = expr_load(anchors, TUPLE(at.at[1], place));
    }
    Expr centre = expr_add(expr_multiply(code[0], anchor[1]), anchor[0]);
    Expr side =
        expr_select(index_less(at.at[2], two), expr_like(centre, -0.5), expr_like(centre, 0.5));
    Expr reach = expr_multiply(expr_multiply(expr_unary(OP_EXP, code[1]), anchor[1]), side);
    return build_map(graph, shape, expr_add(centre, reach), DTYPE_FLOAT32);
}

// Vectors of the box, or -1, and of the class of each row of the results.
typedef struct {
    Tensor *boxes, *classes;
    Size rows_each; // of a detection
} Detections;

// `scores` is [1, classes, boxes]. The result is a vector, class after class.
static Tensor *survivors(const Call *call, Tensor *corners, Tensor *scores, Size most) {
    Expr score = element_of(scores);
    Expr is_eligible =
        expr_less_equal(expr_like(score, call_real(call, "nms_score_threshold")), score);
    Tensor *boxes = build_suppression(call->graph, corners, scores, is_eligible,
                                      expr_like(score, call_real(call, "nms_iou_threshold")), most);
    return build_reshape(call->graph, boxes, TUPLE(shape_count(call->pool, boxes->shape)));
}

static Expr score_of(Tensor *scores, Expr box, Expr label) {
    return expr_load(scores, TUPLE(index_constant(box->pool, 0),
                                   index_clamp(label, index_offset(size_of(scores, 1), -1)),
                                   index_clamp(box, index_offset(size_of(scores, 2), -1))));
}

// Suppresses within each class, and takes the best of all.
static Detections detect_by_class(const Call *call, Tensor *corners, Tensor *scores, Size most) {
    Graph *graph = call->graph;
    Size each =
        index_min(positive_size(call, "detections_per_class"), index_min(most, size_of(scores, 2)));
    Tensor *boxes = survivors(call, corners, scores, each);
    Expr box = element_of(boxes);
    Expr score = score_of(scores, box, index_divide(index_variable(0, size_of(boxes, 0)), each));
    Tensor *keys = graph_map(graph, boxes->shape,
                             expr_select(is_below(box, 0), expr_like(score, -INFINITY), score));
    Tensor *order = sorted_order(call, keys, 0, index_min(most, size_of(boxes, 0)), true);
    return (Detections){build_gather(graph, boxes, order, 0, INDEXING_CLAMP),
                        graph_map(graph, order->shape, expr_divide(element_of(order), each)),
                        graph_size(graph, 1)};
}

// Suppresses by each box's best score, and gives a row to each of its best classes.
static Detections detect_by_box(const Call *call, Tensor *corners, Tensor *scores, Size most) {
    Graph *graph = call->graph;
    Size each = index_min(positive_size(call, "max_classes_per_detection"), size_of(scores, 1));
    Tensor *boxes =
        survivors(call, corners, build_reduce(graph, COMBINE_MAX, scores, axis_bit(1), true),
                  index_min(most, size_of(scores, 2)));
    Shape shape = TUPLE(size_of(boxes, 0), size_of(scores, 1)),
          rows = TUPLE(index_multiply(shape.at[0], each));
    Tuple at = shape_variables(shape);
    Tensor *order = sorted_order(
        call, graph_map(graph, shape, score_of(scores, item_of(boxes, at.at[0]), at.at[1])), 1,
        each, true);
    return (Detections){
        build_view(graph, boxes, rows, TUPLE(index_divide(index_variable(0, rows.at[0]), each))),
        build_reshape(graph, order, rows), each};
}

// `value` is in terms of the variables of `shape`, whose first axis is that of the detections.
static Tensor *result_of(Graph *graph, const Detections *found, Size rows, Shape shape,
                         Expr value) {
    Expr is_empty = is_below(element_of(found->boxes), 0);
    Tensor *filled =
        build_map(graph, shape, expr_select(is_empty, expr_like(value, 0), value), DTYPE_FLOAT32);
    Tuple none = shape_of_constants(graph->pool, shape.rank, (const int64_t[2]){0});
    filled = build_pad(graph, filled, none, tuple_with(none, 0, index_subtract(rows, shape.at[0])),
                       PAD_CONSTANT, NULL);
    return build_unsqueeze(graph, filled, axis_bit(0));
}

// The scores may begin with those of a background.
static Tensor *detect(Call *call) {
    Graph *graph = call->graph;
    Tensor *scores = call_input(call, INPUT_SCORES);
    FOR_EACH_OF (input, call_inputs(call, 0))
        require_float(input, "an input");
    require_rank(scores, "the scores", 3, 3);
    require_terms(graph, scores, axis_bit(1));
    Size classes = positive_size(call, "num_classes"), most = positive_size(call, "max_detections");
    Size one = graph_size(graph, 1), count = size_of(scores, 1);
    require_shape(graph, scores, "the scores",
                  TUPLE(one, count, index_max(size_of(scores, 2), classes)));
    scores = build_narrow(graph, scores, 2, index_subtract(size_of(scores, 2), classes), classes);
    scores = build_cast(graph, build_move_axis(graph, scores, 2, 1), DTYPE_FLOAT32);
    Tensor *corners = decode_corners(call, count);
    Detections found = (call_flag(call, "use_regular_nms") ? detect_by_class : detect_by_box)(
        call, corners, scores, most);

    Size rows = index_multiply(most, positive_size(call, "max_classes_per_detection"));
    Shape vector = found.boxes->shape, matrix = TUPLE(vector.at[0], graph_size(graph, 4));
    Expr box = element_of(found.boxes), label = element_of(found.classes);
    call_set_output(call, 1, result_of(graph, &found, rows, vector, label));
    call_set_output(call, 2, result_of(graph, &found, rows, vector, score_of(scores, box, label)));
    Expr total = element_of(build_reduce_term(graph, COMBINE_SUM, vector,
                                              expr_cast(expr_not(is_below(box, 0)), DTYPE_INT32),
                                              axis_bit(0), DTYPE_INT32));
    call_set_output(
        call, 3, build_map(graph, TUPLE(one), expr_divide(total, found.rows_each), DTYPE_FLOAT32));
    Tuple corner = TUPLE(graph_size(graph, 0), index_clamp(box, index_offset(count, -1)),
                         shape_variables(matrix).at[1]);
    return result_of(graph, &found, rows, matrix, expr_load(corners, corner));
}

static const Operator rows[] = {
    BUILTIN("custom.TFLite_Detection_PostProcess(codes, scores, anchors; max_detections: int, "
            "max_classes_per_detection: int, detections_per_class: int = 100, "
            "use_regular_nms: bool = 0, nms_score_threshold: real, nms_iou_threshold: real, "
            "num_classes: int, y_scale: real, x_scale: real, h_scale: real, w_scale: real, " TYPES
            ") -> boxes, classes, best_scores, count",
            detect),
};

const Family tflite_detection = FAMILY("Detection", rows);
