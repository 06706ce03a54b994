// ONNX's DequantizePacked: GGUF's block formats, each as a formula for one element of a block.
#include <math.h>
#include <string.h>

#include "base/suggest.h"
#include "ops/onnx/common.h"
#include "ops/onnx/gguf_codebooks.h"

// An element, in a map over [blocks, elements of a block].
typedef struct {
    Graph *graph;
    Tensor *bytes; // [blocks, bytes of a block]
    Index block, at;
} Cell;

static Index fixed(Cell cell, int value) { return graph_size(cell.graph, value); }
// The number of the cell's run of `length` elements; and that number modulo `count`.
static Index run(Cell cell, int length) { return index_divide(cell.at, fixed(cell, length)); }
static Index run_of(Cell cell, int length, int count) {
    return index_modulo(run(cell, length), fixed(cell, count));
}
static Index step(int start, int stride, Index count) {
    return index_offset(index_scale(count, stride), start);
}

static Expr plus(Expr x, double amount) { return expr_add(x, expr_like(x, amount)); }
static Expr times(Expr x, double factor) { return expr_multiply(x, expr_like(x, factor)); }
static Expr joined(Expr low, int width, Expr high) { return expr_or(low, times(high, 1 << width)); }
static Expr part_of(Expr word, Index first, int width) {
    return expr_and(expr_binary(OP_SHIFT_RIGHT, word, expr_cast(first, word->dtype)),
                    expr_like(word, (1 << width) - 1));
}

static Expr byte_at(Cell cell, Index offset) {
    return expr_cast(expr_load(cell.bytes, TUPLE(cell.block, offset)), DTYPE_INT32);
}

// Up to 9 bits of the block. Only a width that does not divide 8 may span two bytes.
static Expr bits_at(Cell cell, Index first, int width) {
    Size eight = fixed(cell, 8);
    Expr word = byte_at(cell, index_divide(first, eight));
    if (8 % width)
        word = joined(word, 8, byte_at(cell, index_divide(index_offset(first, width - 1), eight)));
    return part_of(word, index_modulo(first, eight), width);
}

// A field of `width` bits that each `shared` elements have, in an array that starts at `offset`.
// The fields fill the low bits of `row` bytes, then their next bits, and so on, row after row.
static Expr field(Cell cell, int offset, int width, int row, int shared) {
    Index byte = index_add(step(offset, row, run(cell, shared * row * 8 / width)),
                           run_of(cell, shared, row));
    return part_of(byte_at(cell, byte), step(0, width, run_of(cell, shared * row, 8 / width)),
                   width);
}

static Expr signed_byte(Cell cell, int offset, int shared) {
    return expr_cast(byte_at(cell, step(offset, 1, run(cell, shared))), DTYPE_INT8);
}

static Expr float_at(Cell cell, int offset, DType dtype) {
    Tensor *bytes = build_narrow(cell.graph, cell.bytes, 1, fixed(cell, offset),
                                 fixed(cell, dtype_bytes(dtype)));
    return item_of(build_reinterpret(cell.graph, bytes, dtype, TUPLE(size_of(bytes, 0))),
                   cell.block);
}

// `level` times the block's float16 at `offset`.
static Expr scaled(Cell cell, int offset, Expr level) {
    return expr_multiply(float_at(cell, offset, DTYPE_FLOAT16), level);
}

static Expr look_up(Cell cell, DType dtype, const void *table, int count, Expr index) {
    Tensor *items = tensor_constant(cell.graph->pool, dtype, TUPLE(fixed(cell, count)), table);
    return item_of(items, index_clamp(expr_cast(index, DTYPE_INT64), fixed(cell, count - 1)));
}

// Blocks with one scale, and maybe one offset.

static Expr nibble(Cell cell, int offset) { return field(cell, offset, 4, 16, 1); }
static Expr five_bits(Cell cell, int offset) {
    return joined(nibble(cell, offset + 4), 4, field(cell, offset, 1, 1, 1));
}
static Expr affine(Cell cell, Expr level) {
    return expr_add(scaled(cell, 0, level), float_at(cell, 2, DTYPE_FLOAT16));
}

