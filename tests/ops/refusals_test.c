// Nodes that must be refused, and what their messages say.
#include "tests/ops/building.h"

// The inputs that the nodes may read. Each is named for its shape, and is float32 unless its name
// starts with i.
#define INPUT(name, dtype, ...) \
    "{'name':'" #name "','dtype':'" #dtype "','shape':[" #__VA_ARGS__ "]}"
#define REAL(name, ...) INPUT(name, float32, __VA_ARGS__) ","
static const char inputs[] = REAL(s, ) REAL(v0, 0) REAL(v2, 2) REAL(v3, 3) REAL(m23, 2, 3)
    REAL(m32, 3, 2) REAL(t234, 2, 3, 4) REAL(t432, 4, 3, 2) REAL(t342, 3, 4, 2) REAL(t232, 2, 3, 2)
        REAL(image, 1, 3, 4, 4) INPUT(i0, int32, 0) "," INPUT(i2, int8, 2);

static const struct {
    const char *op, *inputs, *attributes, *message;
} cases[] = {
    {"rellu", "'s'", "", "unknown operator \"rellu\"; did you mean \"relu\"?"},
    {"Resize", "'s'", "", "did you mean \"onnx.Resize\"?"},
    {"relu", "'s','s'", "", "has 1 input (x), but the node gives 2"},
    {"concatenate", "", "", "has 1 or more inputs"},
    {"add", "'s',null", "", "input 2 (b) cannot be left out"},
    {"relu", "'s'", "'alpha':1", "unknown attribute \"alpha\"; the operator has none"},
    {"sum", "'s'", "'keepdim':true", "did you mean \"keepdims\"?"},
    {"sum", "'s'", "'keepdims':2", "must be true or false"},
    {"softmax", "'v2'", "'axis':0.5", "\"axis\" must be an integer"},
    {"softmax", "'v2'", "'axis':[0]", "\"axis\" must be an integer"},
    {"softplus", "'s'", "'beta':'2'", "\"beta\" must be a number"},
    {"cumsum", "'v2'", "", "attribute \"axis\" is missing"},
    {"gelu", "'s'", "'approximate':'erf'", "must be one of \"none\", \"tanh\""},
    {"cast", "'s'", "'dtype':'complex64'", "complex64"},
    {"add", "'v2','v3'", "", "do not broadcast: v2 is [2], v3 is [3]"},
    {"add", "'i2',200", "", "200 does not fit in int8"},
    {"bitwise_and", "'s','s'", "", "needs integers"},
    {"bitwise_not", "'s'", "", "must hold integers"},
    {"clip", "'s'", "'min':2,'max':1", "min is 2"},
    {"softplus", "'s'", "'beta':0", "beta must not be 0"},
    {"softmax", "'s'", "", "rank 0 has no axes"},
    {"where", "'s','v2','v2'", "", "the condition must match"},
    {"where", "'v2','v2','s'", "", "v2 is [2], s is []"},
    {"where", "'v2','v2','i2'", "", "element types differ"},
    {"sum", "'m23'", "'axes':[1,-1]", "axis 1 is listed twice"},
    {"sum", "'m23'", "'axes':[-3]", "axis -3 is out of range: use -2 to 1"},
    {"max", "'v0'", "", "empty axis 0: v0 is [0]"},
    {"mean", "'i0'", "", "empty axis 0"},
    {"argmax", "'v0'", "", "empty axis 0"},
    {"sum_to_shape", "'m23'", "'shape':[2]", "[2] does not broadcast"},
    {"equal_argmax", "'v2','v3'", "", "the shapes differ"},
    {"matmul", "'m23','m23'", "", "inner sizes differ: m23 is [2, 3], m23 is [2, 3]"},
    {"matmul", "'s','v2'", "", "rank 1 or more"},
    {"matmul", "'t234','t342'", "", "batch sizes do not broadcast"},
    {"linear", "'m23','m32','v3'", "", "v3 is [3], but must be [2]"},
    {"linear", "'v3','m32'", "", "must be matrices"},
    {"gemm", "'v3','m32','s'", "", "must have rank 2 or more"},
    {"gemm", "'m23','m32','v3'", "", "does not broadcast to [2, 2]"},
    {"gemm", "'m23','m32','v2'", "'broadcast':false", "must have rank 2"},
    {"tensordot", "'m23','m32'", "'axes_a':[0],'axes_b':[0]", "axes 0 and 0 differ"},
    {"tensordot", "'m23','m32'", "'axes_a':[0],'axes_b':[]", "do not pair up"},
    {"einsum", "'m23'", "'equation':'ij,j'", "one term for each input"},
    {"einsum", "'m23'", "'equation':'i'", "\"i\" does not fit: m23 is [2, 3]"},
    {"einsum", "'m23'", "'equation':'ii'", "axis 1 differs"},
    {"einsum", "'m23'", "'equation':'ij->k'", "occur in operands"},
    {"einsum", "'m23'", "'equation':'i1'", "only letters"},
    {"conv", "'image','t232'", "", "differ in rank"},
    {"conv", "'m23','m23'", "", "rank 3 to 5"},
    {"conv", "'t234','t342'", "", "is for 4 input channels"},
    {"conv", "'t234','t232'", "'group':3", "group is 3"},
    {"conv", "'t234','t232'", "'group':0", "group is 0"},
    {"conv", "'t234','t232'", "'strides':[1,1]", "must have 1 entry"},
    {"conv", "'t234','t232'", "'strides':[0]", "must be from 1"},
    {"conv", "'t234','t232'", "'pads':[]", "pads is empty"},
    {"conv", "'t234','t232'", "'pads':[-1,0]", "must not be negative"},
    {"conv", "'t234','t232'", "'pads':[0,0],'auto_pad':'valid'", "pads cannot be given"},
    {"conv", "'t234','t232'", "'dilations':[4]", "spans 5 cells"},
    {"conv", "'t234','t232'", "'kernel_shape':[3]", "kernel_shape is [3]"},
    {"conv", "'t234','t232'", "'order':'NHWC'", "must have rank 4"},
    {"conv", "'image','image'", "'order':'NHHC'", "a permutation of NCHW"},
    {"conv", "'t234','t232','v3'", "", "v3 is [3], but must be [2]"},
    {"conv_transpose", "'t234','t342'", "'pads':[3,3]", "the padding removes more"},
    {"max_pool", "'t234'", "'kernel_shape':[2],'pads':[2,0]", "less than the kernel"},
    {"max_pool", "'t234'", "'kernel_shape':[0]", "at least 1"},
    {"max_pool", "'t234'", "'kernel_shape':[2,2]", "the kernel is [2, 2]"},
    {"im2col", "'t234'", "'kernel_shape':[2,2]", "must have rank 4"},
    {"axiswise_scale", "'m23','v2'", "'axis':1", "m23 is [2, 3], v2 is [2]"},
    {"batch_norm", "'m23','v3','v2'", "", "each vector must match axis 1"},
    {"layer_norm", "'m23','v2'", "", "does not broadcast to [2, 3]"},
    {"group_norm", "'t234'", "'groups':2", "do not divide into 2 groups"},
    {"group_norm", "'t234'", "'groups':-1", "do not divide into -1 groups"},
    {"embedding", "'i2','v3'", "", "must have rank 2"},
    {"attention", "'m23','m23','m32'", "", "a value for each key"},
    {"gru", "'t234','m32','m32'", "", "m32 is [3, 2], but must be [6, 2]"},
    {"reshape", "'m23'", "'shape':[5]", "m23 is [2, 3], and the new shape is [5]"},
    {"reshape", "'m23'", "'shape':[-1,-1]", "may have one -1"},
    {"reshape", "'m23'", "'shape':[4,-1]", "no size in place of -1"},
    {"reshape", "'v0'", "'shape':[0,-1]", "no size in place of -1"},
    {"reshape", "'m23'", "'shape':[0,0,0]", "past the last axis"},
    {"reshape", "'m23'", "'shape':[0,-3]", "past the last axis"},
    {"reshape", "'m23'", "'shape':[-5]", "only to -4"},
    {"reshape", "'m23'", "'shape':[-4,2]", "two entries after it"},
    {"reshape", "'m23'", "'shape':[-4,-1,-1,0]", "must be positive"},
    {"reshape", "'m23'", "'shape':['n',6]", "the size \"n\""},
    {"reshape", "'m23'", "'shape':[4611686018427387904,4,6]", "too large"},
    {"flatten", "'m23'", "'axis':3", "use -2 to 2"},
    {"expand_dims", "'s'", "'axis':1", "use -1 to 0"},
    {"expand_dims", "'s'", "'axis':0,'num_newaxis':-1", "must not be negative"},
    {"expand_dims", "'v2'", "'axis':0,'num_newaxis':32", "rank 33, but the limit is 32"},
    {"squeeze", "'m23'", "'axes':[0]", "must have size 1"},
    {"atleast_1d", "'s','s'", "", "2 results, but the node names 1"},
    {"atleast_1d", "'s','i2'", "", "element types differ"},
    {"transpose", "'m23'", "'axes':[0]", "must list every axis"},
    {"change_order", "'m23'", "'from':'NC','to':'N'", "axis C must have size 1"},
    {"change_order", "'m23'", "'from':'NN','to':'N'", "a different letter"},
    {"change_order", "'m23'", "'from':'N','to':'N'", "a letter for each axis"},
    {"broadcast_to", "'m23'", "'shape':[3]", "does not broadcast to [3]"},
    {"tile", "'v2'", "'reps':[0]", "at least 1"},
    {"repeat", "'v3'", "'repeats':[1,2],'axis':0", "repeats has 2 counts"},
    {"repeat", "'v3'", "'repeats':[-1],'axis':0", "must not be negative"},
    {"concatenate", "'m23','m32'", "", "may differ only on axis 0"},
    {"concatenate", "'m23','v3'", "", "m23 is [2, 3], v3 is [3]"},
    {"concatenate", "'s','s'", "", "rank 0 has no axes"},
    {"stack", "'v2','v3'", "", "the shapes differ"},
    {"split", "'v3'", "'sections':[2,1]", "must ascend"},
    {"split", "'v3'", "'sections':[4]", "must ascend"},
    {"split", "'v3'", "'sections':[1]", "2 results"},
    {"slice", "'v3'", "'starts':[0],'stops':[1],'steps':[0]", "must not be 0"},
    {"slice", "'v3'", "'starts':[0],'stops':[]", "equally long"},
    {"slice", "'v3'", "'starts':[0,0],'stops':[1,1]", "there are 2 bounds"},
    {"pad", "'v3'", "'pads':[1]", "must have 2 entries"},
    {"pad", "'v3'", "'pads':[1,-1]", "none negative"},
    {"take", "'v3','v2'", "", "must hold integers"},
    {"take", "'v0','i2'", "", "no element to index"},
    {"take_along_axis", "'m23','i2'", "", "differ in rank"},
    {"scatter", "'m23','i2','v2'", "", "must be [2, 3]"},
    {"tril", "'v3'", "", "rank 2 or more"},
    {"zeros", "", "'shape':[-1]", "must not be negative"},
    {"zeros", "", "'shape':[1048576,1048576,2]", "more than 1099511627776 elements"},
    {"full_like", "'v2'", "", "exactly one"},
    {"full_like", "'v2','s'", "'fill_value':1", "exactly one"},
    {"eye", "", "'n':2,'m':-1", "m is -1"},
    {"arange", "", "'stop':1,'step':0", "not 0"},
    {"arange", "", "'stop':'inf'", "the range has inf values"},
    {"one_hot", "'v2'", "'depth':2", "must hold integers"},
};

