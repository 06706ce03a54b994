// Finds attention: a product, the softmax of its rows, and the product of that with values.
#ifndef GRAPHCC_ANALYSIS_ATTENTION_H
#define GRAPHCC_ANALYSIS_ATTENTION_H

#include "analysis/uses.h"

typedef struct Attention {
    // It has the kept axes, finish and store of the last product, and the body of the first. Its
    // first reduced axis runs over the keys, and the others over the first product's terms.
    Nest nest;
    Axes rows;  // the kept axes that the weights move along
    Expr logit; // what the softmax takes, of the first product's accumulator
    Expr value;
    bool zeroes_nan; // a row of NaN, as when every key is hidden, counts as zeros
    NodeList nodes;  // all that it is made of but the last product; nothing else reads them
} Attention;

// Looks through the rounding of the softmax to a narrow float.
bool match_attention(const Node *last, const Uses *uses, Attention *attention);

// A condition of constants alone, without which the logit is minus infinity. Adding minus infinity
// counts as hiding a score, whatever that is.
Expr visible_keys(Expr logit);

#endif