static Expr q1_0(Cell cell) { return scaled(cell, 0, plus(times(field(cell, 2, 1, 1, 1), 2), -1)); }
static Expr q2_0(Cell cell) { return scaled(cell, 0, plus(field(cell, 2, 2, 1, 1), -1)); }
static Expr q4_0(Cell cell) { return scaled(cell, 0, plus(nibble(cell, 2), -8)); }
static Expr q4_1(Cell cell) { return affine(cell, nibble(cell, 4)); }
static Expr q5_0(Cell cell) { return scaled(cell, 0, plus(five_bits(cell, 2), -16)); }
static Expr q5_1(Cell cell) { return affine(cell, five_bits(cell, 4)); }
static Expr q8_0(Cell cell) { return scaled(cell, 0, signed_byte(cell, 2, 1)); }
static Expr q8_1(Cell cell) { return scaled(cell, 0, signed_byte(cell, 4, 1)); }
static Expr q8_k(Cell cell) {
    return expr_multiply(float_at(cell, 0, DTYPE_FLOAT32), signed_byte(cell, 4, 1));
}
static Expr tq2_0(Cell cell) { return scaled(cell, 64, plus(field(cell, 0, 2, 32, 1), -1)); }

// A byte is a fraction whose first digits in base 3 belong to elements that are a row apart.
static Expr ternary_digit(Cell cell, int offset, int row, int first_element) {
    Index place = index_offset(run(cell, row), -first_element / row);
    Expr byte = byte_at(cell, step(offset, 1, run_of(cell, 1, row)));
    Expr moved = expr_multiply(
        byte, expr_binary(OP_POWER, expr_like(byte, 3), expr_cast(place, DTYPE_INT32)));
    return part_of(times(part_of(moved, fixed(cell, 0), 8), 3), fixed(cell, 8), 2);
}

static Expr tq1_0(Cell cell) {
    Expr late = expr_select(index_less(cell.at, fixed(cell, 240)), ternary_digit(cell, 32, 16, 160),
                            ternary_digit(cell, 48, 4, 240));
    Expr digit =
        expr_select(index_less(cell.at, fixed(cell, 160)), ternary_digit(cell, 0, 32, 0), late);
    return scaled(cell, 52, plus(digit, -1));
}

// Blocks whose runs have small scales of their own.

// Two float16 at `offset` multiply the run's scale and its minimum.
static Expr above_minimum(Cell cell, int offset, Expr scale, Expr level, Expr minimum) {
    return expr_subtract(expr_multiply(scaled(cell, offset, scale), level),
                         scaled(cell, offset + 2, minimum));
}

static Expr q2_k(Cell cell) {
    return above_minimum(cell, 80, bits_at(cell, step(0, 8, run(cell, 16)), 4),
                         field(cell, 16, 2, 32, 1), bits_at(cell, step(4, 8, run(cell, 16)), 4));
}

static Expr q3_k(Cell cell) {
    Expr scale = joined(field(cell, 96, 4, 8, 16), 4, field(cell, 104, 2, 4, 16));
    Expr level = joined(field(cell, 32, 2, 32, 1), 2, field(cell, 0, 1, 32, 1));
    return expr_multiply(scaled(cell, 108, plus(scale, -32)), plus(level, -4));
}

// The scale (0) or the minimum (1) of a run. The last four runs borrow the top bits of the first.
static Expr six_bits(Cell cell, int which) {
    Expr byte = byte_at(cell, step(4 + 4 * which, 1, run_of(cell, 32, 4)));
    Expr low = bits_at(cell, step(8 * 12 + 4 * which, 8, run_of(cell, 32, 4)), 4);
    return expr_select(index_less(cell.at, fixed(cell, 128)), part_of(byte, fixed(cell, 0), 6),
                       joined(low, 4, part_of(byte, fixed(cell, 6), 2)));
}