CONTEXT_TEST(refusals, are_located_and_say_why) {
    for (int k = 0; k < COUNT_OF(cases); k++) {
        const char *json =
            format_string(context,
                          "{'graphcc':1,'inputs':[%s],'outputs':['y'],'nodes':[\n"
                          "{'name':'n','op':'%s','inputs':[%s],'outputs':['y'],'attrs':{%s}}]}",
                          inputs, cases[k].op, cases[k].inputs, cases[k].attributes);
        const char *message = refusal(context, json, NULL);
        EXPECT_CONTAINS(message, format_string(context, ":2:1: node \"n\" (%s): ", cases[k].op));
        EXPECT_CONTAINS(message, cases[k].message);
    }
}

CONTEXT_TEST(refusals, reach_nodes_that_no_output_needs) {
    const char *json = "{'graphcc':1,'inputs':[{'name':'x','dtype':'float32','shape':[2,3]}],"
                       "'outputs':['y'],'nodes':[{'op':'relu','inputs':['x'],'outputs':['y']},"
                       "{'op':'matmul','inputs':['x','y'],'outputs':['unused']}]}";
    EXPECT_CONTAINS(refusal(context, json, NULL), "node \"unused\" (matmul): inner sizes differ");
    BuildOptions cut = {0};
    PUSH(context, cut.outputs, "y");
    cr_expect_str_eq(refusal(context, json, &cut), "it was built");
}
