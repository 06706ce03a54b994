// A pattern for each family of operators.
#include "tests/random/patterns.h"

#define INTS(list) "onnx.Constant  'value_ints':[" list "]|"
#define REALS(list) "onnx.Constant  'value_floats':[" list "]|"
#define NODE(op, inputs, output) "{'op':'" op "','inputs':[" inputs "],'outputs':['" output "']}"

// clang-format off
static const char *const layers[] = {
    "add $x,$y",
    "add $x,$t",
    "relu $x",
    "sigmoid $x|multiply $x,$o",
    "gelu $x",
    "clip $x 'min':0,'max':1",
    "batch_norm $x,$v,$v,$v,$w 'axis':$a",
    "softmax $x",
    "layer_norm $x,$l,$l",
    "mean $x 'axes':[$a],'keepdims':true|subtract $x,$o",
    "concatenate $x,$t 'axis':$a",
    "matmul $x,$t 'transpose_b':true|softmax $o|matmul $o,$t",
    "max_pool $x 'kernel_shape':[$K],'strides':[$S],'pads':[$z],'ceil_mode':$b",
    "average_pool $x 'kernel_shape':[$K],'strides':[$S],'pads':[$z]",
    "tanh $x|grad $o,$e",
    "transpose $x 'axes':[$P]",
    "attention $x,$t,$t 'causal':$b",
    "rms_norm $x,$l",
    "gru $x,$G,$H 'reverse':$b|grad $o,$e",
    "lstm $x,$G,$H 'batch_first':$b",
    "mean $x 'axes':[2,3],'keepdims':true|sigmoid $o|multiply $x,$o",
    "multiply $x,$t|grad $o,$e",
};
static const char *const others[] = {
    "subtract $y,$x", "multiply $x,$y", "multiply $x,-0.5", "add $x,3",
    "abs $y|add $o,1|divide $x,$o", "maximum $x,$y", "minimum $x,$y", "power $x,2", "tanh $x",
    "sigmoid $x", "tanh $x|exp $o", "abs $x|add $o,1|log $o", "abs $x|add $o,1|rsqrt $o",
    "softplus $x", "hard_sigmoid $x", "greater $x,$y|select $o,$x,$y", "mean_n $x,$y,$t",
    "cast $x 'dtype':'$d'", "axiswise_scale $x,$v 'axis':$a", "axiswise_bias $x,$v 'axis':$a",
    "softmax $x 'axis':$a", "sum $x 'axes':[$A],'keepdims':$b", "mean $x 'axes':[$A],'keepdims':$b",
    "max $x 'axes':[$A],'keepdims':$b", "min $x 'axes':[$a]", "tanh $x|prod $o 'axes':[$a]",
    "cumsum $x 'axis':$a", "argmax $x 'axis':$a", "reshape $x 'shape':[$R]", "flatten $x 'axis':$a",
    "expand_dims $x 'axis':$a", "squeeze $x", "relu $x|concatenate $t,$o,$x 'axis':$a",
    "slice $x 'starts':[$s],'stops':[99],'steps':[$n],'axes':[$a]",
    "slice $x 'starts':[99],'stops':[$s],'steps':[-$n],'axes':[$a]",
    "slice $x 'starts':[0],'stops':[$s],'axes':[$a]", "pad $x 'pads':[$Z],'value':$s",
    "pad $x 'pads':[$Z]", "tile $x 'reps':[$N]", "repeat $x 'repeats':[$n],'axis':$a",
    "take $x,$i 'axis':$a", "diag $x", "tensordot $x,$t 'axes_a':[$a],'axes_b':[$a]",
    "matmul $x,$t 'transpose_a':true", "elu $x", "leaky_relu $x", "hard_swish $x",
    "log_softmax $x 'axis':$a", "group_norm $x 'groups':$n", "variance $x 'axes':[$A]",
    "flip $x 'axes':[$A]", "stack $x,$t 'axis':$a", "tril $x 'k':$s",
    "tanh $x|cumprod $o 'axis':$a", "take $x,$i 'axis':0|scatter $x,$I,$o 'combine':'$c'",
    "im2col $x 'kernel_shape':[$K],'pads':[$z]",
};
static const char *const from_onnx[] = {
    INTS("$Z") "onnx.Pad $x,$o 'mode':'reflect'", INTS("$Z") "onnx.Pad $x,$o 'mode':'edge'",
    INTS("$Z") "onnx.Pad $x,$o 'mode':'wrap'", INTS("-1,$n") INTS("$a") "onnx.Pad $x,$p,null,$o",
    REALS("$n") "onnx.Resize $x,null,$o 'axes':[$a]",
    REALS("1.5") "onnx.Resize $x,null,$o 'axes':[$a],'mode':'linear'",
    REALS("2,0.5") "onnx.Resize $x,null,$o 'axes':[-1,-2],'mode':'cubic'",
    "onnx.DepthToSpace $x 'blocksize':2", "onnx.SpaceToDepth $x 'blocksize':2",
    "onnx.LRN $x 'size':3", "onnx.LpPool $x 'kernel_shape':[$K]", "onnx.GlobalMaxPool $x",
    "onnx.GlobalAveragePool $x", "onnx.LpNormalization $x 'axis':$a", "onnx.Hardmax $x 'axis':$a",
    INTS("$A") "onnx.ReduceLogSumExp $x,$o", INTS("$a") "onnx.ReduceL2 $x,$o",
    "onnx.ArgMin $x 'axis':$a,'select_last_index':$b", "onnx.PRelu $x,$y", "onnx.Mish $x",
    "onnx.Erf $x", "onnx.Sin $x", "onnx.Sign $x", "onnx.Round $x", "onnx.Floor $x", "onnx.Sqrt $x",
    "onnx.Log $x", "onnx.Reciprocal $x", "onnx.IsNaN $x", "onnx.Mod $x,$y 'fmod':1",
    "onnx.Div $x,$y", "onnx.BitwiseXor $x,$y", "onnx.BitShift $x,$y 'direction':'LEFT'",
    "onnx.Einsum $x,$t 'equation':'...ij,...kj->...ik'", "onnx.Gemm $x,$t,0.5 'transB':1,'alpha':2",
    "onnx.Shape $t|onnx.Reshape $x,$o", "onnx.Shape $t|onnx.Expand $y,$o",
    "onnx.Size $x|cast $o 'dtype':'float32'|divide $x,$o",
    "argmax $x 'axis':0,'keepdims':true|onnx.GatherElements $t,$o",
    "argmax $x 'axis':-1|" REALS("0,1") "onnx.OneHot $p,12,$o|matmul $o,$H",
    "relu $x|onnx.NonZero $o|sum $o 'axes':[1]",
    "greater $v,0|onnx.Compress $x,$o 'axis':$a|tanh $o|sum $o",
    "onnx.Round $x|onnx.Unique $o|cumsum $o 'axis':0|sum $o",
    "expand_dims $x 'axis':-1|onnx.DFT $o",
    "onnx.SplitToSequence $x 'axis':$a|onnx.ConcatFromSequence $o 'axis':0",
    "onnx.MatMulInteger $x,$t",
    "sum $y|less $o,0|onnx.If $o 'then_branch':{'outputs':['$t']},"
    "'else_branch':{'outputs':['r'],'nodes':[" NODE("multiply", "'$x','$y'", "r") "]}",
    "onnx.Loop 3,null,$x 'body':{'inputs':['i','c','s'],'outputs':['c','r'],'nodes':["
    NODE("softmax", "'$t'", "a") "," NODE("multiply", "'s','a'", "b") "," NODE("add", "'b','$y'", "r") "]}",
    "onnx.Scan $x 'num_scan_inputs':1,'scan_input_axes':[$a],'scan_input_directions':[1],"
    "'body':{'inputs':['e'],'outputs':['r'],'nodes':[" NODE("softmax", "'e'", "r") "]}",
    "function $x 'tile':'function(A[N,M])->(B){B[i,j:N,M]=+(A[i,j+k-1]),k<3;}'",
    "function $x,$t 'tile':'function(A[N,M],C[N,M])->(B){B[2*i,j:2*N,N]=>(A[i,k]*C[j,k]);}'",
};
// clang-format on

const char *random_layer(Random *random) { return RANDOM_ITEM(random, layers); }

const char *random_other(Random *random) {
    return random_one_in(random, 2) ? RANDOM_ITEM(random, others) : RANDOM_ITEM(random, from_onnx);
}