static Expr q4_k(Cell cell) {
    return above_minimum(cell, 0, six_bits(cell, 0), field(cell, 16, 4, 32, 1), six_bits(cell, 1));
}

static Expr q5_k(Cell cell) {
    Expr level = joined(field(cell, 48, 4, 32, 1), 4, field(cell, 16, 1, 32, 1));
    return above_minimum(cell, 0, six_bits(cell, 0), level, six_bits(cell, 1));
}

static Expr q6_k(Cell cell) {
    Expr level = joined(field(cell, 0, 4, 64, 1), 4, field(cell, 128, 2, 32, 1));
    return expr_multiply(scaled(cell, 208, signed_byte(cell, 192, 16)), plus(level, -32));
}

// Blocks whose levels are unevenly spaced.

static Expr uneven(Cell cell, Expr code) {
    static const int8_t levels[] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                    1,    13,   25,  38,  53,  69,  89,  113};
    return look_up(cell, DTYPE_INT8, levels, COUNT_OF(levels), code);
}

static Expr iq4_nl(Cell cell) { return scaled(cell, 0, uneven(cell, nibble(cell, 2))); }

static Expr iq4_xs(Cell cell) {
    Expr scale = joined(field(cell, 4, 4, 1, 32), 4, field(cell, 2, 2, 1, 32));
    return expr_multiply(scaled(cell, 0, plus(scale, -32)), uneven(cell, nibble(cell, 8)));
}

// A float4_e2m1 times a scale of one byte. As the formats define it, the scale is halved and the
// other doubled, which keeps the greatest scale finite.
static Expr tiny_float(Cell cell, Expr code, Expr scale, float half_scale(int)) {
    static const int8_t doubled[] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
    float *scales = NEW(cell.graph->context, float, 256);
    for (int k = 0; k < 256; k++)
        scales[k] = half_scale(k);
    return expr_multiply(look_up(cell, DTYPE_FLOAT32, scales, 256, scale),
                         look_up(cell, DTYPE_INT8, doubled, COUNT_OF(doubled), code));
}

static float half_power(int code) { return ldexpf(1, code - 128); }
// A float8_e4m3fn without a sign. Of its two NaN, one counts as 0 and the other as a number.
static float half_e4m3(int code) {
    return code == 0x7f   ? 0
           : code == 0xff ? 240
                          : dtype_info(DTYPE_FLOAT8_E4M3FN)->decode(code & 0x7f) / 2;
}

static Expr mxfp4(Cell cell) {
    return tiny_float(cell, nibble(cell, 1), byte_at(cell, fixed(cell, 0)), half_power);
}

static Expr nvfp4(Cell cell) {
    return tiny_float(cell, field(cell, 4, 4, 8, 1), byte_at(cell, run(cell, 16)), half_e4m3);
}

// Blocks whose runs of 4 or 8 are rows of a codebook.

static Expr entry(Cell cell, const Codebook *book, Expr row) {
    Expr codes = look_up(cell, DTYPE_UINT16, book->rows, book->count, row);
    int width = 16 / book->length;
    Expr code = part_of(codes, step(0, width, run_of(cell, 1, book->length)), width);
    return look_up(cell, DTYPE_INT8, book->levels, COUNT_OF(book->levels), code);
}

// A row's number, as a byte of one array and the high bits in another.
static Expr split_row(Cell cell, int offset, int length, Expr high) {
    return joined(field(cell, offset, 8, 1, length), 8, high);
}

static Expr odd(Expr scale) { return plus(times(scale, 2), 1); }

static Expr signed_entry(Cell cell, Expr scale, double unit, Expr size, Expr is_negative) {
    Expr value = expr_multiply(times(scaled(cell, 0, odd(scale)), unit), size);
    return expr_select(is_negative, expr_unary(OP_NEGATE, value), value);
}

// Seven bits are the signs of a run of 8, whose last makes the number of negative ones even.
static Expr even_sign(Cell cell, Index first) {
    Expr signs = bits_at(cell, first, 7), parity = signs;
    for (int width = 4; width; width /= 2)
        parity = expr_binary(OP_XOR, part_of(parity, fixed(cell, 0), width),
                             part_of(parity, fixed(cell, width), width));
    return part_of(joined(signs, 7, parity), run_of(cell, 1, 8), 1);
}

// A run of 32 has a word, at bit `word`, with four sets of signs and then a scale.
static Expr entry_by_word(Cell cell, Index word, double unit, Expr size) {
    return signed_entry(cell, bits_at(cell, index_offset(word, 28), 4), unit, size,
                        even_sign(cell, index_add(word, step(0, 7, run_of(cell, 8, 4)))));
}

static Expr iq2_xxs(Cell cell) {
    Expr row = byte_at(cell, index_add(step(2, 8, run(cell, 32)), run_of(cell, 8, 4)));
    return entry_by_word(cell, step(8 * 6, 64, run(cell, 32)), 0.125,
                         entry(cell, &codebook_iq2_xxs, row));
}

static Expr iq3_xxs(Cell cell) {
    return entry_by_word(cell, step(8 * 66, 32, run(cell, 32)), 0.25,
                         entry(cell, &codebook_iq3_xxs, field(cell, 2, 8, 1, 4)));
}

static Expr iq2_xs(Cell cell) {
    Index word = step(16, 16, run(cell, 8));
    return signed_entry(cell, field(cell, 66, 4, 1, 16), 0.125,
                        entry(cell, &codebook_iq2_xs, bits_at(cell, word, 9)),
                        even_sign(cell, index_offset(word, 9)));
}

static Expr iq2_s(Cell cell) {
    Expr row = split_row(cell, 2, 8, field(cell, 66, 2, 1, 8));
    return signed_entry(cell, field(cell, 74, 4, 1, 16), 0.125, entry(cell, &codebook_iq2_s, row),
                        field(cell, 34, 1, 1, 1));
}

static Expr iq3_s(Cell cell) {
    Expr row = split_row(cell, 2, 4, field(cell, 66, 1, 1, 4));
    return signed_entry(cell, field(cell, 106, 4, 1, 32), 1, entry(cell, &codebook_iq3_s, row),
                        field(cell, 74, 1, 1, 1));
}

// An entry of -1, 0 or 1, moved up or down by an eighth. The indices are those of bits.
static Expr nudged_entry(Cell cell, int offset, Index high, Index is_down) {
    Expr level = entry(cell, &codebook_iq1, split_row(cell, offset, 8, bits_at(cell, high, 3)));
    level = expr_cast(level, DTYPE_FLOAT32);
    return expr_add(level, expr_select(bits_at(cell, is_down, 1), expr_like(level, -0.125),
                                       expr_like(level, 0.125)));
}

static Expr iq1_s(Cell cell) {
    Index word = step(8 * 34, 16, run(cell, 32));
    return expr_multiply(scaled(cell, 0, odd(bits_at(cell, index_offset(word, 12), 3))),
                         nudged_entry(cell, 2, index_add(word, step(0, 3, run_of(cell, 8, 4))),
                                      index_offset(word, 15)));
}

// Each of the last four words has four small scales, and then a quarter of the block's float16.
static Expr iq1_m(Cell cell) {
    Shape blocks = TUPLE(size_of(cell.bytes, 0));
    Expr half = expr_number(cell.graph->pool, DTYPE_INT32, 0);
    for (int k = 0; k < 4; k++)
        half = joined(half, 4 * k, bits_at(cell, fixed(cell, 8 * 48 + 16 * k + 12), 4));
    Tensor *halves = build_reinterpret(
        cell.graph, build_map(cell.graph, blocks, half, DTYPE_UINT16), DTYPE_FLOAT16, blocks);
    Index word = step(8 * 48, 16, run(cell, 64)), high = step(8 * 32, 4, run(cell, 8));
    Expr scale = odd(bits_at(cell, index_add(word, step(0, 3, run_of(cell, 16, 4))), 3));
    return expr_multiply(expr_multiply(item_of(halves, cell.block), scale),
                         nudged_entry(cell, 0, high, index_offset(high, 3)));
}

typedef struct {
    const char *name;
    Expr (*element)(Cell);
    int elements, bytes; // of a block
} Format;

#define FORMAT(name, elements, bytes) \
    { "gguf:" #name, name, elements, bytes }

static const Format formats[] = {
    FORMAT(q1_0, 128, 18),  FORMAT(q2_0, 64, 18),     FORMAT(q4_0, 32, 18),
    FORMAT(q4_1, 32, 20),   FORMAT(q5_0, 32, 22),     FORMAT(q5_1, 32, 24),
    FORMAT(q8_0, 32, 34),   FORMAT(q8_1, 32, 36),     FORMAT(q8_k, 256, 292),
    FORMAT(tq1_0, 256, 54), FORMAT(tq2_0, 256, 66),   FORMAT(q2_k, 256, 84),
    FORMAT(q3_k, 256, 110), FORMAT(q4_k, 256, 144),   FORMAT(q5_k, 256, 176),
    FORMAT(q6_k, 256, 210), FORMAT(iq4_nl, 32, 18),   FORMAT(iq4_xs, 256, 136),
    FORMAT(mxfp4, 32, 17),  FORMAT(nvfp4, 64, 36),    FORMAT(iq1_s, 256, 50),
    FORMAT(iq1_m, 256, 56), FORMAT(iq2_xxs, 256, 66), FORMAT(iq2_xs, 256, 74),
    FORMAT(iq2_s, 256, 82), FORMAT(iq3_xxs, 256, 98), FORMAT(iq3_s, 256, 110),
};

static const Format *find_format(const Call *call) {
    Suggestion suggestion = {.written = call_string(call, "format")};
    for (int k = 0; k < COUNT_OF(formats); k++) {
        if (strcmp(formats[k].name, suggestion.written) == 0)
            return &formats[k];
        suggestion_consider(&suggestion, formats[k].name);
    }
    fail(call->context, "the format \"%s\" is unknown%s", suggestion.written,
         suggestion_text(call->context, &suggestion));
}

static Tensor *dequantize_packed(Call *call) {
    Graph *graph = call->graph;
    Tensor *x = call_input(call, 0);
    const Format *format = find_format(call);
    DType dtype = onnx_dtype(call, "output_dtype", DTYPE_NONE);
    Shape shape = call_shape(call, "shape");
    if (x->dtype != DTYPE_UINT8 || !dtype_is_float(dtype) || shape.rank == 0)
        fail(call->context, "it turns uint8 into floats, of rank 1 or more");
    if (shape_max_count(shape) > MAX_TENSOR_ELEMENTS)
        fail(call->context, "the shape is too large");
    Size elements = graph_size(graph, format->elements), bytes = graph_size(graph, format->bytes);
    divide_exactly(call, shape.at[shape.rank - 1], elements, "the last size");
    Size blocks = index_divide(shape_count(call->pool, shape), elements);
    require_shape(graph, x, "x", TUPLE(index_multiply(blocks, bytes)));
    Cell cell = {graph, build_reshape(graph, x, TUPLE(blocks, bytes)), index_variable(0, blocks),
                 index_variable(1, elements)};
    return build_reshape(
        graph, build_map(graph, TUPLE(blocks, elements), format->element(cell), dtype), shape);
}

static const Operator rows[] = {
    ROW(29, "DequantizePacked(x; format: string, shape: ints, output_dtype: int = 1)",
        dequantize_packed),
};

const Family onnx_gguf = FAMILY("GGUF's formats", rows);
